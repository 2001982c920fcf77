"""`ldsc.py --h2`, `--rg` and `--h2-cts`."""

import os
from argparse import Namespace
from collections.abc import Iterable
from math import sqrt

import polars as pl

from ldscope.api.ldsc import fits as ldsc_fits
from ldscope.api.ldsc.files import write_files
from ldscope.api.ldsc.fits import LoggedEstimate, liability_scales
from ldscope.api.ldsc.sources import RegressionScores, prefixes
from ldscope.cli.ldsc import summaries
from ldscope.cli.ldsc.log import Log, exclusive, numbers
from ldscope.errors import InputError

_FEW_SNPS = 200_000


def run_fit(args: Namespace, log: Log) -> None:
    if (args.samp_prev is None) != (args.pop_prev is None):
        raise InputError("--samp-prev and --pop-prev go together. Give both.")
    if args.n_blocks < 2:
        raise InputError(f"--n-blocks must be at least 2, not {args.n_blocks}.")
    run = _run_h2 if args.h2 else _run_rg if args.rg else _run_cell_types
    run(args, log)


def _run_h2(args: Namespace, log: Log) -> None:
    (intercept,), liabilities = _intercepts(args, "intercept_h2", 1, 1), _liabilities(args, 1)
    frq = None
    if args.overlap_annot and not args.not_M_5_50:
        frq = _prefixes(args, "frqfile", " (or --not-M-5-50) with --overlap-annot")[0]
    reference = _reference(args)
    overlap = reference.overlaps(frq) if args.overlap_annot else None
    result = ldsc_fits.heritability(
        _expanded(args.h2), reference, args.n_blocks, intercept, args.two_step, args.chisq_max
    )
    fit = result.estimate
    kept = [0, *(1 + reference.names.index(name) for name in fit.names)]
    table = None if overlap is None else fit.overlap_table(overlap[kept][:, kept])
    _log_merging(args, args.h2, result.counts, reference, log)
    _log_regression(result.counts, log)
    _log_two_step(result.two_step, log)
    log(summaries.heritability(fit, liabilities[0] if liabilities else None, args.overlap_annot))

    files = _jackknife_files(args, args.out, fit)
    if args.print_delete_vals:
        files[f"{args.out}.part_delete"] = _matrix(fit.taus[1:])
    if table is not None:
        _log_reading(args, "annot matrix", "ref_ld", log, "annot")
        files[f"{args.out}.results"] = _table(table if args.print_coefficients else table[:, :-3])
    write_files(files)
    if overlap is not None:
        log(f"Results printed to {args.out}.results")


def _run_rg(args: Namespace, log: Log) -> None:
    paths = list(map(_expanded, args.rg.split(",")))
    if len(paths) < 2:
        raise InputError("--rg needs two or more files, with commas between them.")
    liabilities = _liabilities(args, len(paths))
    intercepts = _intercepts(args, "intercept_h2", len(paths), 1)
    cross_intercepts = _intercepts(args, "intercept_gencov", len(paths), 0)
    reference = _reference(args)
    result = ldsc_fits.correlations(
        paths,
        reference,
        blocks=args.n_blocks,
        intercept_h2=intercepts,
        intercept_gencov=cross_intercepts,
        two_step=args.two_step,
        chisq_max=args.chisq_max,
        alleles_optional=args.no_check_alleles,
    )
    _log_merging(args, paths[0], result.counts, reference, log)
    _log_two_step(args.two_step, log)
    files: dict[str, str] = {}
    for number, pair in enumerate(result.pairs, 1):
        log(f"Computing rg for phenotype {number + 1}/{len(paths)}")
        log(f"Reading summary statistics from {paths[number]} ...")
        if pair is None:
            which = f"{number + 1}/{len(paths)}, from file {paths[number]}"
            log(f"ERROR computing rg for phenotype {which}.")
            continue
        scales = (liabilities[0], liabilities[number]) if liabilities else None
        _log_pair(pair, number + 1, len(paths), scales, log)
        stem = args.out + "_".join(paths[i].rpartition("/")[2] for i in (0, number))
        for name, fit in (("hsq1", pair.h2_1), ("hsq2", pair.h2_2), ("gencov", pair.gencov)):
            files |= _jackknife_files(args, f"{stem}.{name}", fit)
    log("\nSummary of Genetic Correlation Results")
    log(summaries.correlation_table(paths, result.pairs, liabilities) + "\n")
    write_files(files)
    if result.failures:
        raise InputError("\n".join(["Some pairs could not be fitted.", *result.failures]))


def _log_pair(
    pair: ldsc_fits.Correlation,
    number: int,
    count: int,
    scales: tuple[float, float] | None,
    log: Log,
) -> None:
    log(f"Read summary statistics for {pair.n_rows} SNPs.")
    log(f"After merging with summary statistics, {pair.n_listed} SNPs remain.")
    log(f"{pair.n_valid} SNPs with valid alleles.")
    _warn_of_few(pair.n_valid, log)
    if number == 2:
        log(summaries.heading("Heritability of phenotype 1"))
        log(summaries.heritability(pair.h2_1, scales[0] if scales else None))
    log(summaries.heading(f"Heritability of phenotype {number}/{count}"))
    log(summaries.heritability(pair.h2_2, scales[1] if scales else None))
    log(summaries.heading("Genetic Covariance"))
    log(summaries.covariance(pair.gencov, sqrt(scales[0] * scales[1]) if scales else None))
    log(summaries.heading("Genetic Correlation"))
    log(summaries.correlation(pair) + "\n")


