"""Seeded cohorts and their stores, kept in `validation/work/`, and replicates fitted on them."""

import fcntl
import hashlib
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import ldscope
from ldscope.simulate.panel import Population, simulate_panel
from validation.tier import seed_of

WORK = Path(__file__).parent / "work"
THREADS = 1
PORTION = 100  # replicates that one pass over the genotypes serves
_SCORING_CODE = ("api/score.py", "simd.py", "formats", "ld", "model", "scoring", "store")
_BED_HEADER = 3

Tables = dict[str, pl.DataFrame]
Route = Callable[[Mapping[str, Any]], Any]  # from summary statistics to a result with `.tables`


@dataclass(frozen=True)
class Cohort:
    """A GWAS sample and disjoint external panels, from one coalescent population.

    A `panel` argument is the size of an external panel, or None for the GWAS's own people.
    """

    name: str  # fixes the seed
    people: int
    snps: int
    population: Population
    panels: tuple[int, ...] = ()
    min_maf: float = 0.01  # over the GWAS and the panels together
    stretch_bp: int = 5_000_000  # the chromosome joins independent stretches of this length

    def bed(self, panel: int | None = None) -> Path:
        """Genotypes, with the derived allele as `alt`."""
        folder = cached(self.name, (self, _simulator_digest(self.population)), self._draw)
        return folder / f"{panel or 'gwas'}.bed"

    def store(self, panel: int | None = None, **options: Any) -> Path:
        """Scores, given `ldscope.score`'s options. Give files as `Path`s: their bytes are keyed."""
        return scored(self.name, self.bed(panel), {"derived": "alt"} | options)

    def _draw(self, folder: Path) -> None:
        sizes = {"gwas": self.people} | {str(size): size for size in self.panels}
        if any(size % 4 for size in sizes.values()):
            raise ValueError("Samples are dealt in fours, the people of one byte of a .bed.")
        everyone, seed = folder / "everyone.bed", seed_of(self.name)
        simulate_panel(
            everyone,
            n_samples=sum(sizes.values()),
            n_snps=self.snps,
            seed=seed,
            min_maf=self.min_maf,
            population=self.population,
            stretch_bp=self.stretch_bp,
        )
        _deal(everyone, sizes, np.random.default_rng(seed))
        for path in folder.glob("everyone.*"):
            path.unlink()


def scored(name: str, bed: Path, options: Mapping[str, Any]) -> Path:
    """A panel's store, which is made again whenever the code that scores it changes."""
    key = (str(bed.resolve()), sorted((k, _content(v)) for k, v in options.items()))

    def score(folder: Path) -> None:
        ldscope.score(bed, folder / "scores", threads=THREADS, **options)

    return cached(f"{name}-scores", (*key, _scoring_digest()), score) / "scores"


def _deal(bed: Path, sizes: Mapping[str, int], rng: np.random.Generator) -> None:
    """Share a file's people out at random, so that each sample draws on every deme."""
    raw, people = np.fromfile(bed, np.uint8), bed.with_suffix(".fam").read_text().splitlines(True)
    calls = raw[_BED_HEADER:].reshape(-1, len(people) // 4)
    hands = np.split(rng.permutation(calls.shape[1]), np.cumsum(list(sizes.values()))[:-1] // 4)
    for name, hand in zip(sizes, map(np.sort, hands), strict=True):
        part = bed.with_stem(name)
        part.write_bytes(raw[:_BED_HEADER].tobytes() + calls[:, hand].tobytes())
        part.with_suffix(".fam").write_text("".join("".join(people[4 * i :][:4]) for i in hand))
        shutil.copy(bed.with_suffix(".bim"), part.with_suffix(".bim"))


def cached(name: str, key: object, make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills, once for each `repr(key)`. A second process waits for it."""
    folder = WORK / f"{name}-{_digest(repr(key).encode())}"
    WORK.mkdir(exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = Path(f"{folder}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(folder)
    return folder


def text_file(name: str, text: str) -> Path:
    """A design, model or annotation file with this text. Its path changes with the text."""

    def write(folder: Path) -> None:
        (folder / name).write_text(text)

    return cached("text", (name, text), write) / name


@dataclass(frozen=True)
class Replicates:
    """Tables over all replicates. Truth and fits list the traits in the same order."""

    truth: Tables  # "summary", "snp_terms", "pair_terms" and "rg"
    fits: dict[str, Tables]  # by route, then as in a result's `tables`


def replicate(
    cohort: Cohort,
    design: str | Path,
    routes: Mapping[str, Route],
    *,
    replicates: int,
    seed: int,
    portion: int = PORTION,
) -> Replicates:
    """Simulate a preset or a design file in portions, and fit the same traits by every route.

    A route is such as `partial(ldscope.h2, scores=cohort.store(), threads=THREADS)`. One that
    returns None sits that portion out. Each portion finds any principal components anew.
    """
    truth: list[Tables] = []
    fits: dict[str, list[Tables]] = defaultdict(list)
    for done in range(0, replicates, portion):
        run = ldscope.simulate(
            cohort.bed(),
            design=design,
            replicates=min(portion, replicates - done),
            first=done + 1,
            seed=seed,
            derived="alt",
            threads=THREADS,
        )
        tables = ("summary", "snp_terms", "pair_terms", "rg")
        truth.append({table: getattr(run.truth, table) for table in tables})
        for name, route in routes.items():
            if (result := route(run.sumstats)) is None:
                continue
            if failures := getattr(result, "failures", None):
                raise RuntimeError(f"{name} could not fit every replicate: {failures}")
            fits[name].append(result.tables)
    return Replicates(_stacked(truth), {name: _stacked(parts) for name, parts in fits.items()})


def _stacked(parts: list[Tables]) -> Tables:
    return {name: pl.concat([p[name] for p in parts], how="diagonal_relaxed") for name in parts[0]}


def _digest(*contents: bytes) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:12]


def _content(option: object) -> object:
    if isinstance(option, list | tuple):
        return [_content(item) for item in option]
    return (option.name, _digest(option.read_bytes())) if isinstance(option, Path) else option


@cache
def _scoring_digest() -> str:
    roots = [Path(ldscope.__file__).parent / name for name in _SCORING_CODE]
    files = [file for root in roots for file in sorted(root.rglob("*.py")) or [root]]
    return _digest(*(file.read_bytes() for file in files))


@cache
def _simulator_digest(population: Population) -> str:
    """Of a tiny panel, which changes when msprime or the panel simulator draws differently."""
    with tempfile.TemporaryDirectory() as folder:
        bed = Path(folder) / "tiny.bed"
        simulate_panel(
            bed, n_samples=20, n_snps=50, seed=1, population=population, stretch_bp=50_000
        )
        return _digest(bed.read_bytes(), bed.with_suffix(".bim").read_bytes())
