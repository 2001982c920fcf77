"""Score files as `ldsc.py` reads them: every column a term, with its M and nothing else."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.engine.design import collinear
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError, some
from ldscope.formats.score_files import (
    ANNOT,
    FREQUENCIES,
    M_ALL,
    M_COMMON,
    SCORES,
    Files,
    beside,
    find_files,
    read_m,
    stem_of,
)
from ldscope.formats.snp_table import allele_columns, read_annot
from ldscope.formats.text import open_table
from ldscope.model.pairset import PairSet
from ldscope.model.terms import BASE, SnpTerm
from ldscope.regression.solve import dependencies
from ldscope.store.combine import combine
from ldscope.store.manifest import ALL, COMMON, Sums
from ldscope.store.published.common import Frequencies
from ldscope.store.published.ldsc import check_no_scores_lost, open_ldsc
from ldscope.store.reader import HeldStore, ScoreStore
from ldscope.store.totals import common_when_published, overlaps

logger = logging.getLogger(__name__)

Vector = NDArray[np.float64]
_AUTOSOMES = {str(number) for number in range(1, 23)}
_DECIMALS = 3
_LEADING = ("CHR", "SNP", "BP", "CM", "MAF")


def _found(prefix: str, *suffixes: str) -> Files:
    if not (files := find_files(prefix, *suffixes)):
        name = prefix.replace("@", "[1-22]") + suffixes[0]
        raise InputError(f"There is no {name}, compressed or not. Check the prefix.")
    return files


def _companion(file: Path, suffix: str, remedy: str) -> Path:
    stem = stem_of(file, SCORES)
    if (found := beside(stem, suffix)) is None:
        raise InputError(f"There is no {stem}{suffix}. Put it beside the scores{remedy}.")
    return found


@dataclass(frozen=True)
class ScoreFiles:
    """The files of one prefix, of which only a header has been read."""

    prefix: str
    files: Files
    names: list[str]

    @classmethod
    def find(cls, prefix: str) -> "ScoreFiles":
        files = _found(prefix, SCORES)
        check_no_scores_lost(files)
        if files.keys() & _AUTOSOMES and (others := [c for c in files if c not in _AUTOSOMES]):
            logger.warning(
                "As in ldsc, only chromosomes 1 to 22 of %s are read, and not %s. `ldscope h2` "
                "reads all.",
                prefix,
                some(others),
            )
            files = {name: file for name, file in files.items() if name in _AUTOSOMES}
        table = open_table(next(iter(files.values())), _LEADING)
        header = [name for i, name in enumerate(table.names) if i not in allele_columns(table)]
        return cls(prefix, files, [name for name in header if name.upper() not in ("", *_LEADING)])

    def m(self, common: bool) -> Vector:
        suffix, remedy = M_COMMON if common else M_ALL, ", or give --M"
        files = [_companion(file, suffix, remedy) for file in self.files.values()]
        return np.sum([read_m(file, len(self.names)) for file in files], axis=0)

    def read(self) -> ScoreStore:
        return open_ldsc(self.prefix, self.files, None)

    def as_terms(self, store: ScoreStore, names: Sequence[str], m: Vector) -> ScoreStore:
        """What `read` gave, under these names, in the file's order, with none taken for `base`."""
        columns = list(store.manifest.score_columns)
        is_base = [bool(re.fullmatch(rf"{BASE}(L2(_S.*)?)?", n, re.I)) for n in self.names]
        if store.manifest.has_base and any(is_base):  # a store puts it first
            columns.insert(is_base.index(True), columns.pop(0))
        own = {f"ld:{name}": column for name, column in zip(names, columns, strict=True)}

        def scores(chromosome: str, wanted: Sequence[str]) -> pl.DataFrame:
            theirs = [own.get(name, name) for name in wanted]
            table = store.scores_of(chromosome, theirs)
            return pl.DataFrame(dict(zip(wanted, table, strict=True)))

        manifest = replace(
            store.manifest,
            convention="standard",
            alpha=-1.0,
            snp_terms=(SnpTerm(BASE), *(SnpTerm(name, binary=False) for name in names)),
            interaction_windows=(),
            has_base=False,
        )
        sums, no_pairs = _sums(m), PairSet.concatenate([])
        panel, sources = store.panel_of, (store,)
        return HeldStore(store.path, manifest, sums, scores, panel, lambda _: no_pairs, sources)


