"""`munge_sumstats.py`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from math import inf
from typing import TYPE_CHECKING

from ldscope.cli.ldsc.log import Log, exclusive, logged, numbers
from ldscope.cli.main import run_ldsc_script
from ldscope.errors import InputError
from ldscope.thresholds import WEAK_MEAN_CHI2

if TYPE_CHECKING:
    from ldscope.api.ldsc.munge import Munging, Naming

_COLUMN_FLAGS = {
    "--snp": "IDs",
    "--p": "P values",
    "--a1": "effect alleles",
    "--a2": "other alleles",
    "--N-col": "sample sizes",
    "--N-cas-col": "numbers of cases",
    "--N-con-col": "numbers of controls",
    "--frq": "allele frequencies",
    "--info": "imputation quality",
    "--nstudy": "numbers of studies",
}


def _size(flag: str) -> Callable[[str], float]:
    """The type of a flag that takes a sample size, and has a twin that takes a column."""

    def size(text: str) -> float:
        try:
            return float(text)
        except ValueError:
            advice = f"{flag} takes a number; for a column give {flag}-col {text}"
            raise ArgumentTypeError(advice) from None

    return size


def _parser() -> ArgumentParser:
    parser = ArgumentParser("munge_sumstats.py", description="Write a .sumstats.gz, as in ldsc.")
    add = parser.add_argument
    add("--sumstats", required=True, help="the GWAS file")
    add("--out", required=True, help="prefix of the outputs")
    add("--N", type=_size("--N"), help="sample size, for a file without a column of them")
    add("--N-cas", type=_size("--N-cas"), help="number of cases, likewise")
    add("--N-con", type=_size("--N-con"), help="number of controls, likewise")
    add("--info-min", type=float, default=0.9, help="least imputation quality (default: 0.9)")
    add("--maf-min", type=float, default=0.01, help="MAF must be above this (default: 0.01)")
    add("--n-min", type=float, help="least sample size (default: 90th percentile / 1.5)")
    add("--nstudy-min", type=float, help="least number of studies (default: the largest)")
    add("--merge-alleles", help="table of SNP A1 A2: write exactly its SNPs")
    add("--no-alleles", action="store_true", help="do without alleles; enough for --h2")
    add("--a1-inc", action="store_true", help="A1 always raises the trait")
    add("--keep-maf", action="store_true", help="write the frequency too")
    add("--daner", action="store_true", help="take N from the names FRQ_A_<n> and FRQ_U_<n>")
    add("--daner-n", action="store_true", help="take N from the columns Nca and Nco")
    add("--signed-sumstats", help="the signed column and its value under no effect, as in OR,1")
    add("--info-list", help="columns of imputation quality, to average; commas between them")
    add("--ignore", help="columns to leave unread; commas between them")
    add("--chunksize", type=float, default=5e6, help="no effect")
    for flag, content in _COLUMN_FLAGS.items():
        add(flag, metavar="COLUMN", help=f"column of {content}")
    return parser


def _run() -> None:
    parser = _parser()
    args = parser.parse_args()
    with logged(parser, args, "Conversion") as log:
        from ldscope.api.arguments import refuse_inputs
        from ldscope.api.ldsc.files import write_files
        from ldscope.api.ldsc.munge import Limits, munge_as_ldsc

        exclusive(args, "no_alleles", "merge_alleles")
        exclusive(args, "daner", "daner_n")
        sizes = args.N, args.N_cas, args.N_con
        if any(size is not None and not 0 < size < inf for size in sizes):
            raise InputError("--N, --N-cas and --N-con must be above 0.")
        refuse_inputs(file := f"{args.out}.sumstats.gz", [args.sumstats, args.merge_alleles])
        done = munge_as_ldsc(
            args.sumstats,
            _naming(args),
            Limits(args.info_min, args.maf_min, args.n_min, args.nstudy_min),
            n=args.N,
            counted=args.N_cas and args.N_con and args.N_cas + args.N_con,
            merge_alleles=args.merge_alleles,
            keep_maf=args.keep_maf,
        )
        _log_steps(done, args, log)
        counts = f"{len(done.table)} SNPs ({done.table['Z'].count()} with nonmissing beta)"
        log(f"Writing summary statistics for {counts} to {file}.")
        write_files({file: done.table})
        _log_signal(done, log)


def _naming(args: Namespace) -> "Naming":
    from ldscope.api.ldsc.munge import FLAGS, Naming

    signed = None
    if args.signed_sumstats:
        column, _, null = args.signed_sumstats.rpartition(",")
        if not column:
            raise InputError("--signed-sumstats takes a column and its null value, as in BETA,0.")
        signed = column, numbers(null, "--signed-sumstats")[0]
        if not 0 <= signed[1] <= 1:
            raise InputError(
                f"The {null} in --signed-sumstats must be the value under no effect, not the "
                f"column's position. Give {column},0 for a beta or a z-score, or {column},1 for an "
                "odds ratio."
            )
    named = {name: getattr(args, flag[2:].replace("-", "_")) for name, flag in FLAGS.items()}
    return Naming(
        {name: column for name, column in named.items() if column},
        signed,
        args.info_list.split(",") if args.info_list else (),
        args.ignore.split(",") if args.ignore else (),
        args.a1_inc,
        args.no_alleles,
        args.daner,
        args.daner_n,
    )


def _log_steps(done: "Munging", args: Namespace, log: Log) -> None:
    log("Interpreting column names as follows:")
    log("".join(f"{column}:\t{name}\n" for name, column in done.columns.items()))
    if args.merge_alleles:
        log(f"Reading list of SNPs for allele merge from {args.merge_alleles}")
        log(f"Read {len(done.table)} SNPs for allele merge.")
    log(f"Reading sumstats from {args.sumstats} into memory {args.chunksize:.0f} SNPs at a time.")
    log(f"Read {done.n_read} SNPs from --sumstats file.")
    by_row = {"unlisted": "SNPs not in --merge-alleles"} if args.merge_alleles else {}
    by_row |= {
        "missing": "SNPs with missing values",
        "INFO": f"SNPs with INFO <= {args.info_min}",
        "MAF": f"SNPs with MAF <= {args.maf_min}",
        "P": "SNPs with out-of-bounds p-values",
        "alleles": "variants that were not SNPs or were strand-ambiguous",
    }
    if done.removed["unusable"]:
        by_row["unusable"] = "rows of tests that failed or are not the additive one"
    for step, what in by_row.items():
        log(f"Removed {done.removed[step]} {what}.")
    left = done.n_read - sum(done.removed[step] for step in by_row)
    log(f"{left} SNPs remain.")
    later = {"duplicates": "with duplicated rs numbers"}
    later |= {name: f"with {name} < {_twelve_digits(least)}" for name, least in done.least.items()}
    if args.merge_alleles:
        later["mismatched"] = "whose alleles did not match --merge-alleles"
    for step, what in later.items():
        left -= done.removed[step]
        log(f"Removed {done.removed[step]} SNPs {what} ({left} SNPs remain).")
    if args.N and done.n:
        log(f"Using N = {done.n}")
    if done.median:
        name, median = done.median
        log(f"Median value of {name} was {_twelve_digits(median)}, which seems sensible.")


def _twelve_digits(number: float) -> float:
    return float(f"{number:.12g}")


def _log_signal(done: "Munging", log: Log) -> None:
    mean, lambda_gc, largest, significant = done.signal()
    log(f"\nMetadata:\nMean chi^2 = {round(mean, 3)}")
    if mean < WEAK_MEAN_CHI2:
        log("WARNING: mean chi^2 may be too small.")
    log(f"Lambda GC = {round(lambda_gc, 3)}")
    log(f"Max chi^2 = {round(largest, 3)}")
    log(f"{significant} Genome-wide significant SNPs (some may have been removed by filtering).\n")


def main() -> None:
    run_ldsc_script(_run)
