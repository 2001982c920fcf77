"""The rows of a GWAS as `munge_sumstats.py` reads them: |Z| from P, and its sign."""

import logging
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.text import Column, TextTable, convert
from ldscope.sumstats.alleles import as_bases
from ldscope.sumstats.ldsc.columns import SIGNED, Naming, Producer
from ldscope.sumstats.plausibility import ZSample
from ldscope.sumstats.reader import Selection, passed
from ldscope.sumstats.routes import ln_of_p, without_bounds, z_of_ln_p
from ldscope.sumstats.sizes import COUNT_FIELDS
from ldscope.sumstats.zscores import ZReader
from ldscope.thresholds import FEWEST_ROWS, MOST_LOST

logger = logging.getLogger(__name__)

USABLE = "usable"
_TEXT = ("SNP", "A1", "A2", "P")  # P may be too small for a float
_MEDIAN_TOLERANCE = 0.1  # ldsc's, which suits a z-score
_FEWEST_ROWS = 20
# How far the share of effects on one side of the null may exceed that on the other.
_BALANCED = 0.08  # as for z-scores whose median is at ldsc's tolerance
_LOPSIDED = 0.5
_LEAST_RANK_CORRELATION = 0.2


class MungeRows:
    """Yields batches of the `fields`, and `USABLE` for the additive tests that did not fail.

    P is null where it is missing, NaN where it is out of bounds, and infinite where it is 0 and
    nothing else gives Z.
    """

    def __init__(
        self, table: TextTable, fields: dict[str, int], naming: Naming, producer: Producer
    ) -> None:
        self._table, self._fields, self._naming, self._producer = table, fields, naming, producer
        self._sizes = producer.effective_sizes(fields["N"]) if "N" in fields else None
        names = ("SE", "TEST", "PHENOTYPE", "FLAG", *(COUNT_FIELDS if self._sizes else ()))
        self._more = {
            name: index
            for name in names
            if (index := producer.find(name)) is not None and index not in fields.values()
        }

    def __iter__(self) -> Iterator[pl.DataFrame]:
        selection = Selection(self._table.path)
        for batch in self._table.batches(self._columns()):
            sizes = self._absolute_z(batch)
            masks = [*selection.masks(batch).values(), ~self._failed(batch, sizes)]
            if "FLAG" in batch:
                masks.append(passed(batch["FLAG"], self._table.names[self._more["FLAG"]]))
            made = [sizes, pl.Series(USABLE, np.logical_and.reduce(masks))]
            if self._sizes:
                made.append(pl.Series("N", self._sizes.of(self._counts(batch)), nan_to_null=True))
            yield as_bases(batch.with_columns(made).drop(list(self._more)))
        selection.finish()
        if self._sizes:
            logger.warning("%s", " ".join(map(str, self._sizes.notices())))

    def _columns(self) -> dict[str, Column]:
        fields = self._fields
        columns = {n: Column(i, pl.String if n in _TEXT else pl.Float64) for n, i in fields.items()}
        if "N" in fields:  # whole numbers are written back as they came
            whole = "".join(self._table.layout.first_row[fields["N"] :][:1]).isdigit()
            columns["N"] = Column(fields["N"], pl.Float64, likely=pl.Int64 if whole else None)
        return columns | {name: Column(index) for name, index in self._more.items()}

    def _numbers(self, cells: pl.Series) -> pl.Series:
        """Null for whatever is not a number."""
        if cells.dtype != pl.String:
            return cells.cast(pl.Float64)
        return convert(cells, pl.Float64, self._table.layout.decimal_mark)[0]

    def _counts(self, batch: pl.DataFrame) -> pl.DataFrame:
        assert self._sizes
        counts = (self._numbers(batch[name]) for name in COUNT_FIELDS if name in batch)
        return pl.DataFrame([self._numbers(batch["N"]).alias(self._sizes.source[0]), *counts])

    def _failed(self, batch: pl.DataFrame, sizes: pl.Series) -> np.ndarray:
        """A failed test may be written as no effect, with a P of 1 and no usable SE."""
        zeros = sizes.to_numpy() == 0
        if "SE" not in batch or not zeros.any():
            return np.zeros(len(batch), bool)
        se = self._numbers(batch["SE"]).to_numpy()
        return zeros & ~((se > 0) & (se < np.inf)) & np.isfinite(se).any()

    @np.errstate(all="ignore")
    def _absolute_z(self, batch: pl.DataFrame) -> pl.Series:
        cells = without_bounds(batch["P"])
        numbers, bad = convert(cells, pl.Float64, self._table.layout.decimal_mark)
        if bad is not None:
            problem = f"has {cells[bad]!r} for P, where a number is expected. Correct it."
            raise self._table.error(problem)
        p = numbers.to_numpy()
        z = z_of_ln_p(ln_of_p(p, cells))
        if (zeros := (p == 0) & ~np.isfinite(z)).any():
            z[zeros] = np.nan_to_num(
                np.abs(self._z_without_p(batch)[zeros]), nan=np.inf, posinf=np.inf
            )
        return pl.Series("P", z).set(numbers.is_null(), None)

    def _z_without_p(self, batch: pl.DataFrame) -> np.ndarray:
        """The file's Z, or its effect over its SE, if that agrees with P on the other rows."""
        if name := next((name for name in SIGNED if name in batch), None):
            index, kind = self._fields[name], "BETA"
            if self._naming.null_of(name) == 1:
                kind = "OR"
            elif self._producer.holds(index, "Z"):
                kind = "Z"
            statistics = batch.select(pl.col(name).alias(kind), pl.col("^(P|SE)$"))
            written = {field: field for field in statistics.columns}
            with suppress(InputError):  # they disagree
                return ZReader(written, self._table.path, self._numbers).read(statistics).z
        return np.full(len(batch), np.nan)


