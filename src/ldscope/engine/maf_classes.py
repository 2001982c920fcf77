"""The SNPs that a pair analysis measures an enrichment against.

A term named `*_common` is compared with the common SNPs, and one named `*_lf` or `*_lowfreq` with
the low-frequency ones. The LDSPEC program takes those to be the SNPs with a 1 in any term so named.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.engine.design import Design
from ldscope.engine.scores import ScoreSet
from ldscope.model.pairset import WORD
from ldscope.model.terms import in_maf_class
from ldscope.store.manifest import ALL, COMMON

_SUFFIXES = {"common": ("_common",), "lowfreq": ("_lf", "_lowfreq")}
Membership = Callable[[NDArray, list[pl.Series]], NDArray[np.bool_]]  # from MAF and annotations


@dataclass(frozen=True)
class MafClass:
    """The totals that `Sums` keeps for a term, for the background of `terms`."""

    terms: list[int]
    size: int
    overlap: NDArray[np.float64]  # (single-SNP terms,)
    pair_r: NDArray[np.float64]  # (pair terms,): the part of each one's sum of r that it has


def pair_r_by_term(scores: ScoreSet) -> NDArray[np.float64]:
    """The part of each pair term's sum of r that belongs to each single-SNP term, as (C, K).

    The sum is spread evenly over the SNPs that the pair term may join: those of its MAF class and
    its annotation. So a pair counts whether or not it crosses a single-SNP term's edge.
    """
    every, common = scores.sums.overlap
    by_class = {None: every, "common": common, "lowfreq": every - common}
    shares = np.zeros(scores.sums.pair_r.shape[1:])
    for k, (term, feature) in enumerate(
        zip(scores.manifest.pair_terms, _features(scores), strict=True)
    ):
        if (eligible := by_class[term.maf_class][:, feature])[0]:
            shares[:, k] = eligible / eligible[0]
    return shares * scores.sums.pair_r[ALL, 0]


def _features(scores: ScoreSet) -> list[int]:
    """For each pair term, the smallest binary single-SNP term that holds all its pairs."""
    counts, binary = scores.sums.pair_counts[ALL], [t.binary for t in scores.manifest.snp_terms]
    sizes = np.where(binary, scores.sums.sizes[ALL], np.inf)[:, None]
    return np.where(counts == counts[0], sizes, np.inf).argmin(axis=0).tolist()


def _pair_r_of_class(scores: ScoreSet, name: str, overlap: NDArray[np.float64]) -> NDArray:
    """The same for the SNPs of a MAF class, which have this `overlap` with each term."""
    features, classes = _features(scores), [term.maf_class for term in scores.manifest.pair_terms]
    whole = scores.sums.overlap[ALL, 0, features]
    unsplit = np.divide(overlap[features], whole, out=np.zeros(len(whole)), where=whole != 0)
    shares = [unsplit[k] if own is None else own == name for k, own in enumerate(classes)]
    return shares * scores.sums.pair_r[ALL, 0]


def maf_classes(scores: ScoreSet, design: Design, as_ldspec: bool) -> list[MafClass]:
    """The backgrounds other than all SNPs. `as_ldspec` gives each only the pairs inside it."""
    manifest = scores.manifest
    if not (design.is_pair_analysis and manifest.has_annotations):
        return []
    names = {c: manifest.snp_terms[c].alias or manifest.snp_terms[c].name for c in design.snp_terms}
    named = {
        name: [c for c in names if names[c].endswith(ends)] for name, ends in _SUFFIXES.items()
    }
    named = {name: terms for name, terms in named.items() if terms and 0 not in terms}
    count_pairs = as_ldspec and bool(design.pair_terms)
    if manifest.convention == "ldspec":
        groups = [(terms, _in_any(terms), ALL) for terms in named.values()]
        if not manifest.has_base:
            rest = [c for c in design.snp_terms[1:] if not any(c in t for t in named.values())]
            groups += [(rest, _in_any(design.snp_terms[1:]), ALL)] * bool(rest)
        return _totals(scores, groups, count_pairs)
    groups = [(t, _by_maf(name), COMMON if name == "common" else ALL) for name, t in named.items()]
    found, whole = _totals(scores, groups, count_pairs), scores.sums.overlap[ALL, 0]
    if not as_ldspec:
        found = [
            replace(group, pair_r=_pair_r_of_class(scores, name, group.overlap))
            for name, group in zip(named, found, strict=True)
        ]
    return [  # a name alone does not put a term in a class
        replace(group, terms=[c for c in group.terms if group.overlap[c] > whole[c] / 2])
        for group in found
    ]


def _in_any(terms: list[int]) -> Membership:
    return lambda _, values: np.any([values[c].to_numpy() == 1 for c in terms], axis=0)


def _by_maf(name: str) -> Membership:
    return lambda maf, _: in_maf_class(maf, name)


def _totals(
    scores: ScoreSet, groups: list[tuple[list[int], Membership, int]], count_pairs: bool
) -> list[MafClass]:
    """One pass. A group is its terms, its SNPs, and whether mean r is `ALL`'s or `COMMON`'s."""
    if not groups:
        return []
    manifest, sums = scores.manifest, scores.sums
    columns = ["MAF", *(f"annot:{term.name}" for term in manifest.snp_terms)]
    sizes, overlap = np.zeros(len(groups), int), np.zeros((len(groups), len(manifest.snp_terms)))
    pairs = np.full((len(groups), len(manifest.pair_terms)), 0.0 if manifest.has_pairs else np.nan)
    for _, of_chromosome in groupby(manifest.shards, attrgetter("chromosome")):
        shards = list(of_chromosome)
        members = np.zeros((len(groups), -(-shards[-1].stop // WORD) * WORD), bool)
        for shard in shards:
            maf, *values = scores.store.snps(shard, columns)
            for g, (_, membership, _) in enumerate(groups):
                members[g, shard.start : shard.stop] = inside = membership(maf.to_numpy(), values)
                overlap[g] += _weighted_sums(values, inside, maf, manifest.alpha)
        sizes += members.sum(axis=1)
        words = np.packbits(members, axis=1, bitorder="little").view(np.uint64)
        for entries in map(scores.pairs, shards if count_pairs else ()):
            word = entries.start // WORD
            for total, member, partners in zip(pairs, members, words, strict=True):
                counts = np.bitwise_count(entries.bits & partners[word]) * member[entries.first]
                total += 2 * np.bincount(entries.term, counts, len(total))
    return [
        MafClass(terms, int(sizes[g]), overlap[g], pairs[g] * sums.mean_r[side])
        for g, (terms, _, side) in enumerate(groups)
    ]


def _weighted_sums(
    values: list[pl.Series], inside: NDArray[np.bool_], maf: pl.Series, alpha: float
) -> list[float]:
    """Each annotation's sum of a_c w over the SNPs inside."""
    p, mask = maf.to_numpy().astype(np.float64), pl.Series(inside)
    weights = np.where(inside, (2 * p * (1 - p)) ** (1 + alpha), 0)
    return [
        float((a & mask).sum() if alpha == -1 and a.dtype == pl.Boolean else weights @ a.to_numpy())
        for a in values
    ]
