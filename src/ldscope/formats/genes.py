"""Gene lists, and gene models: GTF, GFF3, or ldsc's `GENE CHR START END` table."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ldscope.errors import InputError
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.intervals import PLACE_NAMES, check_places
from ldscope.formats.layout import name_key
from ldscope.formats.lines import line_chunks
from ldscope.formats.spellings import chromosome_names, every_name
from ldscope.formats.text import BATCH_BYTES, Column, open_table

_GENE_NAMES = (
    *("GENE_ID", "ENSEMBL_GENE_ID", "ENSGID", "GENE", "GENES", "GENE_NAME", "GENE_SYMBOL"),
    *("HGNC_SYMBOL", "SYMBOL"),
)
_OTHER_KEYS = ("ENTREZ", "ENTREZID", "ENTREZ_ID", "HGNC_ID", "STRAND")
_KEYS = {*_GENE_NAMES, *every_name(PLACE_NAMES), *_OTHER_KEYS}
_P_VALUE = re.compile(r"(ADJ.?)?[PQ](.?VAL(UE)?)?(.?ADJ)?|FDR")
_FEATURE_LINE = re.compile(rb"^[^#\t\n][^\t\n]*(\t[^\t\n]*){2}(\t\d+){2}\t[^\t\n]*\t[-+.?]\t", re.M)
_FIELDS = ["CHR", "source", "kind", "START", "END", "score", "strand", "phase", "attributes"]
_IS_GENE = pl.col("kind").str.to_lowercase().str.ends_with("gene")  # also pseudogene, ncRNA_gene
_SPAN = (pl.min("START"), pl.max("END"))
_LABELS = (("gene_id", "ID"), ("gene_name", "gene", "Name"))  # the first of each that a row has


def read_gene_list(path: PathLike) -> list[str]:
    """The distinct genes of a file with one a line, or of a table with a gene column."""
    table = open_table(path, _GENE_NAMES, headerless=True, ids=_GENE_NAMES).as_list()
    bare = table.layout.header is None
    indices = range(len(table.names)) if bare else [table.require(*_GENE_NAMES)]
    rows = table.read({str(index): Column(index) for index in indices})
    if rows.width > 1 and rows.height > 1:
        raise table.error(
            f"has {rows.width} columns and none is named GENE. "
            "Give one gene a line, or add a header."
        )
    genes = pl.concat(rows.get_columns()).drop_nulls().str.strip_chars(" \t\xa0,;")
    if not (distinct := genes.filter(genes != "").unique(maintain_order=True).to_list()):
        raise table.error("lists no genes. Check the file.")
    return distinct


def read_gene_values(path: PathLike, column: str) -> pl.DataFrame:
    """`GENE VALUE`, for the genes of a table that have a value in a column."""
    table = open_table(path, [*_GENE_NAMES, column], ids=_GENE_NAMES)
    gene, value = table.require(*_GENE_NAMES), table.require(column)
    rows = table.read({"GENE": Column(gene), "VALUE": Column(value, table.value_type(value))})
    rows = rows.select(pl.col("GENE").str.strip_chars(), pl.col("VALUE").cast(pl.Float64))
    if (rows := rows.drop_nulls()).is_empty() or rows["VALUE"].is_infinite().any():
        raise table.error(f"has no value, or an infinite one, in {column}. Correct that column.")
    return rows


def value_columns(path: PathLike) -> tuple[list[str], bool]:
    """A gene table's columns of varying numbers, and whether they are plainly its point.

    They are if one is 0 or 1 for each gene, or if the table has only a gene and a score. A P value
    beside each gene may only be why it was listed.
    """
    table = open_table(path, _GENE_NAMES, headerless=True, ids=_GENE_NAMES)
    others = {i: name for i, name in enumerate(table.names) if name and name_key(name) not in _KEYS}
    if not others:
        return [], False
    names, has_flags = [], False
    for index, cells in zip(others, table.read({str(i): Column(i) for i in others}), strict=True):
        cells = cells.str.to_uppercase().replace({"TRUE": "1", "FALSE": "0", "NA": None})
        numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
        if 2 * len(numbers) > cells.count() and numbers.n_unique() > 1:
            names.append(others[index])
            has_flags |= set(numbers.unique()) == {0, 1}
    is_score = len(others) == len(names) == 1 and not _P_VALUE.fullmatch(name_key(names[0]))
    return names, has_flags or is_score


def read_gene_model(path: PathLike) -> pl.DataFrame:
    """`GENE CHR START END`, covering START < BP <= END: a row for each of a gene's names."""
    path = user_path(path)
    chunks = line_chunks(path, 1 << 20)
    head = next(chunks, b"") + next(chunks, b"")
    genes = _from_features(path) if _FEATURE_LINE.search(head) else _from_table(path)
    check_places(path, genes)
    names = genes.unpivot(index=list(PLACE_NAMES), value_name="GENE").drop_nulls("GENE")
    if names.is_empty():
        raise InputError(
            f"{path} describes no genes. Give a GTF whose rows have a gene_id, a GFF3 with gene "
            "rows, or a table of GENE CHR START END."
        )
    return names.select("GENE", chromosome_names(names["CHR"]), pl.col("START") - 1, "END").unique(
        maintain_order=True
    )


