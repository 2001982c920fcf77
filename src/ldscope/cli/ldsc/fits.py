"""`ldsc.py --h2`, `--rg` and `--h2-cts`."""

import os
from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import polars as pl

from ldscope.api.ldsc import fits as ldsc_fits
from ldscope.api.ldsc.files import write_files
from ldscope.api.ldsc.fits import LoggedEstimate, RegressionScores, liability_scales
from ldscope.api.result import Result
from ldscope.cli.ldsc import layout
from ldscope.cli.ldsc.log import Log, exclusive, numbers
from ldscope.errors import InputError
from ldscope.options import flag_of
from ldscope.thresholds import FEW_SNPS

if TYPE_CHECKING:
    from ldscope.analyses.rg.pair import PairFit

TraitRecord = dict[str, Any]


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
    options = _options(args, intercept)
    result = ldsc_fits.heritability(_expanded(args.h2), reference, args.two_step, **options)
    fit = LoggedEstimate.of_trait(result, reference, overlap)
    (trait,) = result.record["traits"].values()
    kept = [0, *(1 + reference.names.index(name) for name in fit.names)]
    table = None if overlap is None else fit.overlap_table(overlap[kept][:, kept])
    _log_merging(args, args.h2, trait, reference, log)
    _log_regression(trait, log)
    if cutoff := trait["options"]["two_step"]:
        _log_two_step(args.two_step or round(cutoff), log)
    log(layout.heritability(fit, liabilities, args.overlap_annot))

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
    options = _options(args, intercepts)
    options |= {"intercept_gencov": cross_intercepts, "two_step": args.two_step or 0}
    names, result = ldsc_fits.correlations(paths, reference, args.no_check_alleles, **options)
    traits = result.record["traits"]
    _log_merging(args, paths[0], traits[names[0]], reference, log)
    if args.two_step is not None:
        _log_two_step(args.two_step, log)
    files: dict[str, str] = {}
    rows: list[list[layout.Cell | None]] = []
    for number, (name, path) in enumerate(zip(names[1:], paths[1:], strict=True), 1):
        which = f"phenotype {number + 1}/{len(paths)}"
        log(f"Computing rg for {which}")
        log(f"Reading summary statistics from {path} ...")
        if (pair := result.pairs.get((names[0], name))) is None:
            log(f"ERROR computing rg for {which}, from file {path}.")
            rows.append([paths[0], path])
            continue
        first, second, gencov = LoggedEstimate.of_pair(pair, result, reference)
        scales = [liabilities[0], liabilities[number]] if liabilities else []
        _log_shared_snps(pair, traits[name], log)
        if number == 1:
            log(layout.heading("Heritability of phenotype 1"))
            log(layout.heritability(first, scales[:1]))
        log(layout.heading(f"Heritability of {which}"))
        log(layout.heritability(second, scales[1:]))
        log(layout.heading("Genetic Covariance"))
        log(layout.covariance(gencov, scales))
        log(layout.heading("Genetic Correlation"))
        log(layout.correlation(test := ldsc_fits.rg_test(pair)) + "\n")
        intercept_cells = [*layout.intercept_cells(second), *layout.intercept_cells(gencov)]
        rows.append([paths[0], path, *test, *second.total(*scales[1:]), *intercept_cells])
        stem = args.out + "_".join(file.rpartition("/")[2] for file in (paths[0], path))
        for suffix, fit in (("hsq1", first), ("hsq2", second), ("gencov", gencov)):
            files |= _jackknife_files(args, f"{stem}.{suffix}", fit)
    log("\nSummary of Genetic Correlation Results")
    log(layout.correlation_table(rows, "h2_liab" if liabilities else "h2_obs") + "\n")
    write_files(files)
    _raise_failures("pairs", result)


def _log_shared_snps(pair: "PairFit", second: TraitRecord, log: Log) -> None:
    log(f"Read summary statistics for {second['n_rows']} SNPs.")
    log(f"After merging with summary statistics, {pair.counts['n_listed']} SNPs remain.")
    log(f"{pair.counts['n_valid']} SNPs with valid alleles.")
    _warn_of_few(pair.counts["n_valid"], log)


def _run_cell_types(args: Namespace, log: Log) -> None:
    if not args.ref_ld_chr_cts:
        raise InputError("--h2-cts needs --ref-ld-chr-cts, the .ldcts file. Give it.")
    (intercept,) = _intercepts(args, "intercept_h2", 1, 1)
    reference, ldcts = _reference(args), _expanded(args.ref_ld_chr_cts)
    options = _options(args, intercept) | {"ldcts": ldcts, "all_snps": args.not_M_5_50}
    result = ldsc_fits.cell_types(_expanded(args.h2_cts), reference, **options)
    (trait,) = result.record["traits"].values()
    _log_merging(args, args.h2_cts, trait, reference, log)
    _log_regression(trait, log)
    for _, listed in ldsc_fits.read_ldcts(ldcts):
        log(_reading("cts reference panel LD Score", ",".join(listed), by_chromosome=True))
        log("Performing regression.")
    table = ldsc_fits.cell_type_table(result, args.print_all_cts)
    write_files({(file := f"{args.out}.cell_type_results.txt"): _table(table)})
    log(f"Results printed to {file}")
    _raise_failures("cell types", result)


