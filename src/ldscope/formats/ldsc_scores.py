"""The scores and totals of LDSC, PolyFun and i-LDSC (.l2.ldscore, .l2.M) and of LDSPEC."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.annot import allele_columns
from ldscope.formats.lines import line_chunks
from ldscope.formats.score_files import read_scores
from ldscope.formats.spellings import ALLELE_NAMES, every_name
from ldscope.formats.text import Column, open_table

SCORES, M_ALL, M_COMMON, ANNOT = ".l2.ldscore", ".l2.M", ".l2.M_5_50", ".annot"
FREQUENCIES = (".frq", ".afreq")
_LEADING = ("CHR", "SNP", "BP", "CM", "MAF")
LDSPEC_SCORES, PAIRS, AVGR = "_score.tsv", ".pannot_mat.npz", ".avgr"


def read_ldscore(path: Path) -> tuple[list[str], dict[str, pl.DataFrame]]:
    """The scores' names, and by chromosome `SNP BP` and the scores, named "0", "1" and so on."""
    table = open_table(path, [*_LEADING, *every_name(ALLELE_NAMES)])
    alleles = allele_columns(table)
    leading = {table.find(name) for name in _LEADING} | alleles
    indices = [i for i, name in enumerate(table.names) if name and i not in leading]
    if not indices:
        raise table.error("has no column of scores, such as L2. Check that it is the right file.")
    scores = {str(number): index for number, index in enumerate(indices)}
    rows = read_scores(table, scores, pl.Float64, sorted(alleles))
    return [table.names[i] for i in indices], rows


def read_m(path: Path, n_scores: int) -> NDArray[np.float64]:
    """Each score's sum of its annotation."""
    try:
        sums = np.array([float(x) for chunk in line_chunks(path, 1 << 16) for x in chunk.split()])
    except InputError:
        raise
    except ValueError:
        sums = np.empty(0)
    if len(sums) != n_scores or not np.isfinite(sums).all():
        raise InputError(
            f"{path} should hold {n_scores} number(s), one for each score beside it. It is cut "
            "short or belongs to other scores: fetch it again."
        )
    return sums


def read_score_file(path: Path) -> tuple[list[str], dict[str, pl.DataFrame]]:
    """The names (`E`, `LD:...`, `DLD:...`), and by chromosome `SNP BP` and "0", "1" and so on."""
    table = open_table(path, ("CHR", "SNP", "BP", "E"))
    indices = [i for i, name in enumerate(table.names) if name.startswith(("LD:", "DLD:"))]
    if not indices:
        raise table.error("has no LD: or DLD: columns. Check that it is LDSPEC's score file.")
    names = ["E", *(table.names[i] for i in indices)]
    scores = {str(number): index for number, index in enumerate([table.require("E"), *indices])}
    return names, read_scores(table, scores, pl.Float32)


def read_avgr(path: Path) -> dict[str, float]:
    """Each pair term's mean r."""
    table = open_table(path, (), headerless=True)
    if len(table.names) != 2:
        raise table.error("should have two columns: a pair term and its mean r. Check the file.")
    rows = table.read({"term": Column(0, required=True), "r": Column(1, pl.Float64)})
    return dict(rows.drop_nulls().iter_rows())
