"""Score a reference panel into a store: here, as one job of an array, or on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ldscope import drafts, progress
from ldscope.cluster.dispatch import Dispatcher, WorkerTask
from ldscope.cluster.worker import Worker
from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, Stamps, expand, user_path
from ldscope.formats.genotypes import find_genotypes
from ldscope.formats.polyfun import UK_BIOBANK_SAMPLES, find_ld_files
from ldscope.model.annotations import MafBins
from ldscope.model.derived_terms import MafSplit, NormalQuantiles, Thresholded
from ldscope.model.model import PRESETS, Model
from ldscope.scoring.cost import Share
from ldscope.scoring.derived import DERIVED_REMEDIES, DerivedAlleles
from ldscope.scoring.inputs import PanelInput
from ldscope.scoring.inputs.covariates import CovariateFile
from ldscope.scoring.inputs.genotypes import GenotypeInput
from ldscope.scoring.memory import allot, check_budget
from ldscope.scoring.panel import Measure, read_panel
from ldscope.scoring.plan import ShardJob, plan
from ldscope.scoring.saved_pass import saved_inputs
from ldscope.scoring.selection import VariantSelection
from ldscope.scoring.settings import ScoreSettings
from ldscope.scoring.shard import score_shard
from ldscope.scoring.structure import window_after_covariates
from ldscope.shared_settings import blas_threads
from ldscope.store import writer
from ldscope.store.reader import MANIFEST, ScoreStore

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

_USABLE = 0.75  # of a worker's memory limit: Dask pauses it at 0.8, and ends it at 0.95


def score_panel(
    pattern: PathLike,
    out: Path,
    settings: ScoreSettings,
    threads: int,
    client: "Client | None" = None,
) -> ScoreStore:
    """Compute the shards that `out` lacks, and finish the store. A Dask `client` spreads them."""
    if client is not None:  # its workers have other working folders
        pattern, out = user_path(pattern).absolute(), out.absolute()
    with writer.workspace(out) as scratch, blas_threads(1):
        kept = out / writer.FIRST_PASS
        jobs = prepare(pattern, settings, scratch, threads, kept=kept if kept.is_dir() else None)
        manifest = jobs[0].manifest
        if earlier := writer.finished_by_another_release(out, manifest):
            log.info("%s is finished, by ldscope %s.", out, earlier.manifest.ldscope_version)
            return earlier
        writer.begin(out, manifest)
        with _still_to_do(jobs, out) as (jobs, advance):
            if client is None:
                _run_here(jobs, out, threads, advance)
            else:
                _run_on_cluster(client, jobs, out, scratch, advance)
        store = writer.finish(out, manifest)
        drafts.discard(kept)
        return store


def score_share(
    pattern: PathLike,
    out: Path,
    settings: ScoreSettings,
    share: Share,
    threads: int,
) -> None:
    """Compute the shards of one array job that `out` lacks. `score_panel` finishes the store."""
    with writer.workspace(out) as scratch, blas_threads(1):
        kept = None if (out / MANIFEST).exists() else out / writer.FIRST_PASS
        jobs = prepare(pattern, settings, scratch, threads, kept=kept)
        if writer.finished_by_another_release(out, jobs[0].manifest):
            return
        writer.begin(out, jobs[0].manifest)
        own = [jobs[index] for index in share.of([job.cost for job in jobs])]
        if own:
            with _still_to_do(own, out) as (missing, advance):
                _run_here(missing, out, threads, advance)
    log.info(
        "Job %d of %d is done: its share is %d of the %d shard(s). When all jobs have ended, run "
        "the command without --shard to finish the store.",
        *(share.number, share.count, len(own), len(jobs)),
    )


@contextmanager
def _still_to_do(
    jobs: list[ShardJob], out: Path
) -> Iterator[tuple[list[ShardJob], Callable[[int], None]]]:
    """The jobs whose shards are missing or damaged, and what to tell of each step's SNPs."""
    shards = [job.shard for job in jobs]
    missing = set(writer.missing_shards(out, jobs[0].manifest, shards))
    total = sum(shard.stop - shard.start for shard in shards)
    if done := total - sum(shard.stop - shard.start for shard in missing):
        log.info("%s already has the scores of %s SNPs.", out, f"{done:,}")
    if damaged := [s.folder for s in shards if s in missing and (out / s.folder).exists()]:
        log.warning("Damaged, and computed again: %s.", some(damaged))
    with progress.task("Scoring", total, "SNPs", done) as scoring:
        yield [job for job in jobs if job.shard in missing], scoring.advance


