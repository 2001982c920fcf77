"""Measure a panel's mixed ancestry, from a sample of its common SNPs and of its people.

Linkage fades with distance, and ancestry does not. So the leading principal components are found
at one end of the genome, and judged at the other, by the mean over SNPs of

    r^2 - b (1 - r^2)

with r between a SNP and a component, both after any covariates. The measure is the best
component's mean, in the direction where that is lower. For two equal demes it is near their Fst.
"""

import logging

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.ld.moments import centre, reciprocal
from ldscope.model.terms import COMMON_MAF
from ldscope.scoring.conventions import CONVENTIONS
from ldscope.scoring.inputs.covariates import uncorrelated
from ldscope.scoring.inputs.genotypes import GenotypeInput
from ldscope.scoring.panel import Panel
from ldscope.store.structure import advice

log = logging.getLogger(__name__)

_END_SNPS, _FEWEST_SNPS = 512, 200  # at each end
_END_SHARE = 0.4  # of the common SNPs
_LEAST_GAP = 1_000_000  # bp between the ends
_PEOPLE, _FEWEST_PEOPLE = 2_000, 200  # beyond the covariates
_COMPONENTS, _STEPS = 4, 5


def measure_structure(panel: Panel) -> float | None:
    """None for LD files, and for a panel that is too small to tell. Warns if there is much."""
    first = panel.origins[0].input
    if not isinstance(first, GenotypeInput):
        return None
    k, rng = first.n_covariates, np.random.default_rng(0)
    if panel.n_samples - k < _FEWEST_PEOPLE or (ends := _ends(panel)) is None:
        return None
    people = np.sort(rng.permutation(panel.n_samples)[: _PEOPLE + k])
    basis = uncorrelated(first.basis[people])[0]
    one, other = (_standardised(_dosages(panel, end, people), basis) for end in ends)
    bias = CONVENTIONS["standard"].bias(len(people) - basis.shape[1])
    start = rng.standard_normal((len(people), _COMPONENTS))
    r2 = min(_explained(one, other, start), _explained(other, one, start))
    share = round(max(r2 - bias * (1 - r2), 0.0), 4)  # so that every machine records the same
    if message := advice(share, k):
        log.warning(message)
    return share


def _ends(panel: Panel) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """Common SNPs, evenly spread over each end of the genome."""
    snps = pl.concat(
        chromosome.snps.filter(pl.col("MAF") > COMMON_MAF).select(
            "BP", "listed_row", chromosome=pl.lit(index, pl.UInt16)
        )
        for index, chromosome in enumerate(panel.genome.chromosomes)
    ).collect()
    if (size := int(_END_SHARE * len(snps))) < _FEWEST_SNPS:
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
