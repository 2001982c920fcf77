"""Whether the signed column of a GWAS holds effects, in whatever units the trait has."""

import logging

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.sumstats.plausibility import ZSample
from ldscope.thresholds import FEWEST_ROWS, MOST_LOST

logger = logging.getLogger(__name__)

_MEDIAN_TOLERANCE = 0.1  # ldsc's, which suits a z-score
_FEWEST_ROWS = 20
# How far the share of effects on one side of the null may exceed that on the other.
_BALANCED = 0.08  # as for z-scores whose median is at ldsc's tolerance
_LOPSIDED = 0.5
_LEAST_RANK_CORRELATION = 0.2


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
