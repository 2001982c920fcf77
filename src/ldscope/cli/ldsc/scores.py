"""`ldsc.py --l2`."""

from argparse import Namespace
from math import isfinite

import numpy as np

from ldscope.api.ldsc.scores import (
    ContinuousBins,
    LdScores,
    correlations,
    describe,
    ld_scores,
    write_scores,
)
from ldscope.cli.ldsc.layout import aligned, short
from ldscope.cli.ldsc.log import Log, exclusive, numbers
from ldscope.errors import InputError

_UNITS = {"ld_wind_snps": "SNPs", "ld_wind_kb": "kb", "ld_wind_cm": "cM"}
_STATISTICS = ["mean", "std", "min", "25%", "50%", "75%", "max"]


def run_l2(args: Namespace, log: Log) -> None:
    exclusive(args, "annot", "extract", "cts_bin")
    exclusive(args, "per_allele", "pq_exp")
    if args.chunk_size < 1:
        raise InputError(f"--chunk-size must be at least 1, not {args.chunk_size}.")
    pq_exp = 1 if args.per_allele else args.pq_exp
    result = ld_scores(
        args.bfile,
        _window(args),
        chunk_size=args.chunk_size,
        whole_chromosome=args.yes_really,
        annot=args.annot,
        bins=_bins(args),
        pq_exp=pq_exp,
        keep=args.keep,
        extract=args.extract,
        maf=args.maf,
        print_snps=args.print_snps,
    )
    log(f"Read list of {result.n_listed} SNPs from {args.bfile}.bim")
    if args.annot:
        log(f"Read {len(result.names)} annotations for {result.n_listed} SNPs from {args.annot}")
    if args.cts_bin:
        log(f"Reading numbers with which to bin SNPs from {args.cts_bin}")
    if args.keep:
        log(f"After filtering, {result.n_samples} individuals remain")
    else:
        log(f"Read list of {result.n_samples} individuals from {args.bfile}.fam")
    log(f"Reading genotypes from {args.bfile}.bed\nEstimating LD Score.")
    if args.print_snps:
        purpose = "for which to print LD Scores"
        log(f"Reading list of {result.n_to_print} SNPs {purpose} from {args.print_snps}")

    suffix = "L2" if pq_exp is None else f"L2_S{pq_exp}"
    names = [name + suffix for name in result.names] if len(result.names) > 1 else [suffix]
    scores = dict(zip(names, result.scores[:, result.printed], strict=True))
    file = f"{args.out}.l2.ldscore.gz"
    log(f"Writing LD Scores for {result.printed.sum()} SNPs to {file}")
    binned = args.cts_bin.split(",") if args.cts_bin and not args.no_print_annot else []
    write_scores(args.out, result, scores, binned)
    _summarise_scores(file, result, scores, log)
    if result.names or pq_exp is not None:
        _summarise_annotations(result, log)


def _window(args: Namespace) -> tuple[float, str]:
    if not (given := exclusive(args, *_UNITS)):
        raise InputError("Give the window with --ld-wind-cm, --ld-wind-kb or --ld-wind-snps.")
    if not (isfinite(size := getattr(args, given[0])) and size > 0):
        raise InputError(f"The window must be above 0, not {size:g}.")
    return size, _UNITS[given[0]]


def _bins(args: Namespace) -> list[ContinuousBins]:
    if args.cts_bin is None and args.cts_breaks is None:
        return []
    if args.cts_bin is None or args.cts_breaks is None:
        raise InputError("--cts-bin and --cts-breaks go together. Give both.")
    files, breaks = args.cts_bin.split(","), args.cts_breaks.split("x")
    names = args.cts_names.split(",") if args.cts_names else []
    names = names or [f"ANNOT{number}" for number in range(len(files))]
    if not len(files) == len(breaks) == len(names):
        raise InputError(
            f"--cts-bin has {len(files)} files, --cts-breaks {len(breaks)} lists (with x between "
            f"them) and --cts-names {len(names)} names. Give as many of each."
        )
    lists = [numbers(text, "--cts-breaks") for text in breaks]
    return list(map(ContinuousBins, names, files, lists))


def _summarise_scores(file: str, result: LdScores, scores: dict[str, np.ndarray], log: Log) -> None:
    columns = {"MAF": result.snps["MAF"].to_numpy()[result.printed], **scores}
    log(f"\nSummary of LD Scores in {file}")
    log(aligned({name: describe(values) for name, values in columns.items()}, _STATISTICS))
    log("\nMAF/LD Score Correlation Matrix\n" + _correlations(columns))
    if len(scores) > 1:
        condition = result.condition_number
        log(f"\nLD Score Matrix Condition Number\n{short(condition)}")
        if condition > 10_000:
            log("WARNING: the LD scores are nearly collinear.")


def _summarise_annotations(result: LdScores, log: Log) -> None:
    columns = dict(zip(result.names or ["0"], result.annotations, strict=True))
    log("\nAnnotation Correlation Matrix\n" + _correlations(columns))
    log("\nAnnotation Matrix Column Sums\n" + aligned({"": np.array(result.m)}, list(columns)))
    sums = result.row_sums
    summary = aligned({"": [float(len(sums)), *describe(sums)]}, ["count", *_STATISTICS])
    log("\nSummary of Annotation Matrix Row Sums\n" + summary)


def _correlations(columns: dict[str, np.ndarray]) -> str:
    return aligned(dict(zip(columns, correlations([*columns.values()]), strict=True)), [*columns])
