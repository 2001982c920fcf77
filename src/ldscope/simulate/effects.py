"""Additive effects of standardised genotypes: their variances, sparsity and correlations."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.errors import InputError, nearest
from ldscope.model.terms import BASE
from ldscope.simulate.cohort import Cohort
from ldscope.simulate.design import AdditiveEffects


class Architecture:
    """The distribution of the effects, up to a factor.

    A chromosome is cut into blocks, each wholly causal or not. In a causal one the covariance is
    S C S, less its negative eigenvalues: S holds the SDs, and C the pair terms' correlations,
    times their weights, summed and clipped to +-1.
    """

    def __init__(self, effects: AdditiveEffects, cohort: Cohort, scratch: Path) -> None:
        self._causal = effects.causal
        self.variance = _variance(effects, cohort)  # of a causal SNP's effect
        self._sd = np.sqrt(self.variance).astype(np.float32)
        starts = [np.arange(c.snps.start, c.snps.stop, effects.block) for c in cohort.chromosomes]
        self._edges = np.append(np.concatenate(starts), cohort.n_snps)
        self._sizes = np.diff(self._edges)
        self._eligible = np.flatnonzero(np.add.reduceat(self.variance, self._edges[:-1]))
        self._roots: Path | None = None
        if effects.correlation:
            self._roots, self._block = scratch / "roots", effects.block
            self._write_roots(self._roots, effects, cohort)

    def causal(self, rng: np.random.Generator) -> Mask:
        """The causal SNPs: those of a set share of the blocks, and of one at least."""
        if self._causal == 1:
            return self.variance > 0
        count = max(1, round(self._causal * len(self._eligible)))
        chosen = np.zeros(len(self._sizes), np.bool_)
        chosen[rng.choice(self._eligible, count, replace=False, shuffle=False)] = True
        return np.repeat(chosen, self._sizes) & (self.variance > 0)

    def draw(self, causal: Mask, rng: np.random.Generator) -> NDArray[np.float32]:
        effects = rng.standard_normal(len(causal), np.float32)
        if self._roots is None:
            return effects * self._sd * causal
        with self._roots.open("rb") as file:
            for block in np.flatnonzero(np.logical_or.reduceat(causal, self._edges[:-1])):
                snps, size = slice(*self._edges[block : block + 2]), self._sizes[block]
                file.seek(4 * int(block) * self._block**2)
                root = np.frombuffer(file.read(4 * size**2), np.float32).reshape(size, size)
                effects[snps] = root @ effects[snps]
        return effects * causal

    def _write_roots(self, path: Path, effects: AdditiveEffects, cohort: Cohort) -> None:
        """Each block's symmetric square root. Removing eigenvalues raises `variance` a little."""
        names = [term.name for term in cohort.pair_terms]
        _require(effects.correlation, names, "correlation", "pair term")
        by_term = np.array([effects.correlation.get(name, 0.0) for name in names])
        entries = np.searchsorted(cohort.pairs.first, self._edges)

        def root(block: int) -> Floats:
            start, stop = self._edges[block : block + 2]
            pairs = cohort.pairs[entries[block] : entries[block + 1]]
            pairs = pairs[(by_term[pairs.term] != 0) & (pairs.start < stop)]
            term, first, second = pairs.unpack()
            weighted = by_term[term] * pairs.pair_weights()
            inside, upper = second < stop, np.zeros((stop - start, stop - start))
            np.add.at(upper, (first[inside] - start, second[inside] - start), weighted[inside])
            correlation = (upper + upper.T).clip(-1, 1) + np.eye(stop - start)
            sd = self._sd[start:stop].astype(np.float64)
            values, vectors = np.linalg.eigh(correlation * np.outer(sd, sd))
            return vectors * np.sqrt(values.clip(0)) @ vectors.T * (sd > 0)[:, None]

        with path.open("wb") as file:
            for block, matrix in enumerate(cohort.map(root, range(len(self._sizes)))):
                self.variance[slice(*self._edges[block : block + 2])] = np.vecdot(matrix, matrix)
                file.seek(4 * int(block) * self._block**2)
                file.write(matrix.astype(np.float32).tobytes())


def maf_variance(maf: Floats, alpha: float) -> Floats:
    return (maf * (1 - maf)) ** (1 + alpha)


def _variance(effects: AdditiveEffects, cohort: Cohort) -> Floats:
    annotations = cohort.annotations | dict.fromkeys(cohort.universal, np.ones(cohort.n_snps))
    _require(effects.variance, annotations, "variance", "annotation")
    variance = np.ones(cohort.n_snps)
    for name, weight in effects.variance.items():
        variance += weight * annotations[name]
    variance = variance.clip(0) * maf_variance(cohort.maf, effects.alpha)
    if effects.ranked_by is not None:
        _require([effects.ranked_by], annotations, "ranked_by", "annotation")
        values = annotations[effects.ranked_by].astype(np.float64) * (-1 if effects.top else 1)
        count = max(1, round((effects.top or effects.bottom or 1) * len(values)))
        variance[values > np.sort(values)[count - 1]] = 0  # ties stay together
    if not variance.any():
        raise InputError("The design leaves no SNP an effect. Check `variance` under [effects].")
    return variance / variance.mean()


def _require(wanted: Collection[str], known: Collection[str], key: str, kind: str) -> None:
    for name in wanted:
        if name not in known:
            hint = "Add it, or `include` a model that has it."
            if set(known) - {BASE}:
                hint = nearest(name, known)
            raise InputError(f"`{key}` names {name!r}, and the design has no such {kind}. {hint}")
