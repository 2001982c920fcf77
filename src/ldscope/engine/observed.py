"""A trait's statistics, laid along the rows of the scores."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.engine.diagnoses import Diagnosis, frequency_misfit
from ldscope.engine.options import FitOptions
from ldscope.engine.scores import ScoreSet
from ldscope.sumstats.match import match_batches
from ldscope.sumstats.reader import Reader
from ldscope.sumstats.sizes import SizeOptions
from ldscope.sumstats.sources import Source

LARGEST_Z = 1e30  # an outlier must not overflow: infinity times a weight of 0 is not 0


@dataclass(frozen=True)
class Observed:
    """Chi-square and N for every row. Both are finite, and mean something only where `used`."""

    trait: str
    chi2: NDArray[np.float64]
    n: NDArray[np.float64]
    used: NDArray[np.bool_]
    file_mean_n: float  # over all the trait's SNPs, scored or not
    losses: dict[str, int]
    notes: list[str]  # on how the file was read
    n_read: int = 0  # the file's usable rows
    n_scored: int | None = None  # those that the first source of scores has, if they were counted
    n_matched: int = 0  # those that all scores and the weights have, before any filter of the fit
    chisq_max: float | None = None  # the filter that was applied, if all SNPs share one
    effective_n: bool = False
    case_share: float | None = None  # from the file's counts of cases and controls
    diagnoses: list[Diagnosis] = field(default_factory=list)
    signs: NDArray[np.int8] | None = None  # of Z for A1, if asked for; 0 where it is in doubt

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.used))

    @property
    def max_n(self) -> float:
        return float(self.n.max(where=self.used, initial=0))

    @property
    def median_chi2(self) -> float:
        """As `np.median`, which takes several times as long to select two places at once."""
        values, middle = self.chi2[self.used], self.count // 2
        values.partition(middle)
        lower = values[middle] if len(values) % 2 else values[:middle].max()
        return float(lower + values[middle]) / 2

    def mean(self, values: NDArray[np.float64]) -> float:
        return float(np.einsum("i,i", values, self.used)) / self.count

    def without(self, rows: NDArray[np.bool_] | slice, reason: str) -> "Observed":
        """Leave rows out, and count those that were in use."""
        used = self.used.copy()
        used[rows] = False
        lost = self.count - int(np.count_nonzero(used))
        return replace(self, used=used, losses=self.losses | {reason: lost}) if lost else self

    def without_outliers(self, n: NDArray[np.float64] | float) -> "Observed":
        """Keep chi-square below max(80, N / 1000), as both LDSC and LDSPEC do."""
        return self.below(self.outlier_limit(n), "max(80, N/1000)")

    @staticmethod
    def outlier_limit(n: NDArray[np.float64] | float) -> NDArray[np.float64]:
        return np.maximum(80, 0.001 * n)

    def below(self, limit: NDArray[np.float64] | float, name: str | None = None) -> "Observed":
        """Keep chi-square below a limit, which needs a name if it differs by SNP."""
        kept = self.without(self.chi2 >= limit, f"chi-square at or above {name or f'{limit:g}'}")
        return kept if isinstance(limit, np.ndarray) else replace(kept, chisq_max=float(limit))


def observe(
    name: str,
    source: Source,
    scores: ScoreSet,
    options: FitOptions,
    signs: bool = False,
    size_options: SizeOptions | None = None,
) -> Observed:
    """Read a trait and match it to the scores."""
    reader = Reader(source, size_options or options.sizes(), options.columns or {}, options.filters)
    sizes, unshared = [], []

    def batches() -> Iterator[pl.DataFrame]:
        for batch in reader:
            sizes.append(batch["N"].to_numpy().sum())
            unshared.append(scores.unshared(batch["SNP"]))
            yield batch

    matched = match_batches(batches(), scores.panel, reader.label, reader.losses, signs=signs)
    n_read = reader.n_read - reader.losses.total()
    z, n = matched.z, matched.n
    unused = np.isnan(z)
    np.putmask(z, unused, 0)
    np.putmask(n, unused, 0)
    z.clip(-LARGEST_Z, LARGEST_Z, out=z)
    n_matched = len(z) - int(np.count_nonzero(unused))
    return Observed(
        name,
        chi2=np.square(z, out=z),
        n=n,
        used=~unused,
        file_mean_n=float(sum(sizes) / n_read),
        losses=dict(matched.losses),
        notes=[*reader.notes, *matched.notes],
        n_read=n_read,
        n_scored=n_matched + pl.concat(unshared).n_unique(),
        n_matched=n_matched,
        effective_n=reader.effective_n,
        case_share=reader.cases.case_share,
        diagnoses=frequency_misfit(*matched.frequencies),
        signs=matched.signs if reader.signed and not reader.sign_doubt else None,
    )