@dataclass(frozen=True)
class RegressionScores:
    """The scores of --ref-ld, joined to the weights of --w-ld."""

    sets: list[ScoreFiles]
    names: list[str]  # each column's, with the number of its prefix
    m: Vector
    store: ScoreStore
    n_scored: int  # before the join
    n_weights: int

    @classmethod
    def open(
        cls, scores: Sequence[str], weights: str, *, common: bool, m: Sequence[float] | None = None
    ) -> "RegressionScores":
        """`m` takes the place of the M files."""
        sets, weighing = list(map(ScoreFiles.find, scores)), ScoreFiles.find(weights)
        if len(weighing.names) != 1:
            raise InputError(f"{weights} has {len(weighing.names)} scores. Weights must have one.")
        if unlike := [one.prefix for one in sets if one.files.keys() != sets[0].files.keys()]:
            raise InputError(
                f"{unlike[0]} has other chromosomes than {scores[0]}. Give all of each."
            )
        names = [[f"{name}_{i}" for name in one.names] for i, one in enumerate(sets)]
        stores = [one.read() for one in sets]  # first, as unlike headers explain unlike M files
        sizes = np.concatenate([one.m(common) for one in sets]) if m is None else np.array(m)
        edges = np.cumsum(list(map(len, names)))
        if len(sizes) != edges[-1] or not np.isfinite(sizes).all():
            raise InputError(f"--M needs {edges[-1]} numbers, one for each score.")
        parts = list(map(ScoreFiles.as_terms, sets, stores, names, np.split(sizes, edges[:-1])))
        weigher = parts[0] if weighing.files == sets[0].files else weighing.read()
        joined = _sized(combine(parts, weigher), sizes)
        _refuse_collinear(joined, [*chain(*names)])
        counts = parts[0].manifest.n_scored, weigher.manifest.n_scored
        return cls(sets, [*chain(*names)], sizes, joined, *counts)

    def overlaps(self, frq: str | None) -> Vector:
        """A'A with a first column of ones, over the SNPs that are common by `frq`, or else all."""
        frequencies = Frequencies(_found(frq, *FREQUENCIES) if frq else {})
        total = np.zeros((len(self.m) + 1, len(self.m) + 1))
        for name in self.sets[0].files:
            snps, columns = _annotations(self.sets, name)
            count = len(columns[0])
            maf = frequencies.join(name or "", snps, count)["MAF"].to_numpy()
            common = common_when_published(maf)
            total += overlaps([np.ones(count, np.bool_), *columns], common)[COMMON if frq else ALL]
        return total


def _refuse_collinear(store: ScoreStore, names: list[str]) -> None:
    """Scores have three decimals, so those of collinear annotations agree only to rounding."""
    if len(names) == 1:
        return
    gram, rounding = np.zeros((len(names), len(names))), np.zeros(len(names))
    for _, scores in ScoreSet(store).stream([f"ld:{name}" for name in names]):
        x = scores.astype(np.float64, copy=False)
        gram += x @ x.T
        rounding += ((x != 0) & (x == x.round(_DECIMALS))).sum(axis=1) * 0.01**_DECIMALS / 12
    for column, combination in dependencies(gram, rounding).items():
        if combination:
            raise collinear([names[i] for i in (*combination, column)])


def _sums(m: Vector) -> Sums:
    sums = Sums.unknown(len(m) + 1, 0)
    sums.sizes[:, 1:] = sums.overlap[:, 0, 1:] = sums.overlap[:, 1:, 0] = m
    return sums


def _sized(store: ScoreStore, m: Vector) -> ScoreStore:
    """With M as its only totals, and no note on those that are not known."""
    manifest = replace(store.manifest, has_weights=True, notes_on_totals=())
    return replace(store, manifest=manifest, sums=_sums(m))


def _annotations(
    sets: Sequence[ScoreFiles], chromosome: str | None
) -> tuple[pl.DataFrame | None, list[NDArray]]:
    """One chromosome's SNPs, if any file names them, and the annotations of all the sets."""
    snps: pl.DataFrame | None = None
    columns: list[NDArray] = []
    for one in sets:
        file = _companion(one.files[chromosome], ANNOT, ", or leave out --overlap-annot")
        annot = read_annot(file)
        if annot.values.width != len(one.names):
            raise InputError(
                f"{file} has {annot.values.width} annotations for {len(one.names)} scores. "
                "Put the annotations from which the scores were made beside them."
            )
        ids = [table["SNP"] for table in (snps, annot.snps) if table is not None]
        if columns and (
            len(annot.values) != len(columns[0]) or (ids and not ids[0].equals(ids[-1]))
        ):
            raise InputError(
                f"{file} lists other SNPs than the annotations before it. Make all from one .bim."
            )
        snps = annot.snps if snps is None else snps
        columns += [column.to_numpy() for column in annot.values]
    return snps, columns
