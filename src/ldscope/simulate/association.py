"""The GWAS: who takes part, principal components, and z-scores."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.errors import InputError
from ldscope.simulate.cohort import WIDTH, Cohort, ReplicateMatrix
from ldscope.simulate.design import Cases

_POWER_STEPS = 6
_CONSTANT = 1e-4  # a share of a SNP's sum of squares that is only rounding


def principal_components(cohort: Cohort, count: int, scratch: Path) -> Floats:
    """(individuals, count) of variance 1, by subspace iteration on X X'. They depend on no seed."""
    if count > min(cohort.n_people - 3, cohort.n_snps):
        raise InputError(f"The panel is too small for {count} principal components. Ask for fewer.")
    basis = np.random.default_rng(0).standard_normal((cohort.n_people, WIDTH))
    loadings = ReplicateMatrix(cohort.n_snps, scratch)
    for _ in range(_POWER_STEPS):
        for span, products in cohort.products(basis):
            loadings.write_rows(span, products)
        vectors = np.linalg.svd(cohort.values(loadings.rows), full_matrices=False)[0]
        basis[:] = 0
        basis[:, : vectors.shape[1]] = vectors
    return basis[:, :count] * np.sqrt(cohort.n_people)


def overlapping(n_people: int, overlap: float, rng: np.random.Generator) -> Mask:
    """(2, samples): two studies of one size that cover everyone, and share `overlap` of each."""
    size, rank = int(n_people / (2 - overlap)), rng.permutation(n_people)
    return np.array([rank < size, rank >= n_people - size])


def ascertain(
    liability: NDArray, available: Mask, cases: Cases, rng: np.random.Generator
) -> tuple[Mask, Mask]:
    """The cases, who have the highest liabilities, and the largest study with the share asked."""
    is_case = np.zeros(len(liability), np.bool_)
    is_case[np.argsort(-liability)[: round(cases.prevalence * len(liability))]] = True
    groups = [np.flatnonzero(available & flags) for flags in (is_case, ~is_case)]
    if (share := cases.sample_prevalence) is not None:
        size = min(len(groups[0]) / share, len(groups[1]) / (1 - share))
        counts = round(size * share), round(size * (1 - share))
        groups = [rng.permutation(group)[:n] for group, n in zip(groups, counts, strict=True)]
    if not all(map(len, groups)):
        raise InputError(
            "A study has no cases, or no controls. Use more people, or a `prevalence` nearer 0.5."
        )
    studied = np.zeros(len(liability), np.bool_)
    studied[np.concatenate(groups)] = True
    return is_case, studied


def z_scores(
    cohort: Cohort,
    y: NDArray,
    studied: Mask | None,
    covariates: NDArray,
    out: ReplicateMatrix,
) -> None:
    """Write sqrt(n - k) times the partial correlation of x and y, among the n individuals studied.

    The k covariates are orthogonal, with variance 1, and need everyone: `studied` is then None.
    A SNP that does not vary in a study gets NaN.
    """
    n_people, k = covariates.shape
    weight = np.ones((n_people, 1), np.bool_) if studied is None else studied
    n = weight.sum(axis=0)
    y = (y - (y * weight).sum(axis=0) / n) * weight
    if k:
        y -= covariates @ (covariates.T @ y / n_people)
    y *= np.sqrt((n - k) / np.square(y).sum(axis=0).clip(1e-300))
    if studied is None and not k:
        for span, products in cohort.products(y / np.sqrt(n_people)):
            out.write_rows(span, products)
        return
    extra = (
        [cohort.products(covariates)]
        if k
        else [cohort.products(weight), cohort.products(weight, squared=True)]
    )
    for (span, products), (_, sums), *rest in zip(cohort.products(y), *extra, strict=True):
        squares = rest[0][1] if rest else n_people
        explained = np.square(sums, dtype=np.float64)
        left = squares - (explained.sum(axis=1, keepdims=True) if k else explained) / n
        out.write_rows(span, products / np.sqrt(np.where(left > _CONSTANT * squares, left, np.nan)))
