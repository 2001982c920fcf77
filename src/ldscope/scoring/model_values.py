"""A model's values on a panel. They go to scratch files, from which a shard reads its stretch."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.arrays import Floats, Mask
from ldscope.errors import InputError, nearest, some
from ldscope.model.chromosome import Chromosome, Genome
from ldscope.model.derived_terms import MafSplit, maf_masks, split_by_maf
from ldscope.model.groups import Groups, group_stops, memberships
from ldscope.model.model import Model, require_distinct
from ldscope.model.pairs import (
    CROWDING_REACH,
    CROWDING_SNP_TERMS,
    PairFile,
    PairRule,
    crowding_rules,
)
from ldscope.model.pairset import PairSet
from ldscope.model.terms import BASE, SnpTerm, in_maf_class
from ldscope.model.window import Bounds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelValues:
    """One chromosome's annotations and pairs."""

    model: Model
    snp_terms: tuple[SnpTerm, ...]
    scratch: Path
    index: int

    def rule_stops(self, chromosome: Chromosome) -> NDArray:
        """One past the last SNP that a rule could pair with each SNP."""
        stop, position = np.zeros(len(chromosome), np.int64), chromosome["BP"].to_numpy()
        rules = [rule for rule in self.model.pair_rules if not rule.listed]
        for file in dict.fromkeys(rule.same for rule in rules):
            farthest = max(rule.distance[1] for rule in rules if rule.same == file)
            limit = np.searchsorted(position, position.astype(np.int64) + farthest)
            if file is not None:
                limit = np.minimum(limit, group_stops(self._groups(file), len(stop)))
            stop = np.maximum(stop, limit)
        return stop

    def needs(self, chromosome: Chromosome, bounds: Bounds, rule_stops: NDArray) -> NDArray:
        """The range of SNPs that each SNP needs: those within `bounds`, and its pairs."""
        model, position = self.model, chromosome["BP"].to_numpy()
        first, stop = bounds[0].astype(np.int64), np.maximum(bounds[1], rule_stops)
        for listed in model.listed_files:
            pairs = PairSet.from_frame(self._list(listed).collect())
            np.maximum.at(stop, pairs.first, pairs.partner_span()[1] + 1)
        first, stop = np.array([first, stop]).clip(0, len(chromosome))
        if model.crowding:  # each of those SNPs' partners are counted too
            bp = position.astype(np.int64)
            first = np.searchsorted(bp, bp[first] - CROWDING_REACH)
            stop = np.searchsorted(bp, bp[stop - 1] + CROWDING_REACH)
        return np.array([first, stop])

    def weighted_lists(self) -> set[str]:
        """The terms whose files give weights other than 1 here."""
        model = self.model
        files = [f for f in model.listed_files if "weight" in self._list(f).collect_schema()]
        names = {rule.name for rule in model.pair_rules if rule.listed in files}
        return names | {file.term.name for file in model.pair_files if file in files}

    def factor_values(self, run: slice) -> dict[str, Floats]:
        """A run's values of the annotations that weigh pairs."""
        table = self._scan("annotations").select(pl.col("^of:.*$"))[run].collect()
        return {column.name.removeprefix("of:"): column.to_numpy() for column in table}

    def annotations(self, run: slice) -> pl.DataFrame:
        """A run's `scored` and `annot:` columns, as `Store.snps` has them but in float64.

        Those of crowding terms are missing, as they depend on LD.
        """
        table = self._scan("annotations")[run].collect()
        columns = [table["scored"]]
        for term in (term for term in self.snp_terms if not term.crowding):
            name, kind = f"annot:{term.name}", pl.Boolean if term.binary else pl.Float64
            ones = pl.Series(name, np.ones(len(table), np.bool_))
            columns.append(ones if term.name == BASE else table[name].cast(kind))
        return pl.DataFrame(columns)

    def candidate_pairs(self, run: slice, snps: pl.DataFrame) -> tuple[PairSet, NDArray[np.int64]]:
        """A run's pairs whatever their LD, and the sign of LD that each term asks for."""
        model = self.model
        signs = [rule.ld_sign for rule in model.pair_rules] + [0] * len(model.pair_files)
        files = enumerate(model.pair_files, len(model.pair_rules))
        parts = [*self._by_rule(run, snps), *(self._listed(file, n, run) for n, file in files)]
        return PairSet.concatenate(parts), np.array(signs)

    def _by_rule(self, run: slice, snps: pl.DataFrame) -> Iterator[PairSet]:
        position, maf = snps["BP"].cast(pl.Int64).to_numpy(), snps["MAF"].to_numpy()
        members = self._members(run)
        groups: dict[Groups | None, tuple[NDArray, NDArray]] = {
            file: memberships(self._groups(file), run) for file in _group_files(self.model)
        }
        groups[None] = np.zeros(len(snps), np.int64), np.arange(len(snps))
        made: dict[PairRule, PairSet] = {}  # rules that differ in sign or weight share candidates

        def make(number: int, rule: PairRule) -> PairSet:
            eligible, (group, snp) = _eligible(rule, maf, members), groups[rule.same]
            if rule.listed:
                return rule.among(self._listed(rule.listed, 0, run), number, position, eligible)
            return rule.candidates(number, position, group[eligible[snp]], snp[eligible[snp]])

        for number, rule in enumerate(self.model.pair_rules):
            if (key := replace(rule, name="", family="", ld_sign=0, factors=())) not in made:
                made[key] = make(number, rule)
            yield replace(made[key], term=np.full(len(made[key]), number, np.int32))

    def family_sizes(self, chromosome: Chromosome) -> Counter[str]:
        """The ordered pairs, of either LD sign, in each family of rules that has `min_pairs`."""
        sizes: Counter[str] = Counter()
        position, maf = chromosome["BP"].cast(pl.Int64).to_numpy(), chromosome["MAF"].to_numpy()
        members = self._members(slice(None))
        for rule in self.model.pair_rules:
            if rule.min_pairs and rule.ld_sign >= 0:  # the two signs share their candidates
                bp = position[_eligible(rule, maf, members)]
                begin, end = (np.searchsorted(bp, bp + limit) for limit in rule.distance)
                begin = np.maximum(begin, np.arange(len(bp)) + 1)
                sizes[rule.family] += 2 * int((end - begin).sum())
        return sizes

    def _members(self, run: slice) -> pl.DataFrame:
        return self._scan("annotations").select(pl.col("^in:.*$"))[run].collect()

    def _groups(self, file: Groups) -> pl.DataFrame:
        return self._scan(f"groups{_group_files(self.model).index(file)}").collect()

    def _list(self, file: PairFile) -> pl.LazyFrame:
        return self._scan(f"pairs{self.model.listed_files.index(file)}")

    def _listed(self, file: PairFile, number: int, run: slice) -> PairSet:
        """A file's pairs that lie within a run, numbered within it."""
        inside = (pl.col("first") >= run.start) & (pl.col("start") < run.stop)
        pairs = PairSet.from_frame(self._list(file).filter(inside).collect()).shifted(-run.start)
        return replace(pairs, term=pairs.term + np.int32(number))

    def _scan(self, name: str) -> pl.LazyFrame:
        return pl.scan_ipc(self.scratch / f"{name}-{self.index}", glob=False)


