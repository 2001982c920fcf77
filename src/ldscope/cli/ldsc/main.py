"""`ldsc.py`: its flags, and the choice of analysis. Heavy libraries load only once one runs."""

from argparse import ArgumentParser

from ldscope.cli.ldsc.log import exclusive, logged
from ldscope.cli.main import run_ldsc_script
from ldscope.errors import InputError

# Each flag's type, where bool marks a switch, and its help.
_SCORE_FLAGS: dict[str, tuple[type, str]] = {
    "--l2": (bool, "compute LD scores"),
    "--bfile": (str, "prefix of the panel's .bed, .bim and .fam"),
    "--ld-wind-snps": (int, "window on each side, in SNPs"),
    "--ld-wind-kb": (float, "window on each side, in kb"),
    "--ld-wind-cm": (float, "window on each side, in cM"),
    "--chunk-size": (int, "windows widen to whole chunks of SNPs; 1 is exact (default: 50)"),
    "--yes-really": (bool, "allow a window that spans the chromosome"),
    "--maf": (float, "use only SNPs with a higher MAF"),
    "--extract": (str, "list of the SNPs to use"),
    "--keep": (str, "list of the people to use"),
    "--print-snps": (str, "list of the SNPs to write scores for; all still count as partners"),
    "--annot": (str, "annotation file, with a row for each SNP of the .bim"),
    "--thin-annot": (bool, "the annotation file has no SNP columns; its header tells that too"),
    "--cts-bin": (str, "files of SNP and value, to cut into bins; commas between them"),
    "--cts-breaks": (str, "the cuts: commas within a file's, x between files, N for minus"),
    "--cts-names": (str, "a name for each --cts-bin file"),
    "--no-print-annot": (bool, "do not write the bins as OUT.annot.gz"),
    "--pq-exp": (float, "weigh each partner by p(1-p) to this power"),
    "--per-allele": (bool, "the same as --pq-exp 1"),
    "--pickle": (bool, "no effect"),
}
_FIT_FLAGS: dict[str, tuple[type, str]] = {
    "--h2": (str, "estimate heritability from this .sumstats file"),
    "--rg": (str, "correlate the first of these files with each other; commas between them"),
    "--h2-cts": (str, "test cell types against this .sumstats file"),
    "--ref-ld": (str, "prefixes of the LD scores; commas between them"),
    "--ref-ld-chr": (str, "the same, with the chromosome at the end or in place of @"),
    "--w-ld": (str, "prefix of the LD scores over regression SNPs, for the weights"),
    "--w-ld-chr": (str, "the same, by chromosome"),
    "--ref-ld-chr-cts": (str, ".ldcts file: a name and its prefixes on each line"),
    "--print-all-cts": (bool, "report every score of a line, not only its first"),
    "--overlap-annot": (bool, "read the .annot files and write OUT.results"),
    "--frqfile": (str, "prefix of the panel's .frq file, for --overlap-annot"),
    "--frqfile-chr": (str, "the same, by chromosome"),
    "--not-M-5-50": (bool, "sum h2 over all SNPs, not only those with MAF above 5%%"),
    "--M": (str, "each score's number of SNPs, in place of the M files"),
    "--no-intercept": (bool, "fix intercepts at 1, and cross-trait ones at 0"),
    "--intercept-h2": (str, "fix the intercept; for --rg, one for each file"),
    "--intercept-gencov": (str, "fix cross-trait intercepts: one for each file, the first unused"),
    "--two-step": (float, "take the intercept from SNPs with chi-square below this"),
    "--chisq-max": (float, "leave out SNPs with chi-square from this up"),
    "--n-blocks": (int, "jackknife blocks (default: 200)"),
    "--samp-prev": (str, "share of cases in the sample; for --rg one for each file, or nan"),
    "--pop-prev": (str, "share of cases in the population, likewise"),
    "--print-coefficients": (bool, "add the coefficients to OUT.results"),
    "--print-cov": (bool, "write the coefficients' covariance"),
    "--print-delete-vals": (bool, "write the jackknife's delete values"),
    "--no-check-alleles": (bool, "for --rg, take signs as they are, without comparing alleles"),
    "--invert-anyway": (bool, "no effect"),
    "--return-silly-things": (bool, "no effect"),
}


def _parser() -> ArgumentParser:
    parser = ArgumentParser("ldsc.py", description="LD score regression by ldscope, as in ldsc.")
    parser.add_argument("--out", default="ldsc", help="prefix of the outputs (default: ldsc)")
    for title, flags in (("LD scores", _SCORE_FLAGS), ("regression", _FIT_FLAGS)):
        group = parser.add_argument_group(title)
        for flag, (kind, text) in flags.items():
            if kind is bool:
                group.add_argument(flag, action="store_true", help=text)
            else:
                group.add_argument(flag, type=kind, help=text)
    parser.set_defaults(chunk_size=50, n_blocks=200)
    return parser


def _run() -> None:
    parser = _parser()
    args = parser.parse_args()
    with logged(parser, args, "Analysis") as log:
        if not exclusive(args, "l2", "h2", "rg", "h2_cts"):
            raise InputError("Choose an analysis: --l2, --h2, --rg or --h2-cts.")
        if args.l2 != bool(args.bfile):
            raise InputError("--l2 and --bfile go together. Give both.")
        if args.l2:
            from ldscope.cli.ldsc.scores import run_l2

            run_l2(args, log)
        else:
            from ldscope.cli.ldsc.fits import run_fit

            run_fit(args, log)


def main() -> None:
    run_ldsc_script(_run)