def _run_here(
    jobs: list[ShardJob], out: Path, threads: int, advance: Callable[[int], None]
) -> None:
    """Compute the shards in turn, once all are known to fit in memory."""
    check_budget(jobs)
    for job in jobs:
        run_shard(job, out, threads, advance)


def run_shard(
    job: ShardJob, out: Path, threads: int, advance: Callable[[int], None] = lambda n_snps: None
) -> None:
    """Compute one shard and write it into the store that `writer.begin` started at `out`.

    Any process that sees `out` and the panel may call this, even for a shard that another is on.
    """
    with blas_threads(1):
        with job.origin.input.stamps.unchanged():
            within = allot(job, threads)
            contents = score_shard(within.job, within.threads, advance)
        writer.write_shard(out, job.shard, contents)


def prepare(
    pattern: PathLike,
    settings: ScoreSettings,
    scratch: Path,
    threads: int,
    measure: Measure | None = None,
    kept: Path | None = None,
) -> list[ShardJob]:
    """Read the panel once, settle what was left to defaults, and plan the shards.

    Jobs that name the same folder `kept` read the genotypes once between them.
    """
    # A file that changed between its reading and its digest would pass for its later self.
    others = [settings.keep, settings.covariates, settings.extract]
    others += settings.model.paths if settings.model else []
    for files in filter(None, (settings.genetic_map, settings.ancestral)):
        others += expand(files).values()
    with ExitStack() as watch:
        watch.enter_context(Stamps(filter(None, others)).unchanged())
        inputs = _open_inputs(pattern, settings, scratch)
        for source in inputs:
            watch.enter_context(source.stamps.unchanged())
        return _plan_inputs(inputs, settings, scratch, threads, measure, kept)


def _plan_inputs(
    inputs: list[PanelInput],
    settings: ScoreSettings,
    scratch: Path,
    threads: int,
    measure: Measure | None,
    kept: Path | None,
) -> list[ShardJob]:
    rule = "ancestral" if settings.ancestral else settings.derived
    rule = rule or ("AA" if all(source.declares_ancestral for source in inputs) else None)
    _chosen_model(settings, inputs[0], rule)  # refuses before the pass, where it can
    derived = DerivedAlleles(rule, settings.ancestral)
    selection = VariantSelection(
        settings.extract,
        settings.maf,
        not settings.convention.pearson,
        settings.genetic_map,
        settings.trust_map,
    )
    if kept and (files := [source for source in inputs if isinstance(source, GenotypeInput)]):
        inputs = [*saved_inputs(files, selection, kept, scratch, threads)]
    panel = read_panel(inputs, selection, derived, scratch, threads, measure)
    rule = derived.conclude()
    if settings.covariates:
        settings = replace(settings, window=window_after_covariates(panel, settings.window))
    model = _chosen_model(settings, inputs[0], rule)
    paths = [*selection.paths, *derived.paths, *([settings.keep] if settings.keep else [])]
    return plan(panel, model, replace(settings, derived=rule), paths, scratch)


