"""`make_annot.py`."""

from argparse import ArgumentParser

from ldscope.cli.main import run_ldsc_script


def _parser() -> ArgumentParser:
    parser = ArgumentParser("make_annot.py", description="Write a thin annotation, as in ldsc.")
    add = parser.add_argument
    add("--gene-set-file", help="list of genes")
    add("--gene-coord-file", default="ENSG_coord.txt", help="table of GENE CHR START END, or a GTF")
    add("--windowsize", type=int, help="base pairs to add on each side of a gene")
    add("--bed-file", help="intervals, in place of genes")
    add("--nomerge", action="store_true", help="count the intervals of --bed-file over each SNP")
    add("--bimfile", required=True, help="the panel's .bim")
    add("--annot-file", required=True, help="file to write, compressed if it ends in .gz")
    return parser


def _run() -> None:
    parser = _parser()
    args = parser.parse_args()
    if not (args.gene_set_file or args.bed_file):
        parser.error("give --gene-set-file or --bed-file")
    if args.gene_set_file and (args.windowsize is None or args.windowsize < 0):
        parser.error("--gene-set-file needs a --windowsize of 0 or more")

    from ldscope.api.arguments import refuse_inputs, refuse_other_files
    from ldscope.api.ldsc.files import count_in_intervals, count_near_genes, write_files

    genes = args.gene_set_file, args.gene_coord_file
    refuse_inputs(args.annot_file, [args.bimfile, args.bed_file, *genes])
    refuse_other_files(args.annot_file, rb"ANNOT\s", "a file of make_annot.py")
    if args.gene_set_file:
        counts = count_near_genes(args.bimfile, *genes, args.windowsize).clip(max=1)
    else:
        counts = count_in_intervals(args.bimfile, args.bed_file)
        counts = counts if args.nomerge else counts.clip(max=1)
    write_files({args.annot_file: "\n".join(["ANNOT", *map(str, counts.tolist())]) + "\n"})


def main() -> None:
    run_ldsc_script(_run)