def _from_table(path: Path) -> pl.DataFrame:
    table = open_table(path, [*_GENE_NAMES, *every_name(PLACE_NAMES)], ids=_GENE_NAMES)
    labels = {table.require("GENE", *_GENE_NAMES), *map(table.find, _GENE_NAMES)}
    columns = {str(index): Column(index) for index in labels if index is not None}
    for name, spellings in PLACE_NAMES.items():
        kind = pl.String if name == "CHR" else pl.Int64
        columns[name] = Column(table.require(*spellings), kind, required=True)
    return table.read(columns)


def _from_features(path: Path) -> pl.DataFrame:
    """The gene rows or, in a GTF that has none, the span of each transcript."""
    genes, transcripts = [], []
    key = ["CHR", "0", "1", "transcript"]
    for rows in _gtf_features(path):
        if len(found := rows.filter(_IS_GENE)):
            genes.append(found.select(*PLACE_NAMES, *_labels(_LABELS)))
        elif not genes:
            labels = _labels((("gene_id",), ("gene_name",)))
            named = rows.with_columns(*labels, transcript=_gtf_attribute("transcript_id"))
            transcripts.append(named.group_by(key).agg(*_SPAN))
    if genes:
        return pl.concat(genes)
    return pl.concat(transcripts).group_by(key).agg(*_SPAN).drop("transcript")


def _gtf_features(path: Path) -> Iterator[pl.DataFrame]:
    for chunk in line_chunks(path, BATCH_BYTES):
        text, sequences, _ = chunk.decode(errors="replace").partition("##FASTA")
        lines = pl.Series(text.split("\n"))
        lines = lines.filter(~lines.str.contains(r"^(#|track\s|browser\s|\s*$)"))
        rows = lines.str.splitn("\t", 9).struct.rename_fields(_FIELDS).struct.unnest()
        rows = rows.cast({"START": pl.Int64, "END": pl.Int64}, strict=False)
        broken = rows["attributes"].is_null() | rows["START"].is_null() | rows["END"].is_null()
        if not chunk.endswith(b"\n"):
            broken |= lines.str.count_matches('"', literal=True) % 2 == 1
        if broken.any():
            raise InputError(
                f"{path} has a line that is not the nine tab-separated fields of a GTF or GFF3: "
                f"{lines.filter(broken)[0][:80]!r}. If the file is truncated, fetch it again."
            )
        yield rows
        if sequences:
            return


def _labels(labels: tuple[tuple[str, ...], ...]) -> list[pl.Expr]:
    return [
        pl.coalesce(map(_gtf_attribute, keys)).str.replace("^gene[:-]", "").alias(str(number))
        for number, keys in enumerate(labels)
    ]


def _gtf_attribute(key: str) -> pl.Expr:
    """The value in `key "value";` or `key=value;`."""
    return pl.col("attributes").str.extract(rf'(?:^"?|;)\s*{key}[ =]"*([^";]+)')


def read_gene_parts(path: PathLike) -> pl.DataFrame:
    """Distinct `CHR START END PART`, covering START < BP <= END. `PART` is "gene" or "exon".

    In a GTF without gene rows, a gene spans all rows that have its `gene_id`.
    """
    path, is_exon = user_path(path), pl.col("kind").str.to_lowercase() == "exon"
    genes, exons, spans = [], [], []
    for rows in _gtf_features(path):
        exons.append(rows.filter(is_exon).select(*PLACE_NAMES).unique())
        if len(found := rows.filter(_IS_GENE)):
            genes.append(found.select(*PLACE_NAMES))
        elif not genes:
            spans.append(rows.group_by("CHR", gene=_gtf_attribute("gene_id")).agg(*_SPAN))
    if spans and not genes:
        genes = [
            pl.concat(spans).drop_nulls("gene").group_by("CHR", "gene").agg(*_SPAN).drop("gene")
        ]
    if not any(map(len, genes)):
        raise InputError(
            f"{path} describes no genes. Give a GTF whose rows have a gene_id, or a GFF3 with "
            "gene rows."
        )
    parts = pl.concat(
        pl.concat(found).with_columns(PART=pl.lit(part))
        for part, found in (("gene", genes), ("exon", exons))
    )
    check_places(path, parts)
    parts = parts.with_columns(CHR=chromosome_names(parts["CHR"]), START=pl.col("START") - 1)
    return parts.unique().sort(pl.all())
