"""Whether a trait's z-scores can be those of one whole GWAS.

Under any genetic architecture, z is a mixture of centred normals with variances of about 1 or
more. So its density is highest at 0, has no spike there, and falls smoothly into both tails. A file
that breaks this was filtered, rounded or merged, and would give a wrong h2 that looks right.

`ZSample` judges a file as it is read, in any order of rows. `check_along_genome` needs genome
order, to tell many loci from one large one. Signs are judged apart, as only some fits use them.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import thresholds as limits
from ldscope.arrays import Floats
from ldscope.errors import InputError, remedy

_SAMPLE_ROWS, _STRETCHES = 40_000, 100
_Z_OF_5_PERCENT = 1.95
_UNDERFLOW_CHI2 = 1_500  # P is below the smallest float
_CENTRAL_BINS = (0, limits.CENTRAL_Z, 2 * limits.CENTRAL_Z)
_WHOLE_FILE = "Give the study's full summary statistics."


@dataclass(frozen=True)
class SignDoubt:
    """Why a trait's signs cannot be used, though its z² can."""

    cause: str
    remedy: str

    def error(self, source: object) -> InputError:
        return InputError(f"{source} {self.cause}. {self.remedy}")


class ZSample:
    """A random sample of a file's rows, chosen by ID so that rows for one variant stay together."""

    def __init__(self, source: object) -> None:
        self._source = source
        self._parts: list[pl.DataFrame] = []
        self._limit = 2**64 - 1
        self._count, self._squares, self._largest = 0, 0.0, 0.0

    def add(self, rows: pl.DataFrame) -> None:
        """Take usable rows with `SNP` and `Z`, and any of `A1 A2 FREQ`, or `BP` for a null ID."""
        if rows.is_empty():
            return
        z, keys = rows["Z"].to_numpy(), rows["SNP"].hash()
        with np.errstate(over="ignore"):
            self._count, self._squares = self._count + len(z), self._squares + float(z @ z)
        self._largest = max(self._largest, float(z.max()), -float(z.min()))
        if rows["SNP"].has_nulls():
            keys = keys.zip_with(rows["SNP"].is_not_null(), rows.select("CHR", "BP").hash_rows())
        self._limit = min(self._limit, 2**64 // self._count * _SAMPLE_ROWS)
        chosen = np.flatnonzero(keys.to_numpy() <= self._limit)
        kept = (rows[name].gather(chosen) for name in ("Z", "A1", "A2", "FREQ") if name in rows)
        place = pl.Series("place", chosen + self._count - len(z))
        self._parts.append(pl.DataFrame([keys.gather(chosen).alias("key"), place, *kept]))

    @property
    def rows(self) -> pl.DataFrame:
        self._parts = [pl.concat(self._parts).filter(pl.col("key") <= self._limit)]
        return self._parts[0]

    def check(self, n_zero_p: int = 0, bare_z: bool = False, for_panel: bool = False) -> None:
        """Refuse what cannot be one whole GWAS. `n_zero_p` rows were left out for a P of 0.

        A `bare_z`, with no other statistic and no negative value, may be the root of an expected
        chi-square, as in a study of bias. That starts near 1, below any usual filter on P.
        Zeros in rows that are `for_panel` are judged after matching, as rare variants have most.
        """
        if self._count < limits.FEWEST_ROWS:
            return
        self._check_top_hits(n_zero_p)
        self._check_one_result()
        size = np.sort(np.abs(self.rows["Z"].to_numpy()))
        if not (bare_z and 0 < self.rows["Z"].to_numpy().min() < _Z_OF_5_PERCENT):
            self._check_gap_at_zero(size)
            self._check_dip_at_zero(size)
        if not for_panel:
            _check_spike_at_zero(size, self._source)

    def _check_top_hits(self, count: int) -> None:
        """Each lost row had at least the largest chi-square that the file can show."""
        signal = max(self._squares - self._count, 0.02 * self._count)
        if count * min(self._largest, _UNDERFLOW_CHI2**0.5) ** 2 > limits.MOST_LOST * signal:
            raise InputError(
                f"{self._source} has {count:,} rows whose P is rounded to 0 or given as a bound, "
                "and no other route to their Z. They are the strongest signals, and h2 is too low "
                "without them. Give the file with Z, with effects and their SEs, or with P in full."
            )

    def _check_one_result(self) -> None:
        """Where alleles are not named, adjacent rows with one ID may be a multi-allelic site."""
        rows = self.rows
        repeats = rows.filter(pl.col("key").is_duplicated())
        if repeats.height < limits.FEWEST_CONFLICTS:
            return
        alleles = [pl.col(name).str.to_uppercase().hash() for name in ("A1", "A2") if name in rows]
        size, variant = pl.col("Z").abs(), pl.sum_horizontal(pl.col("key"), *alleles)
        has_alleles = pl.col("A2").count() > 0 if "A2" in rows else pl.lit(False)
        is_apart = pl.max("place") - pl.min("place") >= pl.len()
        groups = repeats.group_by(variant).agg(
            differ=size.max() - size.min() > 0.01, one_variant=has_alleles | is_apart
        )
        conflicts, n_ids = groups.filter("differ")["one_variant"], rows["key"].n_unique()
        share = len(conflicts) / n_ids
        count = len(conflicts) if share > limits.MOST_MULTIALLELIC else conflicts.sum()
        if count >= limits.FEWEST_CONFLICTS and count > limits.MOST_CONFLICTS * n_ids:
            raise InputError(
                f"{self._source} has duplicate rows that contradict each other for {share:.0%} of "
                "its variants, so it holds several results, such as two phenotypes, tests or "
                "groups. Give one file for each."
            )

    def _check_gap_at_zero(self, size: Floats) -> None:
        """A filter leaves a sharp edge, where the density is highest. A few rows may escape it."""
        least, low, middle, high = np.quantile(size, [0.005, 0.105, 0.4, 0.8])
        is_edge = 4 * (low - least) < high - middle
        above = size[(size >= least) & (size <= 2 * least)]
        crowded = (
            len(above) >= max(limits.FEWEST_ROWS / 2, 0.03 * len(size)) and len(set(above)) >= 5
        )
        if least > limits.LEAST_GAP and is_edge and crowded:
            raise InputError(
                f"{self._source} has next to no SNP with |Z| below {least:.2g}, so it was filtered "
                f"on P, and h2 from it would be wrong. {_WHOLE_FILE}"
            )

    def _check_dip_at_zero(self, size: Floats) -> None:
        """A filter on the effect leaves no edge, as each SNP has its own SE."""
        centre, beside = np.histogram(size, _CENTRAL_BINS)[0]
        if (
            len(size) >= limits.MANY_ROWS
            and 2 * centre + limits.FEWEST_ROWS < beside
            and len(set(size)) > 20
        ):
            raise InputError(
                f"{self._source} has far too few SNPs with a Z near 0, so it was filtered on the "
                f"effect's size or on P, and h2 from it would be wrong. {_WHOLE_FILE}"
            )

    @property
    def one_signed(self) -> bool:
        """Whether all effects have one sign, so that the choice of A1 carries the direction."""
        z = self.rows["Z"].to_numpy() if self._parts else np.empty(0)
        varies = len(z) >= limits.FEWEST_ROWS and z.min() < z.max()
        return bool(varies and min(np.mean(z < 0), np.mean(z > 0)) < 0.01)

    def sign_doubt(self, signless_squares: float = 0) -> SignDoubt | None:
        """`signless_squares` sums z² over the rows whose effect does not tell their sign."""
        if signless_squares > limits.MOST_LOST * max(self._squares, self._count):
            return SignDoubt(
                "has many effects that are rounded to no effect, such as an OR of 1.00, and so "
                "give Z no sign",
                "Give the effects with more digits, or a column of signed Z.",
            )
        if not self.one_signed:
            return None
        rows, choices = self.rows, []
        if "A1" in rows and "A2" in rows:
            a1, a2 = (pl.col(name).str.to_uppercase() for name in ("A1", "A2"))
            pairs = rows.select(
                pair=pl.concat_str(pl.min_horizontal(a1, a2), pl.max_horizontal(a1, a2)),
                first=a1 < a2,
            )
            usual = pl.col("first") == (pl.col("first").mean().over("pair") > 0.5)
            common = pairs.drop_nulls().filter(pl.len().over("pair") >= 20)
            choices.append(common.select(usual).to_series().to_numpy())
        if "FREQ" in rows:
            choices.append((rows["FREQ"].drop_nulls() < 0.5).to_numpy())
        return unsigned_effects(choices)


def unsigned_effects(choices: Iterable[NDArray[np.bool_]]) -> SignDoubt | None:
    """Judge a trait whose effects all have one sign: A1 must then be the raising allele.

    Each of `choices` says, by SNP, whether A1 is the allele that some other rule would pick, such
    as the minor one. The raising allele follows no such rule.
    """
    for picked in choices:
        share = max(picked.mean(), 1 - picked.mean()) if len(picked) >= limits.FEWEST_ROWS else 0
        if share > max(limits.MOST_LOPSIDED, 0.5 + 2.5 / np.sqrt(len(picked) or 1)):
            return SignDoubt(
                "has effects of one sign only, which is right only if A1 was chosen as the raising "
                f"allele. But A1 follows another rule at {share:.0%} of SNPs, so signs were lost",
                remedy(
                    "Name a signed column with --column BETA=NAME, or get the file with its signs.",
                    "Munge the file with a signed column as --signed-sumstats.",
                ),
            )
    return None


def mirrored_frequencies(
    ours: NDArray, theirs: NDArray, may_be_maf: bool, whose: str
) -> SignDoubt | None:
    """Judge the effect allele's frequencies, as a trait gives them, against another source's.

    If they are the other allele's, the effects may be too. But that column alone may be wrong, so
    no effect is turned. Another ancestry also changes the common allele at some SNPs, but not to
    the mirror of its frequency. A column of MAFs mirrors wherever A1 is the major allele.
    """
    clear = np.minimum(np.abs(ours - 0.5), np.abs(theirs - 0.5)) > limits.MIRRORED_FREQUENCY
    ours, theirs = ours[clear], theirs[clear]
    if len(ours) < limits.FEWEST_COMPARED:
        return None
    opposite = np.mean((ours > 0.5) != (theirs > 0.5))
    mirrored = np.mean(np.abs(1 - ours - theirs) < limits.MIRRORED_FREQUENCY)
    in_part = opposite > 0.5 or mirrored > max(0.1, 0.8 * opposite)
    if opposite < 0.9 and (may_be_maf or not in_part):
        return None
    return SignDoubt(
        f"has allele frequencies that mirror {whose} at {opposite:.0%} of SNPs, so they are not "
        "those of the effect allele, and the effects may not be either",
        remedy(
            "If the effects are for the other allele, as in MungeSumstats' output, name it, as in "
            "--column A1=A2. If only the frequencies are, give --column MAF=NAME. `ldscope munge` "
            "applies either to one file alone.",
            "Munge the file with the right --a1 and --a2.",
        ),
    )


def _check_spike_at_zero(size: Floats, source: object) -> None:
    zeros, centre, both = (np.count_nonzero(size <= edge * (1 + 1e-9)) for edge in _CENTRAL_BINS)
    excess = centre - limits.MOST_PEAKED * (both - centre)
    if min(zeros, excess) > 0.01 * len(size) + 3 * np.sqrt(both) and zeros < len(size):
        raise InputError(
            f"{source} has a Z of exactly 0 on {zeros / len(size):.0%} of its rows. They are "
            "failed tests or effects rounded to 0, and would bias h2. Remove the rows of failed "
            "tests, or give the statistics with more digits."
        )


def check_along_genome(z: Floats, source: object) -> None:
    """Refuse z-scores, in genome order, with a spike at 0 or an edge that many loci share."""
    size = np.abs(z)
    sample = size[:: len(size) // _SAMPLE_ROWS + 1]
    if len(size) >= limits.FEWEST_ROWS:
        _check_spike_at_zero(sample, source)
    centre, beside = np.histogram(sample, _CENTRAL_BINS)[0]
    if len(size) < 10 * _STRETCHES or 2 * centre <= beside:  # `ZSample` has judged the centre
        return
    top = size.max()
    if 0.5 < top < limits.USUAL_CUTOFF**0.5 and _ends_abruptly(size, top):
        raise InputError(
            f"{source} has many loci just below |Z| = {top:.3g} and none above, so its strongest "
            f"signals were removed or capped, and h2 from it would be too low. {_WHOLE_FILE}"
        )
    edges = np.arange(0.5, 7, limits.EDGE_Z / 5)
    stretches = np.array_split(size, _STRETCHES)
    counts = np.array([np.histogram(part, edges)[0].cumsum() for part in stretches])
    bins = counts[:, 5:] - counts[:, :-5]
    by_quarter = _jumps(bins.reshape(4, _STRETCHES // 4, -1).sum(axis=1)).min(axis=0)
    jumps = np.maximum(by_quarter, _jumps(np.count_nonzero(bins, axis=0)))  # in SNPs or in loci
    cut = edges[6 + jumps.argmax()]
    if jumps.max() <= 0 or len(np.unique(size[np.abs(size - cut) < limits.EDGE_Z])) < 5:
        return
    if _loci((size >= cut) & (size < cut + limits.EDGE_Z)) >= limits.MANY_LOCI:
        raise InputError(
            f"{source} has far fewer SNPs just below |Z| = {cut:.2g} than just above, so it was "
            f"thinned by P, and h2 from it would be wrong. {_WHOLE_FILE}"
        )


def _jumps(counts: NDArray[np.intp]) -> Floats:
    """How far each count of a bin of |z| exceeds what the bin below and chance allow."""
    below, above = counts[..., :-5], counts[..., 5:]
    return above - 1.5 * below - 3 * np.sqrt(above + below + 1)


def _ends_abruptly(size: Floats, top: float) -> bool:
    """Whether too many loci lie just below the largest |z|.

    In a tail that falls by a factor r in each step, the chance of k values within a step of the
    largest is (1 - 1 / r)^k. The rate r is taken from the steps below, and raised by a margin,
    since a normal tail grows steeper.
    """
    steps = (top - size[size > top - 5 * limits.EDGE_Z]) / limits.EDGE_Z
    near, far = np.histogram(steps, [1, 3, 5])[0]
    rate = 1.3 * max(1, np.sqrt((far + 1) / (near + 1)))
    return bool((1 - 1 / rate) ** _loci(size > top - limits.EDGE_Z) < 1e-7)


def _loci(hits: NDArray[np.bool_]) -> int:
    """In how many of the genome's equal stretches there is a hit."""
    return len(np.unique(np.flatnonzero(hits) * _STRETCHES // len(hits)))
