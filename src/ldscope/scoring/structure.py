"""Measure a panel's mixed ancestry, from a sample of its common SNPs and of its individuals.

Linkage fades with distance, and ancestry does not. So the leading principal components are found
at one end of the genome, and judged at the other, by the mean over SNPs of

    r^2 - b (1 - r^2)

with r between a SNP and a component, both after any covariates. The measure is the best
component's mean, in the direction where that is lower. For two equal demes it is near their Fst.
"""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import thresholds
from ldscope.ld.moments import centre, reciprocal
from ldscope.model.terms import COMMON_MAF
from ldscope.model.window import Window
from ldscope.scoring.inputs.covariates import uncorrelated
from ldscope.scoring.inputs.genotypes import GenotypeInput
from ldscope.scoring.panel import Panel
from ldscope.scoring.settings import CONVENTIONS
from ldscope.store.manifest import mixed_ancestry

log = logging.getLogger(__name__)

_END_SNPS = 512  # at each end
_END_SHARE = 0.4  # of the common SNPs
_LEAST_GAP = 1_000_000  # bp between the ends
_PEOPLE = 2_000  # beyond the covariates
_COMPONENTS, _STEPS = 4, 5
_PER_MB = {"Mb": 1, "cM": 1, "kb": 1e3, "bp": 1e6}


@dataclass(frozen=True)
class _Sample:
    """Some SNPs at each end of the genome."""

    snps: tuple[pl.DataFrame, ...]
    residuals: tuple[NDArray[np.float64], ...]  # (SNPs, individuals), each row of length 1
    bias: float

    def excess(self, r2: Any) -> Any:
        return r2 - self.bias * (1 - r2)


def measure_structure(panel: Panel) -> float | None:
    """Measure population structure, and warn of much. LD files and small panels give None."""
    if (sample := _sample(panel)) is None:
        return None
    one, other = sample.residuals
    start = np.random.default_rng(0).standard_normal((one.shape[1], _COMPONENTS))
    r2 = min(_explained(one, other, start), _explained(other, one, start))
    share = round(max(sample.excess(r2), 0.0), 4)  # so that every machine records the same
    for warning in mixed_ancestry(share, panel.origins[0].input.n_covariates):
        log.warning("%s", warning)
    return share


def window_after_covariates(panel: Panel, given: Window | None) -> Window | None:
    """The given window or, if there is none, a wide one where recent admixture calls for it.

    Covariates remove each individual's overall ancestry, and leave the LD along its tracts.
    """
    r2 = 0.0 if (sample := _sample(panel)) is None else _long_range_ld(sample)
    if r2 <= thresholds.MOST_LONG_RANGE_R2:
        return given
    wide = Window(
        thresholds.ADMIXED_WINDOW, Window.default(panel.genome, has_pair_terms=False).unit
    )
    found = (
        f"After the covariates, SNPs 2 to 10 Mb apart still have a mean r2 of {r2:.2g}, as in a "
        "recently admixed cohort"
    )
    if given is None:
        log.info("%s. The window is therefore %s.", found, wide)
    elif given.size < thresholds.ADMIXED_WINDOW * _PER_MB.get(given.unit, np.inf):
        log.warning("%s. A window of %s can inflate h2: leave --window out.", found, given)
    return given or wide


def _long_range_ld(sample: _Sample) -> float:
    """The mean excess r^2 of SNPs that are far apart on a chromosome; 0 if it may be chance."""
    parts, (nearest, farthest) = [], thresholds.LONG_RANGE_BP
    for snps, x in zip(sample.snps, sample.residuals, strict=True):
        bp, chromosome = snps["BP"].to_numpy(), snps["chromosome"].to_numpy()
        apart, linked = bp[:, None] - bp, chromosome[:, None] == chromosome
        parts.append((x @ x.T)[linked & (apart >= nearest) & (apart <= farthest)])
    excess = sample.excess(np.concatenate(parts) ** 2)
    if len(excess) < thresholds.FEWEST_STRUCTURE_SNPS:
        return 0.0
    mean, se = float(excess.mean()), excess.std() / len(excess) ** 0.5
    return mean if mean >= thresholds.LONG_RANGE_Z * se else 0.0


def _sample(panel: Panel) -> _Sample | None:
    first = panel.origins[0].input
    if not isinstance(first, GenotypeInput):
        return None
    spare = panel.n_samples - first.n_covariates
    if spare < thresholds.FEWEST_STRUCTURE_PEOPLE or (ends := _ends(panel)) is None:
        return None
    order = np.random.default_rng(0).permutation(panel.n_samples)
    people = np.sort(order[: _PEOPLE + first.n_covariates])
    basis = uncorrelated(first.basis[people])[0]
    residuals = tuple(_standardised(_dosages(panel, end, people), basis) for end in ends)
    return _Sample(ends, residuals, CONVENTIONS["standard"].bias(len(people) - basis.shape[1]))


def _ends(panel: Panel) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """Common SNPs, evenly spread over each end of the genome."""
    snps = pl.concat(
        chromosome.snps.filter(pl.col("MAF") > COMMON_MAF).select(
            "BP", "listed_row", chromosome=pl.lit(index, pl.UInt16)
        )
        for index, chromosome in enumerate(panel.genome.chromosomes)
    ).collect()
    if (size := int(_END_SHARE * len(snps))) < thresholds.FEWEST_STRUCTURE_SNPS:
        return None
    picks = np.linspace(0, size - 1, min(size, _END_SNPS)).astype(np.int64)
    one, other = snps[picks], snps[picks + len(snps) - size]
    linked = one["chromosome"][-1] == other["chromosome"][0]
    return None if linked and other["BP"][0] - one["BP"][-1] < _LEAST_GAP else (one, other)


def _dosages(panel: Panel, snps: pl.DataFrame, people: NDArray) -> NDArray[np.float32]:
    parts = []
    for part in snps.partition_by("chromosome"):
        origin = panel.origins[part["chromosome"][0]]
        assert isinstance(origin.input, GenotypeInput)
        parts.append(origin.input.some_dosages(origin.rows(part), people))
    return np.concatenate(parts)


def _standardised(dosages: NDArray, basis: NDArray) -> NDArray[np.float64]:
    """Each SNP's residual, of length 1."""
    x = centre(dosages)[0]
    if basis.size:
        x -= x @ basis @ basis.T / len(basis)
    x *= reciprocal(np.sqrt(np.vecdot(x, x).round(8)))[:, None]
    return x


def _explained(found_in: NDArray, judged_in: NDArray, components: NDArray) -> float:
    """The highest mean r^2 of one end's SNPs with a component of the other's."""
    for _ in range(_STEPS):
        components = np.linalg.svd(found_in.T @ (found_in @ components), full_matrices=False)[0]
    return float(np.square(judged_in @ components).mean(axis=0).max())
