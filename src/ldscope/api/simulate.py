"""`simulate`: traits with known truth, and their GWAS, on a real or a coalescent panel."""

import json
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

import polars as pl

from ldscope import __version__, drafts, progress
from ldscope.api.arguments import is_path
from ldscope.api.display import Tabular
from ldscope.api.score import with_snp_options
from ldscope.api.staging import staging
from ldscope.api.verb import verb_of
from ldscope.errors import InputError, counted
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.genotypes import find_genotypes, open_genotypes
from ldscope.formats.outputs import OutputFolder, write_tsv
from ldscope.ld.threads import ordered_map
from ldscope.model.model import Model, load_model
from ldscope.model.pairset import PairSet
from ldscope.model.window import Window
from ldscope.options.simulate import FEWEST_PEOPLE, PEOPLE, SNPS, SimulateOptions
from ldscope.quotas import thread_count
from ldscope.scoring.pair_signs import settle_terms
from ldscope.scoring.plan import ShardJob
from ldscope.scoring.run import prepare, score_panel
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings
from ldscope.scoring.shard import open_source
from ldscope.shared_settings import blas_threads
from ldscope.simulate import design_file, outputs
from ldscope.simulate.cohort import Cohort, CohortChromosome
from ldscope.simulate.design import SimulationDesign
from ldscope.simulate.traits import SimulatedTrait, Simulator, batches, column
from ldscope.simulate.truth import Truth, TruthMeter, trait_name
from ldscope.store.reference import resolve

log = logging.getLogger(__name__)
FOLDER = OutputFolder("simulation.json", "ldscope-simulation")
_PANEL = ("panel.bed", "panel.bim", "panel.fam")
_TRUTH_FILES = {
    "summary": "truth.tsv",
    "snp_terms": "truth_snp_terms.tsv",
    "pair_terms": "truth_pair_terms.tsv",
    "rg": "truth_rg.tsv",
}


@dataclass(frozen=True, repr=False)
class SimulationResult(Tabular):
    """The replicates' summary statistics, and what was true in each."""

    sumstats: dict[str, Path | pl.DataFrame]  # by trait, as the fits take them
    truth: Truth  # .summary, .snp_terms, .pair_terms and .rg
    details: dict[str, dict[str, Path | pl.DataFrame]]  # by trait, then "effects", "phenotypes"...
    panel: Path | None  # None if it was an array, or was simulated and not kept
    stand_ins: Path | None  # a model file with the design's stand-in annotations, if kept
    n_people: int
    n_snps: int

    def _heading(self) -> str:
        traits = counted(len(self.sumstats), "trait")
        return f"{traits} for {self.n_people:,} people and {self.n_snps:,} SNPs"

    def _tables(self) -> dict[str, pl.DataFrame]:
        return vars(self.truth)


@verb_of(SimulateOptions)
def simulate(options: SimulateOptions) -> SimulationResult:
    """Simulate traits and their GWAS. A replicate depends on the seed and its number alone."""
    threads, panel = thread_count(options.threads), options.panel
    plan = design_file.load_design(options.design, partial(resolve, kind="genes"))
    settings = ScoreSettings(
        model=replace(plan.model, interaction_windows=()),
        convention=CONVENTIONS["standard"],
        window=Window.parse(outputs.STAND_IN_WINDOW),
    )
    if panel is None and options.ancestral is None:
        options = replace(options, derived=options.derived or "alt")
    numbers = range(options.first, options.first + options.replicates)
    final = None if options.out is None else user_path(options.out)
    with ExitStack() as stack:
        stage = stack.enter_context(staging(final))
        settings = with_snp_options(settings, options, stage)
        given = None if panel is None else resolve(stage.panel(panel, threads), "panel")
        _check_folder(final, given, plan, numbers, options)
        draft = None if final is None else stack.enter_context(FOLDER.replacing(final))
        scratch = stack.enter_context(drafts.scratch(draft))
        stack.enter_context(blas_threads(1))
        source = given or _coalescent(draft or scratch, plan, options)
        if plan.stand_ins:
            terms = _stand_ins(source, plan.stand_ins, settings, draft or scratch, scratch, threads)
            settings = replace(settings, model=(settings.model or Model()) + terms)
        cohort = open_cohort(source, settings, scratch, threads)
        if cohort.n_people < FEWEST_PEOPLE:
            raise InputError(f"{source} has under {FEWEST_PEOPLE} people. Give a larger panel.")
        run = _SimulationRun(
            Simulator(plan, cohort, options.seed, scratch), draft, final, options.details
        )
        with progress.task("Simulating", len(numbers), "replicates") as simulating:
            truth = Truth.concatenate(list(run.batches(numbers, simulating)))
        if draft is not None:
            record = {name: getattr(options, name) for name in ("seed", "first", "replicates")}
            record |= {name: getattr(settings, name) for name in ("derived", "ancestral", "maf")}
            record |= {"design": os.fspath(options.design), "panel": given}
            record |= {"extract": settings.extract and str(settings.extract)}
            record = {key: stage.labels.get(str(value), value) for key, value in record.items()}
            _finish(draft, truth, record | {"people": cohort.n_people, "snps": cohort.n_snps}, plan)
    kept = Path(given) if given else final and final / _PANEL[0]
    return SimulationResult(
        sumstats=run.sumstats,
        truth=truth,
        details=run.details,
        panel=None if given in stage.labels else kept,
        stand_ins=final / outputs.STAND_IN_MODEL if final and plan.stand_ins else None,
        n_people=cohort.n_people,
        n_snps=cohort.n_snps,
    )