def _options(args: Namespace, intercept: object) -> dict[str, Any]:
    """The options that all three fits take."""
    return {"blocks": args.n_blocks, "chisq_max": args.chisq_max, "intercept": intercept}


def _raise_failures(what: str, result: Result) -> None:
    if failures := [f"{name}: {why}" for name, why in result.failures.items()]:
        raise InputError("\n".join([f"Some {what} could not be fitted.", *failures]))


def _expanded(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))  # noqa: PTH111 - keeps the spelling


def _prefixes(args: Namespace, name: str, when: str = "") -> list[str]:
    """The prefixes that a flag or its -chr twin lists, with `@` for any chromosome."""
    if not (given := exclusive(args, name, f"{name}_chr")):
        raise InputError(f"Give {flag_of(name)} or {flag_of(name)}-chr{when}.")
    each = [os.path.expandvars(prefix) for prefix in getattr(args, given[0]).split(",")]
    return [f"{prefix}@" if given != [name] and "@" not in prefix else prefix for prefix in each]


def _reference(args: Namespace) -> RegressionScores:
    scores, (weights, *more) = _prefixes(args, "ref_ld"), _prefixes(args, "w_ld")
    if more:
        raise InputError("The weights take one prefix, not a list. Give one.")
    m = numbers(args.M, "--M") if args.M else None
    return RegressionScores.open(scores, weights, common=not args.not_M_5_50, m=m)


def _per_trait(args: Namespace, name: str, count: int) -> list[float]:
    flag = flag_of(name)
    if len(values := numbers(getattr(args, name), flag)) != count:
        raise InputError(f"{flag} has {len(values)} values. Give {count}, one for each file.")
    return values


def _intercepts(args: Namespace, name: str, count: int, null: float) -> list[float | None]:
    if args.no_intercept:
        return [null] * count
    return [None] * count if getattr(args, name) is None else [*_per_trait(args, name, count)]


def _liabilities(args: Namespace, count: int) -> list[float]:
    if args.samp_prev is None:
        return []
    return liability_scales(*(_per_trait(args, name, count) for name in ("samp_prev", "pop_prev")))


def _reading(noun: str, listed: str, by_chromosome: bool, step: str = "ldscore_fromlist") -> str:
    """ldsc's line for a set of files, which ends with the name of the step that reads them."""
    if by_chromosome and "@" not in listed:
        listed += "@"
    return f"Reading {noun} from {listed.replace('@', '[1-22]')} ... ({step})"


def _log_reading(args: Namespace, noun: str, name: str, log: Log, *step: str) -> None:
    by_chromosome = getattr(args, f"{name}_chr")
    log(_reading(noun, by_chromosome or getattr(args, name), bool(by_chromosome), *step))


def _log_two_step(cutoff: float, log: Log) -> None:
    """ldsc writes its default as a whole number, and a flag's value as a float."""
    log(f"Using two-step estimator with cutoff at {cutoff}.")


def _log_merging(
    args: Namespace, path: str, trait: TraitRecord, reference: RegressionScores, log: Log
) -> None:
    log(f"Reading summary statistics from {path} ...")
    log(f"Read summary statistics for {trait['n_read']} SNPs.")
    _log_reading(args, "reference panel LD Score", "ref_ld", log)
    log(f"Read reference panel LD Scores for {reference.n_scored} SNPs.")
    log("Removing partitioned LD Scores with zero variance.")
    _log_reading(args, "regression weight LD Score", "w_ld", log)
    log(f"Read regression weight LD Scores for {reference.n_weights} SNPs.")
    log(f"After merging with reference panel LD, {trait['n_scored']} SNPs remain.")
    log(f"After merging with regression SNP LD, {trait['n_matched']} SNPs remain.")


def _log_regression(trait: TraitRecord, log: Log) -> None:
    _warn_of_few(trait["n_matched"], log)
    if trait["chisq_max"] is not None:
        kept, limit = trait["n_snps"], f"{float(trait['chisq_max']):.12g}"
        log(f"Removed {trait['n_matched'] - kept} SNPs with chi^2 > {limit} ({kept} SNPs remain)")


def _warn_of_few(count: int, log: Log) -> None:
    if count < FEW_SNPS:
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
