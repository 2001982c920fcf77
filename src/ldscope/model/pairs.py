"""Sources of pair terms: rules, files of pairs, and the terms for crowding."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.files import for_chromosome
from ldscope.formats.pair_matrix import pair_term_name, read_weighted_matrix
from ldscope.formats.snp_table import read_pair_table
from ldscope.model.annotations import FromFiles
from ldscope.model.chromosome import Chromosome, Genome
from ldscope.model.groups import Groups
from ldscope.model.overlap import require_overlap
from ldscope.model.pair_weights import Crowding, Factor, Product, Similarity, Spline
from ldscope.model.pairset import PairSet
from ldscope.model.terms import BASE, MAF_CLASSES, PairTerm, SnpTerm

LdSign = Literal[-1, 0, 1]  # a term keeps pairs with r < 0, all pairs, or pairs with r > 0
LD_SIGNS: dict[str, LdSign] = {"pos": 1, "neg": -1}
NO_LIMIT = 1 << 40  # base pairs

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PairRule:
    """The pairs with `distance[0] <= bp apart < distance[1]` that meet every other condition."""

    name: str
    distance: tuple[int, int] = (0, NO_LIMIT)
    maf_class: str | None = None  # of both SNPs
    ld_sign: LdSign = 0
    both_in: str | None = None  # an annotation that is not 0 at either SNP
    same: Groups | None = None  # one of which holds both SNPs
    min_pairs: int = 0  # ordered pairs of its whole family, below which the family is left out
    family: str = ""  # the name before a split
    factors: tuple[Factor, ...] = ()  # of each pair's weight
    listed: "PairFile | None" = None  # which holds the pair, and gives one more factor

    @property
    def factor_annotations(self) -> list[str]:
        return [f.annotation for f in self.factors if isinstance(f, Product | Similarity)]

    @property
    def term(self) -> PairTerm:
        feature = None if self.both_in == BASE else self.both_in
        group = "gene" if self.same else "functional" if feature else "proximity"
        distance = None if self.distance == (0, NO_LIMIT) else self.distance
        if self.listed or (group == "proximity" and self.factor_annotations):
            group = ""
        return replace(
            PairTerm(self.name, group, feature, distance, self.maf_class, self.ld_sign),
            weighted=bool(self.factors),
            basis=next((f.number for f in self.factors if isinstance(f, Spline)), None),
            crowding=any(isinstance(f, Crowding) for f in self.factors),
        )

    def split(self, *, by_maf: bool, by_sign: bool) -> list["PairRule"]:
        whole = replace(self, family=self.name)
        rules = [whole]
        if by_maf:
            rules = [replace(whole, name=f"{self.name}_{c}", maf_class=c) for c in MAF_CLASSES]
        if by_sign:
            signs = LD_SIGNS.items()
            rules = [replace(r, name=f"{r.name}_{s}", ld_sign=v) for r in rules for s, v in signs]
        return rules

    def candidates(self, number: int, position: NDArray, group: NDArray, snp: NDArray) -> PairSet:
        """The pairs at the rule's distance among the eligible SNPs of each group."""
        begin, end = (np.searchsorted(position, position[snp] + bp) for bp in self.distance)
        return PairSet.within_groups(number, group, snp, np.maximum(begin, snp + 1), end)

    def among(self, listed: PairSet, number: int, position: NDArray, eligible: NDArray) -> PairSet:
        """Those of a file's pairs that are at the rule's distance, with both SNPs eligible."""
        _, first, second = listed.unpack()
        apart, (lower, upper) = position[second] - position[first], self.distance
        keep = eligible[first] & eligible[second] & (lower <= apart) & (apart < upper)
        if listed.weight is None:
            return PairSet.pack(number, first[keep], second[keep])
        return PairSet.weighted(number, first[keep], second[keep], listed.pair_weights()[keep])


@dataclass(frozen=True)
class PairFile(FromFiles):
    """Pairs and their weights: a table of IDs, or a sparse matrix in the panel's order."""

    @property
    def term(self) -> PairTerm:
        return PairTerm.from_ldspec(pair_term_name(self.pattern))

    def pairs(self, genome: Genome) -> Iterator[PairSet]:
        """Each chromosome's pairs, as term 0. A table for all of them is read once."""
        read_table, named, n_paired = lru_cache(maxsize=1)(read_pair_table), {}, 0
        for chromosome in genome.chromosomes:
            path = for_chromosome(self.pattern, chromosome.name)
            if path.suffix.lower() == ".npz":
                yield _packed(path, *_from_matrix(path, chromosome))
                continue
            rows = read_table(path)
            if path not in named:
                named[path] = pl.concat([rows["first"], rows["second"]]).unique(maintain_order=True)
            first, second, weight = _from_table(path, rows, chromosome)
            n_paired += int(np.count_nonzero((first >= 0) & (second >= 0)))
            yield _packed(path, first, second, weight)
        if named:
            ids = pl.concat(named.values())
            require_overlap(self.pattern, ids.to_frame("SNP"), genome.chromosomes)
            if len(ids) and not n_paired:
                raise InputError(
                    f"No pair of {self.pattern} has both its SNPs in use on one chromosome: it "
                    f"names {len(ids):,} SNPs, such as {some(ids.gather([0, len(ids) - 1]))}, and "
                    f"the panel has {some(genome.chromosomes[0]['SNP'].head(2))}. Give both "
                    "columns the panel's IDs, or leave this term out."
                )