class _SimulationRun:
    """One run of the simulator, which hands each trait to a file or keeps it in memory."""

    def __init__(
        self, simulator: Simulator, draft: Path | None, final: Path | None, details: bool
    ) -> None:
        self._simulator, self._draft, self._final, self._detailed = simulator, draft, final, details
        self._layout, self._measurer = (
            outputs.SumstatsWriter(simulator.cohort.snps),
            TruthMeter(simulator),
        )
        self.sumstats: dict[str, Path | pl.DataFrame] = {}
        self.details: dict[str, dict[str, Path | pl.DataFrame]] = {}

    def batches(self, numbers: range, simulating: progress.Task) -> Iterator[Truth]:
        for batch in batches(numbers):
            traits = self._simulator.run(batch)
            items = ((trait, replicate) for replicate in batch for trait in traits)
            for name, sumstats, details in self._simulator.cohort.map(self._deliver, items):
                self.sumstats[name] = sumstats
                if details:
                    self.details[name] = details
            yield self._measurer.measure(traits, batch)
            simulating.advance(len(batch))

    def _deliver(self, item: tuple[SimulatedTrait, int]) -> tuple[str, Path | pl.DataFrame, dict]:
        (trait, replicate), name = item, trait_name(self._simulator, *item)
        z, n = self._simulator.reported(*item), int(trait.studied[:, column(replicate)].sum())
        tables = dict(outputs.details(self._simulator, *item)) if self._detailed else {}
        if self._draft is None or self._final is None:
            return name, self._layout.frame(z, n), tables
        self._layout.write(self._draft / f"{name}.sumstats.gz", z, n)
        for kind, table in tables.items():
            write_tsv(table, self._draft / f"{name}.{kind}.tsv")
        paths = {kind: self._final / f"{name}.{kind}.tsv" for kind in tables}
        return name, self._final / f"{name}.sumstats.gz", paths


def _check_folder(
    out: Path | None,
    panel: str | None,
    plan: SimulationDesign,
    numbers: range,
    options: SimulateOptions,
) -> None:
    """Refuse the place before the work: no user's file may go, nor any that this run reads."""
    genotypes = [] if panel is None else find_genotypes(panel)
    if out is None:
        return
    suffixes = ("_a", "_b") if plan.second else ("",)
    endings = ["sumstats.gz", *(f"{kind}.tsv" for kind in outputs.DETAILS if options.details)]
    names = [f"rep{i:04}{s}.{end}" for i in numbers for s in suffixes for end in endings]
    names += [*_TRUTH_FILES.values(), *(() if genotypes else _PANEL)]
    names += outputs.STAND_IN_FILES if plan.stand_ins else ()
    replaced = FOLDER.earlier_files(out, names)
    if any(int(found) < numbers[0] for found in re.findall(r"rep(\d+)", " ".join(replaced))):
        raise InputError(
            f"{out} holds replicates before number {numbers[0]}, which this run would delete. "
            "To continue them, give --out another folder."
        )
    earlier = {(out / name).resolve() for name in replaced}
    lists = filter(is_path, (options.extract, options.ancestral))
    for path in (*genotypes, *plan.model.paths, *map(user_path, lists)):
        if path.resolve() in earlier:
            raise InputError(
                f"{path} is part of the simulation in {out}, which this one would replace. "
                "Give --out another folder."
            )