def _run_cell_types(args: Namespace, log: Log) -> None:
    if not args.ref_ld_chr_cts:
        raise InputError("--h2-cts needs --ref-ld-chr-cts, the .ldcts file. Give it.")
    (intercept,) = _intercepts(args, "intercept_h2", 1, 1)
    reference = _reference(args)
    counts, table, failures = ldsc_fits.cell_types(
        _expanded(args.h2_cts),
        reference,
        _expanded(args.ref_ld_chr_cts),
        common=not args.not_M_5_50,
        blocks=args.n_blocks,
        intercept=intercept,
        chisq_max=args.chisq_max,
        every_score=args.print_all_cts,
    )
    _log_merging(args, args.h2_cts, counts, reference, log)
    _log_regression(counts, log)
    for listed in ldsc_fits.cell_type_prefixes(_expanded(args.ref_ld_chr_cts)):
        log(_reading("cts reference panel LD Score", listed, by_chromosome=True))
        log("Performing regression.")
    write_files({(file := f"{args.out}.cell_type_results.txt"): _table(table)})
    log(f"Results printed to {file}")
    if failures:
        raise InputError("\n".join(["Some cell types could not be fitted.", *failures]))


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))  # noqa: PTH111 - keeps the spelling


def _prefixes(args: Namespace, name: str, when: str = "") -> list[str]:
    if not (given := exclusive(args, name, f"{name}_chr")):
        flag = "--" + name.replace("_", "-")
        raise InputError(f"Give {flag} or {flag}-chr{when}.")
    return prefixes(getattr(args, given[0]), by_chromosome=given[0] != name)


def _reference(args: Namespace) -> RegressionScores:
    scores, (weights, *more) = _prefixes(args, "ref_ld"), _prefixes(args, "w_ld")
    if more:
        raise InputError("The weights take one prefix, not a list. Give one.")
    m = numbers(args.M, "--M") if args.M else None
    return RegressionScores.open(scores, weights, common=not args.not_M_5_50, m=m)


def _per_trait(args: Namespace, name: str, count: int) -> list[float]:
    flag = "--" + name.replace("_", "-")
    if len(values := numbers(getattr(args, name), flag)) != count:
        raise InputError(f"{flag} has {len(values)} values. Give {count}, one for each file.")
    return values


def _intercepts(args: Namespace, name: str, count: int, null: float) -> list[float | None]:
    if args.no_intercept:
        return [null] * count
    return [None] * count if getattr(args, name) is None else [*_per_trait(args, name, count)]


def _liabilities(args: Namespace, count: int) -> list[float] | None:
    if args.samp_prev is None:
        return None
    return liability_scales(*(_per_trait(args, name, count) for name in ("samp_prev", "pop_prev")))


def _reading(noun: str, listed: str, by_chromosome: bool, step: str = "ldscore_fromlist") -> str:
    """ldsc's line for a set of files, which ends with the name of the step that reads them."""
    if by_chromosome and "@" not in listed:
        listed += "@"
    return f"Reading {noun} from {listed.replace('@', '[1-22]')} ... ({step})"


def _log_reading(args: Namespace, noun: str, name: str, log: Log, *step: str) -> None:
    by_chromosome = getattr(args, f"{name}_chr")
    log(_reading(noun, by_chromosome or getattr(args, name), bool(by_chromosome), *step))


def _log_two_step(cutoff: float | None, log: Log) -> None:
    if cutoff is not None:
        log(f"Using two-step estimator with cutoff at {cutoff:g}.")


def _log_merging(
    args: Namespace, path: str, counts: ldsc_fits.Counts, reference: RegressionScores, log: Log
) -> None:
    log(f"Reading summary statistics from {path} ...")
    log(f"Read summary statistics for {counts.read} SNPs.")
    _log_reading(args, "reference panel LD Score", "ref_ld", log)
    log(f"Read reference panel LD Scores for {reference.n_scored} SNPs.")
    log("Removing partitioned LD Scores with zero variance.")
    _log_reading(args, "regression weight LD Score", "w_ld", log)
    log(f"Read regression weight LD Scores for {reference.n_weights} SNPs.")
    log(f"After merging with reference panel LD, {counts.scored} SNPs remain.")
    log(f"After merging with regression SNP LD, {counts.weighted} SNPs remain.")


def _log_regression(counts: ldsc_fits.Counts, log: Log) -> None:
    _warn_of_few(counts.weighted, log)
    if counts.chisq_max is not None:
        removed, limit = counts.weighted - counts.fitted, f"{counts.chisq_max:.12g}"
        log(f"Removed {removed} SNPs with chi^2 > {limit} ({counts.fitted} SNPs remain)")


def _warn_of_few(count: int, log: Log) -> None:
    if count < _FEW_SNPS:
        log("WARNING: number of SNPs less than 200k; this is almost always bad.")


def _jackknife_files(args: Namespace, stem: str, fit: LoggedEstimate) -> dict[str, str]:
    files = {f"{stem}.cov": _matrix(fit.covariance)} if args.print_cov else {}
    if args.print_delete_vals:
        files[f"{stem}.delete"] = _matrix(fit.totals[1:, None])
    return files


def _matrix(rows: Iterable[Iterable[float]]) -> str:
    return "".join(" ".join(f"{value:.18e}" for value in row) + "\n" for row in rows)


def _table(table: pl.DataFrame) -> str:
    """With every digit."""
    rows = [table.columns, *table.fill_nan(None).rows()]
    return "".join("\t".join("NA" if x is None else str(x) for x in row) + "\n" for row in rows)