def checked_median(
    values: NDArray[np.float64], null: float, sizes: NDArray[np.float64], column: str, source: str
) -> float:
    """The median of a column that should be centred on `null`. `sizes` is each row's |Z|."""
    median, effects = float(np.median(values)), values - null
    sound = abs(median - null) <= _MEDIAN_TOLERANCE
    if (count := np.count_nonzero(effects)) >= _FEWEST_ROWS:
        imbalance = abs(np.sign(effects).sum()) / count - 3 / np.sqrt(count)
        if not sound:  # large units move the median, and leave the signs balanced
            sound = imbalance <= _BALANCED
        elif imbalance > _LOPSIDED:  # small units hide a wrong column, unless A1 always raises
            sound = _rise_together(np.abs(effects), sizes)
    if not sound:
        raise InputError(
            f"{source} may have a mislabelled column: the median of {column} is {median:.3g}, "
            f"and {np.mean(effects > 0):.0%} of its values are above {null:g}, where half should "
            "be. Name the effect and its value under no effect with --signed-sumstats, as in "
            "BETA,0 or OR,1. If A1 always raises the trait, give --a1-inc."
        )
    return median


def _rise_together(one: NDArray[np.float64], two: NDArray[np.float64]) -> bool:
    ranks = [np.searchsorted(np.sort(x), x).astype(float) for x in (one, two)]
    spread = ranks[0].std() * ranks[1].std()
    return bool(np.cov(np.array(ranks))[0, 1] > _LEAST_RANK_CORRELATION * spread)


def signs_of(
    effects: NDArray[np.float64], sizes: NDArray[np.float64], column: str, source: str, needed: bool
) -> NDArray[np.int64]:
    """1 or -1. As in ldsc, an effect of 0 counts as positive, where that does no harm."""
    signless = sizes[effects == 0]
    if len(sizes) < FEWEST_ROWS or signless @ signless <= MOST_LOST * (sizes @ sizes):
        return np.where(effects < 0, -1, 1)
    if np.signbit(effects[effects == 0]).any():  # -0.00 tells the sign
        return np.where(np.signbit(effects), -1, 1)
    if needed:
        raise InputError(
            f"{source} has {len(signless):,} values of {column} that are rounded to no effect, "
            "such as an OR of 1.00, and so give Z no sign. Name a column with more digits with "
            "--signed-sumstats. For --h2 alone, which needs no signs, give --no-alleles."
        )
    return np.ones(len(sizes), np.int64)  # no signs at all, which --rg can tell


def warn_of_one_sign(rows: pl.DataFrame, source: str) -> None:
    """Such z-scores serve --h2, and --rg stops if the alleles show that the signs were lost."""
    sample = ZSample(source)
    sample.add(rows)
    if sample.one_signed:
        logger.warning(
            "All the effects of %s have one sign. That serves --h2, but is right for --rg only "
            "if A1 was chosen as the raising allele.",
            source,
        )


def refuse_both_signs(values: NDArray[np.float64], null: float, column: str, source: str) -> None:
    """Under --a1-inc every Z is positive, which a signed column must not contradict."""
    if (below := np.count_nonzero(values < null)) and (values > null).any():
        raise InputError(
            f"--a1-inc says that A1 always raises the trait, but {column} of {source} is below "
            f"{null:g} at {below:,} SNPs, whose signs would be lost. Leave out --a1-inc, or give "
            f"--ignore {column} if that column is not the effect of A1."
        )