def evaluate(model: Model, genome: Genome, scored: list[Mask], scratch: Path) -> list[ModelValues]:
    """The model's values on each chromosome. Families of too few pairs leave their `model`."""
    terms = _write_annotations(genome, model, scored, scratch)
    for number, file in enumerate(_group_files(model)):
        groups = file.ranges(genome)
        if all(table.is_empty() for table in groups):
            files = some([path.name for path in file.paths])
            log.warning(
                "No SNP lies in a named interval or group of %s, so it gives no pairs.", files
            )
        for index, table in enumerate(groups):
            table.write_ipc(scratch / f"groups{number}-{index}")
    for number, listed in enumerate(model.listed_files):
        for index, pairs in enumerate(listed.pairs(genome)):
            pairs.to_frame().write_ipc(scratch / f"pairs{number}-{index}")
    values = [ModelValues(model, terms, scratch, i) for i in range(len(genome.chromosomes))]
    if any(rule.min_pairs for rule in model.pair_rules):
        sizes = sum(map(ModelValues.family_sizes, values, genome.chromosomes), Counter[str]())
        model = _without_small_families(model, sizes)
    if model.crowding:
        rules = model.pair_rules + crowding_rules(model.pair_rules)
        model, terms = replace(model, pair_rules=rules), terms + CROWDING_SNP_TERMS
        require_distinct([term.name for term in terms])
    return [replace(of_chromosome, model=model, snp_terms=terms) for of_chromosome in values]


