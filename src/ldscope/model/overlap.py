"""Refuse a list of SNPs that has next to none of the panel's, where it should have more.

Counts alone cannot tell: a genome-wide list has few of one chromosome's SNPs, and rightly so. So
only those entries are held against a list that cannot be elsewhere in the genome.
"""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from ldscope.errors import InputError, some
from ldscope.formats.spellings import chromosome_aliases, chromosome_names
from ldscope.model.chromosome import Chromosome
from ldscope.thresholds import ENOUGH_SHARED_SNPS, FEW_SHARED_SNPS, TRACE_SHARED_SNPS

_WHOLE_GENOME = 20  # chromosomes
_SHIFT = 1009  # base pairs, to count the matches that come by chance
_PLACE = r"^(?:(?<CHR>[^:]+):|(?<NUMBER>(?:chr)?(?:\d+|[XY]))_)(?<BP>\d{1,12})(?:\D|$)"
_ID = pl.col("SNP")
_STYLE = (  # such as rs0, 0:0, chr0:0:A:A, or "" for any other
    pl.when(_ID.str.contains(r"^rs\d"))
    .then(pl.lit("rs0"))
    .when(_ID.str.contains(_PLACE))
    .then(_ID.str.replace(r"^(chr)?(?:[^:]+(:)|[^_]+(_))\d+", "${1}0${2}${3}0"))
    .otherwise(pl.lit(""))
    .str.replace_all(r"[A-Z]+", "A")
)


def require_overlap(
    source: object, snps: pl.DataFrame, panel: Sequence[Chromosome], by_place: str | None = None
) -> None:
    """Check a file's `SNP`, or `CHR BP`, against all that the panel lists, in use or not.

    An ID that fits the pattern `by_place` also finds the SNP at the place that it spells.
    """
    if "SNP" not in snps:
        places = pl.concat_str("CHR", "BP", separator=":")
        snps, by_place = snps.with_columns(SNP=places), ":"
    entries = (
        snps.select(pl.col("^(SNP|CHR)$")).drop_nulls("SNP").unique("SNP", maintain_order=True)
    )
    found, n_panel = pl.repeat(False, len(entries), eager=True), sum(c.n_listed for c in panel)
    for chromosome in panel:
        found |= entries["SNP"].is_in(chromosome.listed.select("SNP").collect()["SNP"].implode())
    if found.any() and 2 * found.sum() >= min(len(entries), n_panel):
        return

    rows = _located(entries, panel)
    is_place = _ID.str.contains(by_place) if by_place else pl.lit(False)
    found |= rows.select(is_place & pl.col("at_a_snp")).to_series()
    n_found, here = int(found.sum()), found | rows["inside"]
    n_unplaced = rows["inside"].filter(~found).null_count()
    foreign = _has_other_style(rows.filter(~is_place), panel, len(rows))
    if not foreign and n_found >= max(ENOUGH_SHARED_SNPS, 2 * rows["shifted"].sum()):
        return
    n_due = int(here.fill_null(foreign or len(panel) >= _WHOLE_GENOME).sum())
    few = n_found < (0.5 if foreign else FEW_SHARED_SNPS) * min(n_due, n_panel)
    if few or n_found < TRACE_SHARED_SNPS * min(n_unplaced, n_panel):
        absent = rows["SNP"].filter(~found & here.fill_null(True))
        ours = panel[0].listed.head(3).select("SNP", "BP").collect().rows()
        names = (f"{snp} at {panel[0].name}:{bp}" if by_place else snp for snp, bp in ours)
        raise InputError(
            f"{source} and the panel have {f'only {n_found:,}' if n_found else 'no'} SNPs in "
            f"common, of its {len(rows):,} and the panel's {n_panel:,}: it has "
            f"{some(absent.head(3))}, and the panel has {some(names)}. Name the SNPs as the panel "
            "does, in its genome build. If so few are meant, remove the others from the file."
        )


def _located(entries: pl.DataFrame, panel: Sequence[Chromosome]) -> pl.DataFrame:
    """`SNP BP`, and whether each is `inside` the panel's stretches (null if it does not say).

    `at_a_snp` marks the places of the panel's SNPs, and `shifted` those that are so when moved.
    """
    parts = entries["SNP"].str.extract_groups(_PLACE).struct.unnest()
    names = chromosome_names(parts["CHR"].fill_null(parts["NUMBER"]))
    names = entries["CHR"].fill_null(names) if "CHR" in entries else names
    names = names.replace(chromosome_aliases({chromosome.name for chromosome in panel}))
    rows = pl.DataFrame({"SNP": entries["SNP"], "CHR": names, "BP": parts["BP"].cast(pl.Int64)})
    rows = rows.with_columns(
        inside=pl.when(pl.col("CHR").is_not_null()).then(False), at_a_snp=False, shifted=False
    )
    for chromosome in panel:
        own, bp = pl.col("CHR") == chromosome.name, pl.col("BP")
        theirs = chromosome.listed.select(bp.cast(pl.Int64)).collect()["BP"]
        flags = {
            "inside": bp.is_between(theirs.min(), theirs.max()).fill_null(True),
            "at_a_snp": bp.is_in(theirs.implode()).fill_null(False),
            "shifted": (bp + _SHIFT).is_in(theirs.implode()).fill_null(False),
        }
        rows = rows.with_columns(
            **{name: pl.when(own).then(flag).otherwise(name) for name, flag in flags.items()}
        )
    return rows


def _has_other_style(rows: pl.DataFrame, panel: Sequence[Chromosome], n_entries: int) -> bool:
    """Whether most of a file's entries are IDs in a style that few of the panel's have."""
    styles: Counter[str] = Counter()
    for chromosome in panel:
        styles.update(
            dict(chromosome.listed.group_by(_STYLE.alias("style")).len().collect().rows())
        )
    usual = [style for style, count in styles.items() if count >= FEW_SHARED_SNPS * styles.total()]
    return 2 * len(rows.filter(~_STYLE.is_in(usual))) > n_entries
