"""LDSPEC's score files, with their annotations, pairs and mean r, as a store."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import progress
from ldscope.errors import InputError, some
from ldscope.formats.files import for_chromosome
from ldscope.formats.pair_matrix import pair_term_name, read_pair_matrix
from ldscope.formats.plink_text import read_variants
from ldscope.formats.score_files import (
    ANNOT,
    AVGR,
    LDSPEC_SCORES,
    PAIRS,
    Files,
    chromosome_in_name,
    read_avgr,
    read_score_file,
    stem_of,
)
from ldscope.formats.snp_table import read_annot
from ldscope.formats.text import open_table
from ldscope.model.pairset import PairSet
from ldscope.model.terms import PairTerm
from ldscope.store import totals
from ldscope.store.manifest import ALL, Sums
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

_FOLDERS_SEARCHED = 3  # the scores' own, and the two above it
Found = dict[str, dict[str, Path]]  # by chromosome, each term's file


def open_ldspec(spec: str, files: Files, named: Companions) -> HeldStore:
    """Read LDSPEC's scores, with whichever of their companions are found."""
    rows = ScoreRows.read(files, read_score_file)
    tables, lost = rows.usable()
    singles = {n.removeprefix("LD:"): i for i, n in enumerate(rows.names) if n.startswith("LD:")}
    doubles = {n.removeprefix("DLD:"): i for i, n in enumerate(rows.names) if n.startswith("DLD:")}
    names, notes, on_totals = list(singles), list[str](), list[str]()
    panel = _LdspecPanel.find(rows, names, list(doubles), named, notes, on_totals)
    whole, binary, n_snps = panel.totals()
    annotated = bool(panel.annot_files) or not names
    if annotated:
        full = np.flatnonzero(binary & (whole.sizes[ALL, 1:] == whole.sizes[ALL, 0]))
        base = int(full[0]) if len(full) else None
    else:
        base = names.index("AN:all") if "AN:all" in names else None
    terms, order = arrange_terms(names, binary.tolist(), base)
    places = [0, *(i + 1 for i in order if i != base)]
    sums = whole.of_terms(places)
    sums.pair_r[:] = sums.pair_counts * _mean_r(rows, list(doubles), named, on_totals)
    if annotated and not named.frq:
        on_totals.append(
            f"{spec} has no allele frequencies, so h2_common is blank. Give --frq for it."
        )

    scored = {chromosome: len(table) for chromosome, table in tables.items()}
    manifest = published_manifest(
        files,
        chromosome_shards(n_snps, scored),
        convention="ldspec",
        derived="as in the score files",
        snp_terms=terms,
        pair_terms=tuple(map(PairTerm.from_ldspec, doubles)),
        snps_removed=lost,
        source="ldspec",
        has_base=base is not None,
        has_weights=False,
        has_annotations=annotated,
        has_pairs=bool(panel.pair_files) or not doubles,
        notes=tuple(notes),
        notes_on_totals=tuple(on_totals),
    )
    in_order = [*(singles[names[i]] for i in order), *doubles.values()]
    numbers = {name: [i] for name, i in zip(manifest.score_columns, in_order, strict=True)}
    numbers |= {"self_ld": [0], "weight_ld": [in_order[0]]}

    def snps(chromosome: str) -> pl.DataFrame:
        table, values = panel.read(chromosome)
        known = zip(terms, places, strict=True) if annotated else ()
        return panel_table(table, tables[chromosome]["SNP"], {t.name: values[i] for t, i in known})

    return HeldStore(
        Path(spec),
        manifest,
        sums,
        lambda chromosome, wanted: score_table(chromosome, tables[chromosome], wanted, numbers),
        snps,
        lambda chromosome: panel.pairs(chromosome, n_snps[chromosome]),
        tuple(files.values()),
    )