_Listed = tuple[NDArray, NDArray, NDArray | None]  # two SNPs, -1 if not in use, and the weights


def _packed(path: Path, first: NDArray, second: NDArray, weight: NDArray | None) -> PairSet:
    in_use = (first >= 0) & (second >= 0)
    first, second = first[in_use], second[in_use]
    first, second = np.minimum(first, second), np.maximum(first, second)
    if weight is None or np.isin(weight[in_use], (0, 1)).all():
        marked = slice(None) if weight is None else weight[in_use] == 1
        return PairSet.pack(0, first[marked], second[marked])
    return PairSet.weighted(0, first, second, weight[in_use], str(path))


def _from_matrix(path: Path, chromosome: Chromosome) -> _Listed:
    size, first, second, weight = read_weighted_matrix(path)
    if size != chromosome.n_listed:
        raise InputError(
            f"{path} is a pair annotation for other SNPs: it is for {size:,}, and the panel "
            f"lists {chromosome.n_listed:,} on chromosome {chromosome.name}. Give the file "
            "made for this panel, with @ in the path if there is one for each chromosome."
        )
    renumbered = np.full(size, -1, np.int32)
    renumbered[chromosome.kept] = np.arange(len(chromosome))
    return renumbered[first], renumbered[second], weight


def _from_table(path: Path, rows: pl.DataFrame, chromosome: Chromosome) -> _Listed:
    ids = chromosome["SNP"]
    rows = rows.filter(pl.any_horizontal(pl.col("first", "second").is_in(ids.implode())))
    named = pl.concat([rows["first"], rows["second"]]).implode()
    if len(repeated := ids.filter(ids.is_duplicated() & ids.is_in(named))):
        raise InputError(
            f"{path} names {repeated[0]}, which is the ID of several of the panel's SNPs. Give "
            "them distinct IDs, or give the pairs as a matrix."
        )
    distinct = ids.is_first_distinct()
    known, numbers = ids.filter(distinct), distinct.arg_true().cast(pl.Int32)
    first, second = (
        rows[end].replace_strict(known, numbers, default=-1).cast(pl.Int32).to_numpy()
        for end in ("first", "second")
    )
    if lone := np.count_nonzero((first < 0) != (second < 0)):
        logger.warning(
            "%s pairs of %s are left out: only one SNP is in use on chromosome %s.",
            f"{lone:,}",
            path,
            chromosome.name,
        )
    return first, second, rows["weight"].to_numpy()


def crowding_rules(rules: Sequence[PairRule]) -> tuple[PairRule, ...]:
    """The crowding terms, which let a pair's covariance weaken as its SNPs have more partners.

    There is one for each band and stratum, and one for each annotation's near pairs among `rules`.
    """
    near = {(band.maf_class, band.ld_sign): band for band in _BANDS if band.distance == _NEAR}
    inside: dict[str, PairRule] = {}
    for rule in rules:
        band, term = near.get((rule.maf_class, rule.ld_sign)), rule.term
        is_annotated = term.group == "functional" and not term.weighted
        if band and is_annotated and rule.distance[1] <= _NEAR[1]:
            name = f"{band.name}_in_{rule.both_in}"
            upper = max(rule.distance[1], inside.get(name, rule).distance[1])
            inside[name] = replace(band, name=name, distance=(0, upper), both_in=rule.both_in)
    return (*_BANDS, *inside.values())


# A SNP cannot be strongly anti-correlated with each of many others, so one omega for a whole term
# underestimates xi. A SNP's partners are those of its MAF class, with one sign of LD, in a band of
# distance. The two near proximity bins share a band, as they compete for the same SNP's variance.
# The nearest bin also has a pair term with its own count.
_NEAREST, _NEAR, _FAR = (0, 100), (0, 1_000), (1_000, 10_000)
CROWDING_REACH = _FAR[1]
_BANDS = tuple(
    replace(rule, factors=(Crowding(rule.name),))
    for name, distance in (
        ("crowding_0_100bp", _NEAREST),
        ("crowding_0_1kb", _NEAR),
        ("crowding_1_10kb", _FAR),
    )
    for rule in PairRule(name, distance).split(by_maf=True, by_sign=True)
)
# Each is the square root of the partners in the pair term of its name. One for the nearest
# bin would add half to its xi's error, and remove no bias.
CROWDING_SNP_TERMS = tuple(
    SnpTerm(rule.name, binary=False, crowding=True) for rule in _BANDS if rule.distance != _NEAREST
)
