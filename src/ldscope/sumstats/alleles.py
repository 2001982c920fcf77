"""How a GWAS row's alleles relate to a panel SNP's."""

from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.formats.layout import MISSING

_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
_BASES_BY_DIGIT = {"1": "A", "2": "C", "3": "G", "4": "T"}
_BASES_BY_DIGIT |= {f"{digit}.0": base for digit, base in _BASES_BY_DIGIT.items()}  # from pandas
_UNKNOWN = ["0", *(spelling for spelling in MISSING if spelling != "-")]  # - is a deletion


class AlleleFit(IntEnum):
    """What the effect allele is in the panel."""

    A1 = 0
    A2 = 1
    UNKNOWN = 2
    NEITHER = 3


def as_bases(rows: pl.DataFrame) -> pl.DataFrame:
    """`rows`, with the alleles 1 to 4 in `A1` and `A2` as A, C, G and T.

    Alleles 1 and 2 alone stay as they are: PLINK also numbers a SNP's two alleles so.
    """
    names = [name for name in ("A1", "A2") if rows.schema.get(name) == pl.String]
    numbered = [name for name in names if rows[name].head(200).is_in(list(_BASES_BY_DIGIT)).any()]
    if not any(rows[name].is_in(["3", "4", "3.0", "4.0"]).any() for name in numbered):
        return rows
    return rows.with_columns(pl.col(names).replace(_BASES_BY_DIGIT))


def fit_alleles(pairs: pl.DataFrame) -> NDArray[np.int8]:
    """The `AlleleFit` of each row of `effect other A1 A2`.

    The panel's strand is tried first, and for single bases then the opposite one. A missing
    `other`, or one missing panel allele, fits anything.
    """
    effect, other, a1, a2 = (pairs[name] for name in ("effect", "other", "A1", "A2"))
    fits = np.full(pairs.height, AlleleFit.UNKNOWN, np.int8)
    if pairs.height in (effect.null_count(), min(a1.null_count(), a2.null_count())):
        return fits
    same = ((effect == a1) & (other == a2)).fill_null(False).to_numpy()
    swapped = ((effect == a2) & (other == a1)).fill_null(False).to_numpy()
    fits[:] = swapped
    rest = same == swapped
    if rest.any():
        fits[rest] = _fit_loosely(pairs.filter(rest))
    return fits


def is_strand_ambiguous(pairs: pl.DataFrame) -> NDArray[np.bool_]:
    """Which rows are A/T or C/G, in the GWAS or the panel, or could be for all that is known."""
    effect, other, a1, a2 = map(pl.col, ("effect", "other", "A1", "A2"))
    ambiguous = pl.coalesce(_complement(a1) == a2, _complement(effect) == other, False)
    lone = other.is_null() & (a1.is_null() | a2.is_null())
    return _cleaned(pairs).select(ambiguous | lone).to_series().to_numpy()


def may_be_own_complement(snps: pl.DataFrame) -> NDArray[np.bool_]:
    """Which rows of `A1 A2` are A/T or C/G, or lack an allele."""
    listed = pl.concat_str("A1", "A2", separator="/").fill_null("").alias("listed")
    kinds = snps.select("A1", "A2", listed)
    distinct = kinds.unique("listed")
    alike = _cleaned(distinct).select((_complement(pl.col("A1")) == pl.col("A2")).fill_null(True))
    return kinds["listed"].is_in(distinct["listed"].filter(alike["A1"]).implode()).to_numpy()


def is_on_other_strand(pairs: pl.DataFrame) -> NDArray[np.bool_]:
    """For rows that fit: whether they do so only as complements."""
    effect = pl.col("effect")
    flipped = (effect != pl.col("A1")) & (effect != pl.col("A2"))
    return _cleaned(pairs).select(flipped.fill_null(False)).to_series().to_numpy()


def _cleaned(pairs: pl.DataFrame) -> pl.DataFrame:
    upper = pairs.select(pl.all().str.to_uppercase())
    return upper.select(pl.when(~pl.col(name).is_in(_UNKNOWN)).then(name) for name in upper.columns)


def _complement(allele: pl.Expr) -> pl.Expr:
    return allele.replace_strict(_COMPLEMENT, default="", return_dtype=pl.String)


def _fit_loosely(pairs: pl.DataFrame) -> NDArray[np.int8]:
    effect, other, a1, a2 = map(pl.col, ("effect", "other", "A1", "A2"))
    opposite = _complement(effect), pl.when(other.is_not_null()).then(_complement(other))
    cases = [(effect.is_null() | (a1.is_null() & a2.is_null()), AlleleFit.UNKNOWN)]
    for first, second in ((effect, other), opposite):
        for one, two, fit in ((a1, a2, AlleleFit.A1), (a2, a1, AlleleFit.A2)):
            agree = (first == one), (second == two)
            cases.append((pl.all_horizontal(agree).fill_null(pl.any_horizontal(agree)), fit))
    fit_of_row = pl.coalesce(
        *(pl.when(case).then(int(fit)) for case, fit in cases), AlleleFit.NEITHER
    )
    return _cleaned(pairs).select(fit_of_row.cast(pl.Int8)).to_series().to_numpy()