@dataclass(frozen=True)
class _LdspecPanel:
    """The SNPs behind the scores, with their annotations and pairs where the files are found."""

    rows: ScoreRows
    names: list[str]
    pair_names: list[str]
    annot_files: Found
    pair_files: Found
    named: Companions
    frequencies: Frequencies

    @classmethod
    def find(
        cls,
        rows: ScoreRows,
        names: list[str],
        pair_names: list[str],
        named: Companions,
        notes: list[str],
        on_totals: list[str],
    ) -> "_LdspecPanel":
        header = cache(lambda file: open_table(file, ("CHR", "SNP", "BP")).names)
        annot = _find(rows, names, named.annot, ANNOT, header, "--annot")
        pairs = _find(rows, pair_names, named.pair_annot, PAIRS, _pair_terms_in, "--pair-annot")
        if names and not annot:
            on_totals.append(
                "No .annot files were found for the scores, so h2, SCV, enrichment and xi are "
                "blank. Put them beside the scores, or name them with `ldscope import --annot`."
            )
        if pair_names and not pairs:
            on_totals.append(
                f"No {PAIRS} files were found for the scores, so h2, cov and xi are blank. Put "
                "them beside the scores, or name them with `ldscope import --pair-annot`."
            )
        used = {f.parent for found in (annot, pairs) for of in found.values() for f in of.values()}
        elsewhere = used - {file.absolute().parent for file in rows.file_of.values()}
        if elsewhere and not (named.annot or named.pair_annot):
            notes.append(f"Annotations were taken from {some(sorted(elsewhere))}.")
        return cls(rows, names, pair_names, annot, pairs, named, Frequencies(named.frq))

    def read(self, chromosome: str) -> tuple[pl.DataFrame, list[NDArray]]:
        """`SNP BP MAF`; and ones, then each annotation, which is 0 where its file has no row."""
        file_of, listed = self.annot_files.get(chromosome, {}), {}
        for file in dict.fromkeys(file_of.values()):
            annot = read_annot(file)
            if annot.snps is None or not {"CHR", "BP"} <= set(annot.snps.columns):
                raise InputError(f"{file} needs the columns CHR, SNP and BP. Add them.")
            here = annot.snps["CHR"] == chromosome
            listed[file] = annot.snps.filter(here), annot.values.filter(here)
        scored = self.rows.tables[chromosome]
        if self.named.snps is None:
            snps = max([scored, *(ids for ids, _ in listed.values())], key=len)
        else:
            snps = read_variants(for_chromosome(self.named.snps, chromosome)).filter(CHR=chromosome)
        if absent := rows_in(scored["SNP"], snps["SNP"]).null_count():
            raise InputError(
                f"{self.named.snps or some(listed)} lacks {absent:,} of the scored SNPs on "
                f"chromosome {chromosome}. Give the files from which the scores were made."
            )
        values: dict[str, NDArray] = {}
        for file, (ids, table) in listed.items():
            if not ids["SNP"].equals(snps["SNP"]):
                table = _joined(file, table, rows_in(snps["SNP"], ids["SNP"]))
            values |= {n: table.get_column(n).to_numpy() for n in file_of if file_of[n] == file}
        snps = self.frequencies.join(chromosome, snps.select("SNP", "BP"), len(snps))
        return snps, [np.ones(len(snps), np.bool_), *(values[n] for n in self.names if values)]

    def pairs(self, chromosome: str, n_snps: int) -> PairSet:
        parts = []
        for k, name in enumerate(self.pair_names if self.pair_files else []):
            file = self.pair_files[chromosome][name]
            size, first, second = read_pair_matrix(file)
            if size != n_snps:
                raise InputError(
                    f"{file} is for {size:,} SNPs, and chromosome {chromosome} lists {n_snps:,}. "
                    "A file is cut short or from another panel. If the scores cover only some "
                    "SNPs, give the panel's .pvar or .bim to `ldscope import --snps`."
                )
            parts.append(PairSet.pack(k, first, second))
        return PairSet.concatenate(parts)

    def totals(self) -> tuple[Sums, NDArray[np.bool_], dict[str, int]]:
        """Sums for all SNPs and each annotation, which are binary, and the chromosomes' sizes."""
        n_pair_terms, parts, n_snps = len(self.pair_names), [], {}
        binary = np.ones(len(self.names), np.bool_)
        for chromosome in progress.track(self.rows.tables, "Reading annotations", "chromosomes"):
            snps, values = self.read(chromosome)
            sums = Sums.unknown(len(self.names) + 1, n_pair_terms)
            common = totals.common_when_published(snps["MAF"].to_numpy())
            n_snps[chromosome] = len(snps)
            if len(values) > len(self.names):
                binary &= np.array([column.dtype == np.bool_ for column in values[1:]], np.bool_)
            pairs = self.pairs(chromosome, len(snps)) if self.pair_files else None
            totals.count_into(sums, values, common, pairs)
            parts.append(sums)
        return sum(parts[1:], parts[0]), binary, n_snps


