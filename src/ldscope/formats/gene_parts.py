"""The genes and exons of a GTF or GFF3, as intervals."""

import polars as pl

from ldscope.errors import InputError
from ldscope.formats.chromosomes import chromosome_names
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.genes import IS_GENE, gtf_attribute, gtf_features
from ldscope.formats.intervals import PLACE_NAMES, check_places


def read_gene_parts(path: PathLike) -> pl.DataFrame:
    """Distinct `CHR START END PART`, covering START < BP <= END. `PART` is "gene" or "exon".

    In a GTF without gene rows, a gene spans all rows that have its `gene_id`.
    """
    path, is_exon = user_path(path), pl.col("kind").str.to_lowercase() == "exon"
    span = (pl.col("START").min(), pl.col("END").max())
    genes, exons, spans = [], [], []
    for rows in gtf_features(path):
        exons.append(rows.filter(is_exon).select(*PLACE_NAMES).unique())
        if len(found := rows.filter(IS_GENE)):
            genes.append(found.select(*PLACE_NAMES))
        elif not genes:
            spans.append(rows.group_by("CHR", gene=gtf_attribute("gene_id")).agg(*span))
    if spans and not genes:
        genes = [
            pl.concat(spans).drop_nulls("gene").group_by("CHR", "gene").agg(*span).drop("gene")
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