def _open_inputs(pattern: PathLike, settings: ScoreSettings, scratch: Path) -> list[PanelInput]:
    if ld_files := find_ld_files(pattern):
        from ldscope.scoring.inputs.polyfun import PolyfunInput

        if settings.keep or settings.covariates:
            option = "--keep" if settings.keep else "--covariates"
            raise InputError(f"{option} needs genotypes, and LD files have none. Leave it out.")
        n_samples = settings.n_samples or UK_BIOBANK_SAMPLES
        return [PolyfunInput(files, n_samples, settings.frq) for files in ld_files.values()]
    if settings.frq or settings.n_samples:
        raise InputError("--frq and --n-samples are for LD files. With genotypes, leave them out.")
    inputs: list[PanelInput] = []
    covariates = CovariateFile(settings.covariates) if settings.covariates else None
    for path in find_genotypes(pattern):
        inputs.append(GenotypeInput(path, settings.keep, scratch, covariates))
        if inputs[-1].n_samples != inputs[0].n_samples:
            raise InputError(
                f"{path} has {inputs[-1].n_samples:,} people and {inputs[0].path} has "
                f"{inputs[0].n_samples:,}. Give every chromosome the same people, or use --keep."
            )
    return inputs


def _chosen_model(settings: ScoreSettings, source: PanelInput, derived: str | None) -> Model:
    """The model asked for, if the panel can give it, or else the default for this panel."""
    model, extra = settings.model, settings.extra
    if model is None:
        names = ["maf", "interactions", *(["proximity"] if derived else [])]
        model = sum((PRESETS[name] for name in names if source.has_frequencies), Model())
        if extra.interaction_windows:
            model = replace(model, interaction_windows=())
    model += extra
    if model.interaction_strata and not model.interaction_windows:
        model += PRESETS["interactions"]
    if model.pair_terms and derived is None:
        raise InputError(f"Pair terms need to know each SNP's derived allele. {DERIVED_REMEDIES}")
    if not source.has_frequencies:
        sources = (s.source if isinstance(s, Thresholded) else s for s in model.annotations)
        bins = any(isinstance(terms, MafBins | MafSplit | NormalQuantiles) for terms in sources)
        by_maf = bins or model.interaction_windows or model.pair_rules or settings.maf is not None
        if by_maf or settings.alpha != -1 or settings.alphas or derived not in (None, "alt"):
            raise InputError(
                "LD files hold no allele frequencies, which this model and these options need. "
                "Give --frq with a PLINK .frq or .afreq file for the same population."
            )
    return model


def _run_on_cluster(
    client: "Client",
    jobs: Sequence[ShardJob],
    out: Path,
    scratch: Path,
    advance: Callable[[int], None],
) -> None:
    """Hand the shards to Dask workers, the costliest first. All paths must be absolute."""
    if not jobs:
        return
    # Only a worker that shares the store sees this file, and it works only while the file is there.
    wanted = scratch / "wanted"
    wanted.touch()
    tasks = [
        WorkerTask(
            f"shard {job.shard.number}",
            partial(_run_on_worker, job, out, wanted),
            [job.origin.input.path, out, wanted],
        )
        for job in sorted(jobs, key=lambda job: job.cost, reverse=True)
    ]
    finished = shown = 0

    def show(running: int) -> None:
        nonlocal shown
        advance(finished + running - shown)
        shown = finished + running

    with Dispatcher(client, tasks, partial(wanted.unlink, missing_ok=True), show) as dispatcher:
        for _, n_snps in dispatcher:
            finished += n_snps


def _run_on_worker(job: ShardJob, out: Path, wanted: Path, worker: Worker) -> int:
    """Compute and write one shard within the worker's memory, and return its number of SNPs."""
    done = 0

    def advance(n_snps: int) -> None:
        nonlocal done
        if not wanted.exists():
            raise InputError("The command that asked for this shard has ended.")
        done += n_snps
        worker.report(done)

    if worker.memory is not None:
        memory = min(int(_USABLE * worker.memory), job.settings.memory or worker.memory)
        job = replace(job, settings=replace(job.settings, memory=memory))
    run_shard(job, out, worker.threads, advance)
    return job.shard.stop - job.shard.start