def _pair_terms_in(file: Path) -> list[str]:
    return [pair_term_name(file)]


def _joined(file: Path, table: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """An annotation on the panel's SNPs. Gaps are 0, but a missing end is a file cut short."""
    listed = rows.is_not_null().arg_true()
    if not len(listed) or (rows.has_nulls() and listed[-1] == len(listed) - 1):
        raise InputError(
            f"{file} stops after {len(listed):,} of its chromosome's {len(rows):,} SNPs. It is cut "
            "short or from another panel: fetch it again."
        )
    return pl.DataFrame([column.gather(rows).fill_null(strategy="zero") for column in table])


def _find(
    rows: ScoreRows,
    names: list[str],
    patterns: Sequence,
    suffix: str,
    terms_in: Callable[[Path], Iterable[str]],
    option: str,
) -> Found:
    """Every term's file on every chromosome, from the nearest folder that has any; or nothing."""
    scores = next(iter(rows.file_of.values())).absolute()
    for folder in [scores] if patterns else scores.parents[:_FOLDERS_SEARCHED]:
        nearby = [] if patterns or not names else sorted(folder.glob(f"*{suffix}*"))
        nearby = [file for file in nearby if file.name.removesuffix(".gz").endswith(suffix)]
        found: Found = {}
        for chromosome, score_file in rows.file_of.items():
            files = [for_chromosome(pattern, chromosome) for pattern in patterns]
            files += [
                f for f in nearby if chromosome_in_name(stem_of(f, suffix)) in (chromosome, None)
            ]
            holders = {name: [f for f in files if name in terms_in(f)] for name in names}
            found[chromosome] = {
                n: _one(held, score_file, suffix, option) for n, held in holders.items() if held
            }
        if any(found.values()) or (patterns and names):
            for chromosome, file_of in found.items():
                if absent := [name for name in names if name not in file_of]:
                    raise InputError(
                        f"No {suffix} file for chromosome {chromosome} holds {some(absent)}, which "
                        f"{scores.name} scores. Fetch it, or give `import` its {option}."
                    )
            return found
    return {}


def _one(files: list[Path], scores: Path, suffix: str, option: str) -> Path:
    """The only file, or the one that is named like the scores."""
    stem = Path(stem_of(scores, LDSPEC_SCORES)).name
    alike = [f for f in files if stem.startswith(Path(stem_of(f, suffix)).name)]
    if len(chosen := alike or files) > 1:
        raise InputError(
            f"{some(chosen)} could each belong to {scores}. Give `import` one as {option}."
        )
    return chosen[0]


def _mean_r(rows: ScoreRows, names: list[str], named: Companions, notes: list[str]) -> NDArray:
    scores = next(iter(rows.file_of.values()))
    files = [Path(named.avgr)] if named.avgr else sorted(scores.parent.glob(f"*{AVGR}"))
    tables = {file: read_avgr(file) for file in files if names}
    holders = [file for file, table in tables.items() if named.avgr or table.keys() & names]
    if not holders:
        if names:
            notes.append(
                f"No {AVGR} file was found for the scores, so h2, shrinkage and enrichment are "
                "blank. Put it beside them, or name it with `ldscope import --avgr`."
            )
        return np.full(len(names), np.nan)
    file = _one(holders, scores, AVGR, "--avgr")
    if absent := [name for name in names if name not in tables[file]]:
        raise InputError(f"{file} has no mean r for {some(absent)}. Fetch it again, or add them.")
    return np.array([tables[file][name] for name in names])
