"""The score files of LDSC and i-LDSC, with their companions, as a store."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import progress
from ldscope.arrays import Floats
from ldscope.errors import InputError, some
from ldscope.formats.files import for_chromosome
from ldscope.formats.score_files import (
    ANNOT,
    FREQUENCIES,
    M_ALL,
    M_COMMON,
    SCORES,
    Files,
    beside,
    find_files,
    read_ldscore,
    read_m,
    read_score_maf,
    stem_of,
)
from ldscope.formats.snp_table import read_annot
from ldscope.model.pairset import PairSet
from ldscope.model.terms import BASE, COMMON_MAF
from ldscope.store.manifest import ALL, COMMON, Sums
from ldscope.store.published.common import (
    Companions,
    Frequencies,
    ScoreRows,
    arrange_terms,
    chromosome_shards,
    panel_table,
    published_manifest,
    rows_in,
    score_table,
)
from ldscope.store.reader import HeldStore
from ldscope.store.totals import common_when_published, overlaps
from ldscope.thresholds import M_ROUNDING

_LDSC_NAME = re.compile(r"(?P<term>.*?)(L2)?(_S(?P<exponent>-?\d+\.?\d*))?", re.IGNORECASE)
_ILDSC_NAME = re.compile(r".*R2_(?P<alpha>-?\d+\.?\d*)")
_ILDSC_WINDOW = re.compile(r"win_?(\d+)")


def open_ldsc(spec: str, files: Files, named: Companions | None) -> HeldStore:
    """Without `named`, as for weights, no companion is read."""
    rows = ScoreRows.read(files, read_ldscore)
    tables, lost = rows.usable()
    names, alpha, windows, program = _read_names(rows)
    m, annot = np.full((2, len(names)), np.nan), None
    notes, on_totals = list[str](), list[str]()
    if named is not None:
        check_no_scores_lost(files)
        m = np.array([_summed_m(files, end, len(rows.names)) for end in (M_ALL, M_COMMON)])
        m = m[:, : len(names)]
        if program == "ldsc" and alpha == -1:
            annot = _Annotations.find(rows, names, named)

    totals = annot.totals() if annot else None
    if totals:
        names, binary, base = totals.names, totals.binary, totals.all_ones
    else:
        binary = list((np.isnan(m) | (m == m.round())).all(axis=0) | (alpha != -1))
        base = next((i for i, name in enumerate(names) if name.lower() == BASE), None)
        base = 0 if len(names) == 1 and (names == [""] or program == "ildsc") else base
        names = [name or BASE for name in names]
    terms, order = arrange_terms(names, binary, base)
    overlap = _overlap(spec, totals, m, base, on_totals)
    places = [0, *(i + 1 for i in order if i != base)]
    sums = Sums.unknown(len(terms), 0)
    sums.overlap[:] = overlap[:, places][:, :, places]
    if alpha == -1:
        sums.sizes[:] = sums.overlap[:, 0]

    scored = {chromosome: len(table) for chromosome, table in tables.items()}
    if len(names) > 1 and base is None:
        notes.append(f"{spec} has no all-SNP score, so `base` has no coefficient.")
    if windows == (0,):
        notes.append(f"The name of {spec} has no win_<SNPs>, so the window is left blank.")
    manifest = published_manifest(
        files,
        chromosome_shards(totals.n_snps if totals else scored, scored),
        convention="ildsc" if program == "ildsc" else "standard",
        alpha=alpha,
        snp_terms=terms,
        interaction_windows=windows,
        snps_removed=lost,
        source=program,
        has_base=base is not None,
        has_weights=len(names) == 1 and base is not None,
        has_annotations=annot is not None,
        notes=tuple(notes),
        notes_on_totals=tuple(on_totals),
    )
    columns = zip(manifest.score_columns, [*order, *range(1, 1 + len(windows))], strict=True)
    numbers = {name: [number] for name, number in columns}
    numbers["weight_ld"] = order if base is None else [base]

    maf_in = cache(read_score_maf)  # few fits need it, so it is read only when it is asked for

    def scores(chromosome: str, wanted: Sequence[str]) -> pl.DataFrame:
        table = score_table(chromosome, tables[chromosome], wanted, numbers)
        if (
            "MAF" in wanted
            and (own := maf_in(rows.file_of[chromosome]).get(chromosome)) is not None
        ):
            maf = own["MAF"].gather(rows_in(tables[chromosome]["SNP"], own["SNP"]))
            return table.with_columns(maf.fill_null(np.nan))
        return table

    def panel(chromosome: str) -> pl.DataFrame:
        ids = tables[chromosome]["SNP"]
        if annot is None:
            return panel_table(tables[chromosome], ids, {})
        snps, values, _ = annot.read(chromosome)
        return panel_table(
            snps, ids, {t.name: values[i] for t, i in zip(terms, places, strict=True)}
        )

    return HeldStore(
        Path(spec),
        manifest,
        sums,
        scores,
        panel,
        lambda _: PairSet.concatenate([]),
        tuple(files.values()),
    )


def _read_names(rows: ScoreRows) -> tuple[list[str], float, tuple[int, ...], str]:
    """The additive scores' annotations, alpha, any interaction window, and the program."""
    file = next(iter(rows.file_of.values()))
    ildsc = [found for name in rows.names if (found := _ILDSC_NAME.fullmatch(name))]
    if len(ildsc) == len(rows.names) <= 2:
        width = _ILDSC_WINDOW.search(file.name) or _ILDSC_WINDOW.search(file.parent.name)
        windows = (int(width[1]) // 2 if width else 0,)
        return [BASE], 0 - float(ildsc[0]["alpha"]), windows[: len(ildsc) - 1], "ildsc"
    parts = [found for name in rows.names if (found := _LDSC_NAME.fullmatch(name))]
    exponents = {float(part["exponent"] or 0) if part[2] else 0 for part in parts}
    if len(exponents) > 1:
        raise InputError(f"{file} mixes scores of several --pq-exp. Keep those of one.")
    names = [part["term"] if part[2] else part[0] for part in parts]
    return names, exponents.pop() - 1.0, (), "ldsc"


def check_no_scores_lost(files: Files) -> None:
    """A chromosome that has its M but not its scores has lost a file."""
    chromosome, file = next(iter(files.items()))
    stem = stem_of(file, SCORES)
    if chromosome is None or not stem.endswith(chromosome):
        return
    others = find_files(stem.removesuffix(chromosome) + "@", M_COMMON, M_ALL)
    if absent := [name for name in others if name not in files]:
        raise InputError(
            f"{others[absent[0]]} has no {SCORES}.gz beside it: the scores of chromosome "
            f"{some(absent, 22)} are missing. Fetch them again."
        )


def _companions(files: Collection[Path], *suffixes: str) -> dict[Path, Path]:
    """Each score file's companion, if any has one."""
    found = {f: other for f in files if (other := beside(stem_of(f, SCORES), *suffixes))}
    if found and (lacking := [file.name for file in dict.fromkeys(files) if file not in found]):
        raise InputError(
            f"There is no {suffixes[0]} file beside {some(lacking)}, though the other chromosomes "
            "have one. Fetch it again."
        )
    return found


def _summed_m(files: Files, suffix: str, n_scores: int) -> Floats:
    parts = [read_m(file, n_scores) for file in _companions(files.values(), suffix).values()]
    return np.sum(parts, axis=0) if parts else np.full(n_scores, np.nan)


@dataclass(frozen=True)
class _Totals:
    names: list[str]
    binary: list[bool]
    all_ones: int | None
    overlap: Floats  # with a first row and column for all SNPs
    n_snps: dict[str, int]
    tied: Floats  # the sum of |a| at a MAF of exactly 5%, where rounding decides what is common


@dataclass(frozen=True)
class _Annotations:
    """The .annot files from which the scores were made."""

    rows: ScoreRows
    names: list[str]
    files: dict[str, Path]
    frequencies: Frequencies

    @classmethod
    def find(cls, rows: ScoreRows, names: list[str], named: Companions) -> "_Annotations | None":
        if len(named.annot) > 1:
            raise InputError("LDSC scores have one annotation file a chromosome. Give one --annot.")

        def by_chromosome(*suffixes: str) -> dict:
            found = _companions(rows.file_of.values(), *suffixes)
            return {c: found[file] for c, file in rows.file_of.items() if found}

        files = {c: for_chromosome(pattern, c) for pattern in named.annot for c in rows.tables}
        if not (files := files or by_chromosome(ANNOT)):
            return None
        return cls(rows, names, files, Frequencies(named.frq or by_chromosome(*FREQUENCIES)))

    def read(self, chromosome: str) -> tuple[pl.DataFrame, list[NDArray], list[str]]:
        """A chromosome's SNPs; ones, then each score's annotation; and the annotations' names."""
        file = self.files[chromosome]
        annot = read_annot(file)
        snps, values = annot.snps, annot.values
        if sum(other == file for other in self.files.values()) > 1 and (
            snps is None or "CHR" not in snps
        ):
            raise InputError(f"{file} has no CHR column. Give a file for each chromosome.")
        if snps is not None and "CHR" in snps and not (here := snps["CHR"] == chromosome).all():
            snps, values = snps.filter(here), values.filter(here)
        # PolyFun adds no L2 to a name, so the end of one such as FOXL2 is the annotation's own.
        pairs = zip(self.rows.names, self.names, strict=True)
        names = [whole if whole in values and name not in values else name for whole, name in pairs]
        if values.width == len(names) and not set(names) & set(values.columns) - {BASE}:
            names = values.columns  # by position, as in ldsc; the M files check it
        if absent := [name or "L2" for name in names if name not in values.columns]:
            raise InputError(
                f"{file} has no column for the scores {some(absent)}. Put the annotations from "
                "which the scores were made beside them, or move this file away."
            )
        scored = self.rows.tables[chromosome]["SNP"]
        if snps is None:
            unlisted = len(scored) - len(values)
        else:
            unlisted = len(scored) - int(scored.is_in(snps["SNP"].implode()).sum())
        if unlisted > 0:
            raise InputError(
                f"{file} lacks {unlisted:,} of the scored SNPs. It is cut short or belongs to "
                "other scores: fetch it again."
            )
        columns = [values.get_column(name).to_numpy() for name in names]
        snps = self.frequencies.join(chromosome, snps, len(values))
        return snps, [np.ones(len(values), np.bool_), *columns], names

    def totals(self) -> _Totals:
        overlap = np.zeros((2, len(self.names) + 1, len(self.names) + 1))
        binary, n_snps = np.ones(len(self.names), np.bool_), {}
        tied = np.zeros(len(self.names))
        for chromosome in progress.track(self.rows.tables, "Reading annotations", "chromosomes"):
            snps, values, names = self.read(chromosome)
            maf = snps["MAF"].to_numpy()
            overlap += overlaps(values, common_when_published(maf))
            ties = np.flatnonzero(np.isclose(maf, COMMON_MAF))
            tied += [np.abs(column[ties]).sum() for column in values[1:]]
            binary &= [column.dtype == np.bool_ for column in values[1:]]
            n_snps[chromosome] = len(snps)
        full = np.flatnonzero(binary & (overlap[ALL, 0, 1:] == overlap[ALL, 0, 0]))
        all_ones = int(full[0]) if len(full) else None
        return _Totals(names, binary.tolist(), all_ones, overlap, n_snps, tied)


def _overlap(
    spec: str, totals: _Totals | None, m: Floats, base: int | None, notes: list[str]
) -> Floats:
    """The overlaps of all SNPs and each score's annotation; NaN where the files do not tell."""
    count = m.shape[1]
    overlap = np.full((2, count + 1, count + 1), np.nan)
    if totals:
        overlap = _checked(spec, totals, m, notes)
        if np.isnan(overlap[COMMON, 0, 0]) and (count > 1 or base is None):
            notes.append(
                f"{spec} has no allele frequencies, so h2 and enrichment by term are blank for "
                "common SNPs. Give --frq, as for ldsc's --frqfile."
            )
    elif base is None and count > 1:
        overlap[:, 1:, 1:], overlap[:, 0, 0] = m[:, None] * np.eye(count), m.sum(axis=1)
        notes.append(
            f"{spec} has no .annot files, so its terms are taken not to overlap, as in ldsc "
            "without --overlap-annot. If they do, only the totals and tau hold."
        )
    elif count > 1 or base is None:
        notes.append(
            f"{spec} comes without usable .annot files, so the overlaps are not known, and h2 and "
            "enrichment by term are blank. Put them beside the scores, and give --frq."
        )
    overlap[:, 0, 1:] = overlap[:, 1:, 0] = np.where(np.isnan(m), overlap[:, 0, 1:], m)
    if base is not None:
        overlap[:, 0, 0] = overlap[:, 0, base + 1]
    for side, suffix, blank in ((COMMON, M_COMMON, "h2"), (ALL, M_ALL, "h2_all")):
        if np.isnan(overlap[side, 0, 1:]).any():
            notes.append(f"{spec} has no {suffix} files, so {blank} is blank.")
    return overlap


def _checked(spec: str, totals: _Totals, m: Floats, notes: list[str]) -> Floats:
    """The annotations' overlaps, if their sums are those that the scorer wrote down."""
    overlap = totals.overlap.copy()
    sums, squares = overlap[:, 0, 1:], overlap.diagonal(axis1=1, axis2=2)[:, 1:]
    scale = np.where(totals.binary, squares, np.sqrt(squares * overlap[:, :1, 0]))
    slack = M_ROUNDING * scale + 1
    slack[COMMON] += totals.tied
    differs = np.abs(sums - m) > slack
    # The scorer leaves out rare and monomorphic SNPs, which the annotation still lists.
    short = differs[ALL] & np.array(totals.binary) & (sums[ALL] < m[ALL])
    for side, suffix, wrong in ((ALL, M_ALL, short), (COMMON, M_COMMON, differs[COMMON])):
        if wrong.any():
            c = int(wrong.argmax())
            raise InputError(
                f"{spec}: {totals.names[c]} sums to {sums[side, c]:,.0f} in the annotations, but "
                f"to {m[side, c]:,.0f} in the {suffix} files. The .annot, .frq or {suffix} files "
                "are cut short or from another panel: use those that came with the scores."
            )
    if differs[ALL].any():
        overlap[ALL] = np.nan
        notes.append(
            f"The annotations of {spec} do not sum to its {M_ALL}, so h2_all by term is blank."
        )
    return overlap