def _coalescent(folder: Path, plan: SimulationDesign, options: SimulateOptions) -> Path:
    from ldscope.simulate.panel import Population, simulate_panel

    people, snps = options.people or PEOPLE, options.snps or SNPS
    if (size := int(people) * int(snps) / 4) > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"The panel would take {size / 1e9:,.1f} GB, and its disk has {free / 1e9:,.1f} GB "
            "free. Lower --people or --snps, or give --out another place."
        )
    log.info("Simulating a panel of %s people and %s SNPs.", f"{people:,}", f"{snps:,}")
    path, population = folder / _PANEL[0], Population(fst=plan.panel.fst)
    simulate_panel(path, n_samples=people, n_snps=snps, seed=options.seed, population=population)
    return path


def _stand_ins(
    panel: PathLike, kind: str, settings: ScoreSettings, folder: Path, scratch: Path, threads: int
) -> Model:
    store = score_panel(panel, scratch / "ld", replace(settings, model=Model()), threads)
    scores = (store.scores(shard, ["CHR", "BP", "ld:base"]) for shard in store.manifest.shards)
    return load_model(outputs.write_stand_ins(kind, pl.concat(scores), folder))


def _finish(draft: Path, truth: Truth, options: dict, plan: SimulationDesign) -> None:
    """Write the truth and the record."""
    for table, name in _TRUTH_FILES.items():
        if len(rows := getattr(truth, table)):
            write_tsv(rows, draft / name)
    names = [path.name for path in draft.iterdir() if path.is_file()]
    record = {"format": FOLDER.format, "ldscope": __version__, "options": options}
    record |= {"design": design_file.settings(plan), "files": sorted([*names, FOLDER.record])}
    (draft / FOLDER.record).write_text(json.dumps(record, indent=1, default=int) + "\n")


def open_cohort(panel: PathLike, settings: ScoreSettings, scratch: Path, threads: int) -> Cohort:
    """A panel with the SNPs, annotations and pairs that `score` would give it."""
    paths = find_genotypes(panel)
    jobs = prepare(panel, settings, scratch, threads)
    files = {path: open_genotypes(path, scratch) for path in paths}
    people = files[paths[0]].samples.select("FID", "IID")
    for path, file in files.items():
        if not file.samples["IID"].equals(people["IID"]):
            raise InputError(
                f"{path} and {paths[0]} list other people, or in another order. A trait adds up "
                "over chromosomes, so give them all the same list."
            )
    chromosomes, pairs, start = [], [], 0
    for _, group in groupby(jobs, lambda job: job.shard.chromosome):
        shards = list(group)
        stop, file = start + shards[-1].shard.stop, files[shards[0].origin.input.path]
        chromosomes.append(CohortChromosome(slice(start, stop), file.read))
        pairs += [_pairs(job, threads).shifted(start + job.run.start) for job in shards]
        start = stop
    snps, manifest = pl.concat(map(_own_snps, jobs)), jobs[0].manifest
    annotations = pl.concat(job.annotations()[job.own] for job in jobs)
    base, *terms = (term for term in manifest.snp_terms if not term.crowding)
    return Cohort(
        people=people,
        snps=snps.select("CHR", "SNP", "BP", "A1", "A2", "MAF"),
        chromosomes=tuple(chromosomes),
        rows=snps["row"].to_numpy(),
        mean=snps["mean"].to_numpy(),
        scale=snps["scale"].to_numpy(),
        annotations={t.name: annotations.get_column(f"annot:{t.name}").to_numpy() for t in terms},
        pair_terms=manifest.pair_terms,
        pairs=PairSet.concatenate(pairs),
        map=partial(ordered_map, threads=threads),
        universal=tuple(filter(None, (base.name, base.alias))),
    )


def _own_snps(job: ShardJob) -> pl.DataFrame:
    snps = job.snps[job.own].collect()
    return snps.select(
        "SNP",
        "BP",
        "A1",
        "A2",
        "MAF",
        CHR=pl.lit(job.shard.chromosome),
        row=job.origin.rows(snps),
        mean=pl.col("total") / pl.col("called"),
        scale=pl.when("flipped").then(-1).otherwise(1) / pl.col("variance").sqrt(),
    )


def _pairs(job: ShardJob, threads: int) -> PairSet:
    """The pairs that start in a shard, numbered within its run."""
    if not job.manifest.pair_terms:
        return PairSet.concatenate([])
    snps = job.snps.collect()
    settled, _ = settle_terms(job, open_source(job, snps, threads)[0], snps, threads)
    return settled.starting_in(job.own).pairs