def _without_small_families(model: Model, sizes: Counter[str]) -> Model:
    rules = model.pair_rules
    if small := list(dict.fromkeys(r.family for r in rules if sizes[r.family] < r.min_pairs)):
        log.info("These classes have too few pairs, and are left out: %s.", some(small))
    return replace(model, pair_rules=tuple(r for r in rules if sizes[r.family] >= r.min_pairs))


def _eligible(rule: PairRule, maf: NDArray, members: pl.DataFrame) -> Mask:
    eligible = in_maf_class(maf, rule.maf_class) if rule.maf_class else np.ones(len(maf), np.bool_)
    if rule.both_in:
        eligible &= members.get_column(f"in:{rule.both_in}").to_numpy()
    return eligible


def _group_files(model: Model) -> list[Groups]:
    return list(dict.fromkeys(rule.same for rule in model.pair_rules if rule.same))


def _columns(genome: Genome, model: Model) -> Iterator[tuple[list[pl.Series], list[pl.Series]]]:
    """For each chromosome, the terms' values, and those of the annotations that pairs name."""
    wholes = [s.source if isinstance(s, MafSplit) else s for s in model.annotations]
    streams = [source.evaluate(genome) for source in wholes]
    wanted = sorted({rule.both_in for rule in model.pair_rules if rule.both_in})
    factors = sorted({name for rule in model.pair_rules for name in rule.factor_annotations})
    for chromosome in genome.chromosomes:
        masks, terms = maf_masks(chromosome["MAF"].to_numpy()), []
        named = {BASE: pl.repeat(True, len(chromosome), eager=True)}
        for source, stream in zip(model.annotations, streams, strict=True):
            wanted_masks = (
                {c: masks[c] for c in source.classes} if isinstance(source, MafSplit) else {}
            )
            for column in map(_narrowed, next(stream)):
                named[column.name] = column
                terms += split_by_maf(column, wanted_masks) if wanted_masks else [column]
        named |= {term.name: term for term in terms}
        for key, names in (("`both_in`", wanted), ("`product` or `similarity`", factors)):
            if unknown := [name for name in names if name not in named]:
                raise InputError(
                    f"{key} names {unknown[0]!r}, and the model has no such annotation. "
                    + nearest(unknown[0], named)
                )
        members = [named[name].cast(pl.Boolean).alias(f"in:{name}") for name in wanted]
        yield terms, members + [named[n].cast(pl.Float64).alias(f"of:{n}") for n in factors]


def _narrowed(column: pl.Series) -> pl.Series:
    is_binary = column.dtype != pl.Boolean and ((column == 0) | (column == 1)).all()
    return column.cast(pl.Boolean) if is_binary else column


def _write_annotations(
    genome: Genome, model: Model, scored: list[Mask], scratch: Path
) -> tuple[SnpTerm, ...]:
    """Write each chromosome's annotations, and return the terms that they make."""
    stream, filled = _columns(genome, model), set()
    binary: dict[str, bool] = {}
    all_ones: dict[str, bool] = {}
    for index, chromosome in enumerate(genome.chromosomes):
        columns, members = next(stream)
        names = [column.name for column in columns]
        require_distinct([name for name in names if name != BASE])
        if index and (odd := set(names) ^ set(binary)):
            raise InputError(
                f"The annotations of chromosome {chromosome.name} differ from the others' in "
                f"{some(sorted(odd))}. Give every chromosome the same columns."
            )
        for column in columns:
            is_binary = column.dtype == pl.Boolean
            binary[column.name] = binary.get(column.name, True) and is_binary
            all_ones[column.name] = all_ones.get(column.name, True) and is_binary and column.all()
            if column.name not in filled and column.cast(pl.Boolean).any():
                filled.add(column.name)
        values = [column.alias(f"annot:{column.name}") for column in columns if column.name != BASE]
        table = pl.DataFrame([pl.Series("scored", scored[index]), *values, *members])
        table.write_ipc(scratch / f"annotations-{index}")
    if not all_ones.get(BASE, True):
        raise InputError(f"The annotation {BASE!r} must be 1 for every SNP. Rename that column.")
    if empty := [name for name in binary if name not in filled and not name.startswith("mbin")]:
        log.warning(
            "No SNP of the panel is in %s. If that is a surprise, check the genome build and the "
            "chromosomes.",
            some(empty),
        )
    alias = next((name for name in binary if all_ones[name] and name != BASE), None)
    aliases = dict(model.aliases)
    others = (
        SnpTerm(name, binary[name], aliases.get(name)) for name in binary if not all_ones[name]
    )
    return (SnpTerm(BASE, alias=alias), *others)
