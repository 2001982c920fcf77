"""What all fits share: their arguments, opening the scores, naming the traits and writing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Required, TypedDict

from ldscope.api.arguments import listed
from ldscope.api.result import Result, delivered
from ldscope.cluster.client import Scheduler, connect
from ldscope.engine.mhc import MhcRule
from ldscope.engine.options import FitOptions, LdKind
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError, spelled_out
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.frames import is_frame
from ldscope.quotas import thread_count
from ldscope.results.result import TABLES, FitResult, check_place
from ldscope.shared_settings import blas_threads
from ldscope.store.sources import Spec, open_scores
from ldscope.sumstats.reader import Filters
from ldscope.sumstats.sources import Gwas, Source, gwas_source
from ldscope.sumstats.trait import trait_names

Sumstats = Gwas | Iterable[Gwas] | Mapping[str, Gwas]
Method = Callable[[Mapping[str, Source], ScoreSet, FitOptions], FitResult]


class FitArguments(TypedDict, total=False):
    """The keyword arguments of every fit.

    Attributes:
        scores: A store, the prefix of published score files, a reference set, or a list of them.
        out: A folder for the tables. With None, nothing is written.
        report: Whether `out` also gets report.html.
        weights: Files with the LD score over regression SNPs, as for ldsc's --w-ld.
        frq: The allele frequencies of published scores' panel, as for ldsc's --frqfile.
        columns: The GWAS files' own names for fields that are not recognised.
        n: One sample size for every SNP. With several traits, only for those without their own.
        info_min: The least imputation quality, where the GWAS gives it.
        maf_min: The least minor allele frequency, where the GWAS gives it.
        n_min: The least sample size.
        blocks: The number of jackknife blocks.
        terms: Names or `*` patterns. Each kind of term that is named is narrowed to those named.
        ld: Whether the panel is the GWAS's own sample. By default, whether it is at least as large.
        mhc: Whether to leave out chr6:25-34 Mb. `auto` does so for human data under `standard`.
        threads: Cores to use. By default, all that this process may use.
        scheduler: A Dask scheduler's address, or a `distributed.Client`, to spread the traits over.
    """

    scores: Required[Spec | Sequence[Spec]]
    out: PathLike | None
    report: bool
    weights: Spec | None
    frq: PathLike | None
    columns: Mapping[str, str] | None
    n: float | None
    info_min: float
    maf_min: float
    n_min: float
    blocks: int | None
    terms: str | Sequence[str] | None
    ld: LdKind | None
    mhc: MhcRule
    threads: int | None
    scheduler: "Scheduler | None"


DEFAULTS: Mapping[str, object] = {"report": True, "mhc": FitOptions.mhc} | asdict(Filters())


def run_fit(
    analysis: str,
    method: Method,
    sumstats: Sumstats,
    arguments: FitArguments,
    tables: Sequence[str] = TABLES,
    kind: type[Result] = Result,
) -> Result:
    """Call `method` with the named traits, the scores and the options. It makes these `tables`."""
    options, traits, out = _options(arguments), named(sumstats), arguments.get("out")
    options = replace(options, n_replaces=len(traits) == 1)
    report = arguments.get("report", True)
    if out is not None:
        check_place(user_path(out), analysis, tables, report)
    specs = arguments["scores"], arguments.get("weights"), arguments.get("frq")
    if any(map(is_frame, _flattened(specs))):
        raise InputError(
            "A data frame cannot stand for scores, weights or frequencies. Give the store itself, "
            "or the prefix of the files."
        )
    fit = partial(_fit, method, specs, options)
    if (scheduler := arguments.get("scheduler")) is None:
        result = fit(traits, options.threads)
    else:
        from ldscope.api.spread import fit_on_cluster

        with connect(scheduler) as client:
            open_scores(*specs)  # refuses bad scores, and fetches reference data, just once
            result = fit_on_cluster(client, fit, traits, _flattened(specs))
    delivered(public := kind._of(result), out, report)
    return public


def _fit(
    method: Method, specs: tuple, options: FitOptions, traits: Mapping[str, Source], threads: int
) -> FitResult:
    with blas_threads(threads):
        return method(traits, ScoreSet(open_scores(*specs)), replace(options, threads=threads))


def _flattened(specs: Spec | Sequence | None) -> list[Spec]:
    if isinstance(specs, Sequence) and not isinstance(specs, str):
        return [spec for part in specs for spec in _flattened(part)]
    return [] if specs is None else [specs]


def named(sumstats: Sumstats) -> Mapping[str, Source]:
    """Each trait's path or Polars frame, by its name."""
    if isinstance(sumstats, Mapping):
        traits = {
            spelled_out(str(name)): gwas_source(gwas, f"Trait {name}")
            for name, gwas in sumstats.items()
        }
    else:
        sources = [gwas_source(gwas, "An item of `sumstats`") for gwas in listed(sumstats)]
        traits = dict(zip(map(spelled_out, trait_names(sources)), sources, strict=True))
    if not traits:
        raise InputError("No summary statistics were given. Give at least one file.")
    return traits


def _options(arguments: Mapping[str, Any]) -> FitOptions:
    def given(*names: str) -> dict[str, Any]:
        return {name: arguments[name] for name in names if name in arguments}

    return FitOptions(
        terms=tuple(filter(None, listed(arguments.get("terms")))),
        threads=thread_count(arguments.get("threads")),
        filters=Filters(**given("info_min", "maf_min", "n_min")),
        **given("n", "blocks", "ld", "mhc", "columns"),
    )
