"""The first pass over a panel: check it, measure its SNPs, and choose those to use.

The SNP table goes to scratch files a batch at a time, so memory does not grow with its length.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import progress
from ldscope.errors import InputError
from ldscope.ld.moments import SnpMoments
from ldscope.model.chromosome import Chromosome, Genome
from ldscope.scoring.derived import DerivedAlleles
from ldscope.scoring.inputs import PanelInput
from ldscope.scoring.selection import VariantSelection

SNP_COLUMNS = ("SNP", "BP", "CM", "A1", "A2", "FREQ", "MAF")
Measure = Callable[[PanelInput, pl.DataFrame, NDArray, int], SnpMoments]  # in place of `moments`
_SORT_REMEDY = "Sort it with `plink --make-bed`, `plink2 --sort-vars` or `bcftools sort`."


@dataclass(frozen=True)
class Origin:
    """Where a chromosome starts in its input."""

    input: PanelInput
    first_row: int

    def rows(self, snps: pl.DataFrame) -> NDArray[np.int64]:
        return self.first_row + snps["listed_row"].to_numpy().astype(np.int64)


@dataclass(frozen=True)
class Panel:
    """A checked reference panel. A1 and FREQ are the derived allele's; moments are as listed."""

    genome: Genome
    origins: tuple[Origin, ...]  # one a chromosome
    digests: dict[Path, str]
    removed: dict[str, int]

    @property
    def n_samples(self) -> int:
        return self.origins[0].input.n_samples


def read_panel(
    inputs: Sequence[PanelInput],
    selection: VariantSelection,
    derived: DerivedAlleles,
    scratch: Path,
    threads: int,
    measure: Measure | None = None,
) -> Panel:
    """Read a reference panel once: check it, measure its SNPs and choose those to use."""
    spools: list[_Spool] = []
    digests: dict[Path, str] = {}
    removed: Counter[str] = Counter()
    for source in progress.track(inputs, "Checking the panel", "files"):
        for name, row, listed in chromosome_runs(source):
            if not spools or spools[-1].name != name or spools[-1].origin.input is not source:
                if name != "0" and any(spool.name == name for spool in spools):
                    raise InputError(
                        f"The panel is not sorted: chromosome {name} starts again at variant "
                        f"{row + 1:,} of {source.path}. {_SORT_REMEDY}"
                    )
                spools.append(_Spool(name, Origin(source, row), scratch / f"{len(spools)}"))
            spool = spools[-1]
            snps = selection.by_listing(
                listed.with_row_index("listed_row", spool.n_listed), removed
            )
            moments_of = partial(measure, source) if measure else source.moments
            moments = moments_of(snps, spool.origin.rows(snps), threads)
            keep = selection.by_moments(moments, source.has_frequencies, removed)
            snps = snps.hstack(moments.to_frame()).filter(keep)
            spool.add(listed, _describe(name, snps, source.n_samples, selection, derived))
        digests |= source.digests()

    if spools:
        selection.check_extract([spool.chromosome() for spool in spools])
    in_use = [spool for spool in spools if spool.n_snps]
    if not in_use:
        losses = "".join(f"; {count:,} are {reason}" for reason, count in (+removed).items())
        raise InputError(f"{inputs[0].path} has no SNPs to score{losses}. Check the panel.")
    starts = np.cumsum([0, *(spool.n_listed for spool in spools)]).tolist()
    first_rows = {spool.name: start for spool, start in zip(spools, starts, strict=False)}
    chromosomes = tuple(selection.with_map_doubt(spool.chromosome()) for spool in in_use)
    genome = Genome(chromosomes, first_rows, starts[-1])
    return Panel(genome, tuple(spool.origin for spool in in_use), digests, dict(+removed))


def chromosome_runs(source: PanelInput) -> Iterator[tuple[str, int, pl.DataFrame]]:
    """Batches of one chromosome's variants, each with its name and its first row in the input."""
    row = 0
    for batch in source.variants():
        for length, name in batch["CHR"].rle().struct.unnest().iter_rows():
            yield name, row, batch.head(length)
            batch, row = batch.slice(length), row + length


def _describe(
    chromosome: str,
    snps: pl.DataFrame,
    n_samples: int,
    selection: VariantSelection,
    derived: DerivedAlleles,
) -> pl.DataFrame:
    """Add frequencies and map positions, and turn the SNPs to their derived alleles."""
    moments = SnpMoments.from_frame(n_samples, snps)
    flipped = np.zeros(0, np.bool_)
    if len(snps):
        flipped = derived.flipped(chromosome, snps, moments.frequency)
        snps = selection.on_map(chromosome, snps)
    snps = snps.drop("CHR", "AA", strict=False).with_columns(
        FREQ=np.where(flipped, 1 - moments.frequency, moments.frequency),
        MAF=moments.maf,
        flipped=flipped,
    )
    return turn_flipped(snps)


def turn_flipped(snps: pl.DataFrame) -> pl.DataFrame:
    """Swap A1 and A2 where `flipped`: from the input's alleles to the derived ones, or back."""
    return snps.with_columns(
        A1=snps["A2"].zip_with(snps["flipped"], snps["A1"]),
        A2=snps["A1"].zip_with(snps["flipped"], snps["A2"]),
    )


@dataclass
class _Spool:
    """A chromosome on its way to scratch files."""

    name: str
    origin: Origin
    stem: Path
    n_listed: int = 0
    n_snps: int = 0
    files: dict[str, list[Path]] = field(default_factory=lambda: {"snps": [], "listed": []})
    last: pl.DataFrame | None = None  # the SNP with the highest position so far

    def add(self, listed: pl.DataFrame, snps: pl.DataFrame) -> None:
        self._require_sorted(snps.select("SNP", "BP"))
        for kind, table in (("snps", snps), ("listed", listed.select("SNP", "BP"))):
            self.files[kind].append(Path(f"{self.stem}-{kind}-{self.n_listed}"))
            table.write_ipc(self.files[kind][-1])
        self.n_listed, self.n_snps = self.n_listed + len(listed), self.n_snps + len(snps)

    def chromosome(self) -> Chromosome:
        snps, listed = (pl.scan_ipc(files, glob=False) for files in self.files.values())
        return Chromosome(self.name, snps, listed, self.n_snps, self.n_listed)

    def _require_sorted(self, snps: pl.DataFrame) -> None:
        snps = snps if self.last is None else self.last.vstack(snps)
        if (falls := np.flatnonzero(np.diff(snps["BP"].to_numpy()) < 0)).size:
            (one, one_bp), (other, other_bp) = snps.slice(falls[0], 2).rows()
            raise InputError(
                f"Positions in {self.origin.input.path} are not sorted: on chromosome {self.name}, "
                f"{other} at {other_bp:,} follows {one} at {one_bp:,}. {_SORT_REMEDY}"
            )
        self.last = pl.DataFrame(snps.tail(1).to_dict(as_series=False), snps.schema)
