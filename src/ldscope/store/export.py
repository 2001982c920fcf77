"""Write a store's scores as one table, or as the files of LDSC or LDSPEC with their companions."""

import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl
from xopen import xopen

from ldscope import progress
from ldscope.drafts import turn
from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike
from ldscope.formats.outputs import whole, working_folder, write_tsv
from ldscope.formats.score_files import ANNOT, AVGR, LDSPEC_SCORES, M_ALL, M_COMMON, PAIRS, SCORES
from ldscope.model.pairset import PairSet
from ldscope.store.manifest import ALL, COMMON
from ldscope.store.published.common import unused
from ldscope.store.reader import ScoreStore
from ldscope.store.totals import common_when_scored

TABLE_HEADER = rb"CHR\tSNP\tBP\tA1\tA2\tMAF\t(ld|dld|int):"  # a pattern for how one begins
logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = 50_000


def export_table(store: ScoreStore, out: Path) -> None:
    """A row a scored SNP and a column a score, to 7 digits, compressed if the name says so."""
    scores = store.manifest.score_columns + store.manifest.requested_columns
    columns = ["CHR", "SNP", "BP", "A1", "A2", "MAF", *scores]
    with whole(out) as draft, xopen(draft, "wb", threads=0) as file:
        for shard in progress.track(store.manifest.shards, "Exporting", "shards"):
            text = BytesIO()  # given the file, Polars would write past the compressor
            write_tsv(store.scores_at_alphas(shard, columns), text, header=shard.number == 1)
            file.write(text.getbuffer())


def export_ldsc(store: ScoreStore, out: PathLike, unweighted: slice) -> None:
    """Scores, M, annotations, frequencies and weights. The rows `unweighted` get no weight, which
    is how ldsc is told to leave SNPs out of its regression."""
    manifest, first = store.manifest, int(not store.manifest.has_base)
    terms = manifest.snp_terms[first:]
    names = _distinct([re.sub(r"\s", "_", term.alias or term.name) for term in terms])
    scale = "" if manifest.alpha == -1 else f"_S{1 + manifest.alpha:.10g}"
    headers = [f"{name if len(names) > 1 or first else ''}L2{scale}" for name in names]
    scores = {header: f"ld:{term.name}" for header, term in zip(headers, terms, strict=True)}
    if manifest.pair_terms or manifest.interaction_windows:
        logger.warning("LDSC's files hold no pair or interaction scores, so those are left out.")
    if manifest.convention == "ldspec":
        logger.warning("These scores follow `ldspec`, so they have no finite-panel correction.")
    _warn_of_collinear(store, first)
    weighted, row = np.ones(manifest.n_scored, np.bool_), 0
    weighted[unweighted] = False
    with _files(out, ".") as prefix:
        for chromosome in progress.track(manifest.chromosome_sizes, "Exporting", "chromosomes"):
            stem = prefix + chromosome
            table = store.scores_of(chromosome, ["CHR", "SNP", "BP", "weight_ld", *scores.values()])
            _write(f"{stem}{SCORES}.gz", table, ["CHR", "SNP", "BP"], scores)
            kept, row = table.filter(weighted[row : row + len(table)]), row + len(table)
            if manifest.has_weights and len(kept):
                file = f"{prefix}weights.{chromosome}{SCORES}.gz"
                _write(file, kept, ["CHR", "SNP", "BP"], {"L2": "weight_ld"})
            panel = _panel(store, chromosome)
            annotations = {n: f"annot:{term.name}" for n, term in zip(names, terms, strict=True)}
            if panel is not None:
                _write(f"{stem}{ANNOT}.gz", panel, ["CHR", "BP", "SNP", "CM"], annotations)
            if panel is not None and panel["MAF"].is_not_nan().any():
                _write(f"{stem}.frq", panel, ["CHR", "SNP", "A1", "A2", "MAF"], {})
            for side, suffix in ((ALL, M_ALL), (COMMON, M_COMMON)):
                m = _m(store, chromosome, side)[first:]
                if not np.isnan(m).any():
                    Path(stem + suffix).write_text("\t".join(f"{x:.15g}" for x in m) + "\n")


def _m(store: ScoreStore, chromosome: str, side: int) -> np.ndarray:
    """A chromosome's M. Where only the genome's is known, the first chromosome carries it."""
    manifest, total = store.manifest, store.sums.overlap[side, 0]
    if manifest.source is not None or manifest.convention != "standard":
        return total * (chromosome == manifest.shards[0].chromosome)
    maf, *annotations = store.panel_of(
        chromosome, ["MAF", *(f"annot:{t.name}" for t in manifest.snp_terms)]
    )
    p = maf.to_numpy().astype(np.float64)
    weights = (2 * p * (1 - p)) ** (1 + manifest.alpha)
    if side == COMMON:
        weights *= common_when_scored(p, manifest.convention)
    return np.array([weights @ values.to_numpy() for values in annotations])


def export_ldspec(store: ScoreStore, out: PathLike) -> None:
    """Scores, annotations, pair matrices and mean r."""
    manifest, first = store.manifest, int(not store.manifest.has_base)
    if any(term.weighted for term in manifest.pair_terms):
        raise InputError("LDSPEC's files cannot hold weighted pair terms. Export a table instead.")
    if manifest.alpha != -1:
        raise InputError("LDSPEC's files cannot say that alpha is not -1. Use --format ldsc.")
    if manifest.convention != "ldspec":
        logger.warning(
            "These scores follow `%s`, and a fit of LDSPEC's files follows `ldspec`, so its "
            "estimates will differ from the store's.",
            manifest.convention,
        )
    _warn_of_collinear(store, first)
    base, *others = manifest.snp_terms
    terms = manifest.snp_terms[first:]
    own = [base.alias or "all", *(term.alias or term.name for term in others)][first:]
    names = _distinct(["AN:" + re.sub(r"\s", "_", name.removeprefix("AN:")) for name in own])
    pair_names = _distinct(
        [_pair_name(t.alias or t.name, t.proximity) for t in manifest.pair_terms]
    )
    scores = {"E": "self_ld"} | {
        f"LD:{n}": f"ld:{t.name}" for n, t in zip(names, terms, strict=True)
    }
    scores |= {
        f"DLD:pAN:{n}": f"dld:{t.name}"
        for n, t in zip(pair_names, manifest.pair_terms, strict=True)
    }
    annotations = {name: f"annot:{term.name}" for name, term in zip(names, terms, strict=True)}
    with _files(out, ".c") as prefix:
        sizes = manifest.chromosome_sizes.items()
        for chromosome, size in progress.track(sizes, "Exporting", "chromosomes"):
            table = store.scores_of(chromosome, ["CHR", "SNP", "BP", *scores.values()])
            _write(f"{prefix}{chromosome}{LDSPEC_SCORES}.gz", table, ["CHR", "SNP", "BP"], scores)
            if (panel := _panel(store, chromosome)) is not None:
                file = f"{prefix}{chromosome}{ANNOT}.gz"
                _write(file, panel, ["CHR", "SNP", "BP", "CM"], annotations)
            pairs = store.pairs_of(chromosome)
            for k, name in enumerate(pair_names if manifest.has_pairs else []):
                matrix = Path(prefix).parent / f"{name}.c{chromosome}{PAIRS}"
                _write_matrix(matrix, pairs[pairs.term == k], size)
        mean_r = store.sums.mean_r[ALL]
        if pair_names and not np.isnan(mean_r).any():
            lines = (f"pAN:{name}\t{r:.9f}\n" for name, r in zip(pair_names, mean_r, strict=True))
            Path(prefix.removesuffix(".c") + AVGR).write_text("".join(lines))


def _pair_name(name: str, proximity: bool) -> str:
    """LDSPEC takes a term's name from its file's, and knows a proximity term by that name."""
    name = re.sub(r"[^\w-]", "_", name.removeprefix("pAN:"))
    if proximity == name.startswith("prox"):
        return name
    return ("proxy_" if proximity else "pairs_") + name


def _distinct(names: Sequence[str]) -> list[str]:
    taken = ["CHR", "SNP", "BP", "CM"]
    for name in names:
        taken.append(unused(name, taken))
    return taken[4:]


def _warn_of_collinear(store: ScoreStore, first: int) -> None:
    overlap = store.sums.overlap[ALL, first:, first:]
    is_known = overlap.size and np.isfinite(overlap).all()
    if is_known and np.linalg.matrix_rank(overlap) < len(overlap):
        logger.warning(
            "Some terms are empty or implied by the others. ldscope leaves those out of a fit; "
            "for another program, drop their columns."
        )


def _panel(store: ScoreStore, chromosome: str) -> pl.DataFrame | None:
    """All SNPs with their annotations, where those and the SNPs' names are known."""
    if not store.manifest.has_annotations:
        return None
    panel = store.panel_of(chromosome)
    if panel["SNP"].has_nulls():
        return None
    cm = pl.col("CM").fill_nan(0).fill_null(0) if "CM" in panel else pl.lit(0)
    return panel.with_columns(pl.col("BP").fill_null(0), CHR=pl.lit(chromosome), CM=cm)


def _write(file: str, table: pl.DataFrame, leading: list[str], renamed: Mapping[str, str]) -> None:
    """Tab-separated text with every digit, and 0 or 1 for a binary annotation."""
    header = [*leading, *renamed]
    columns = [table.get_column(name) for name in (*leading, *renamed.values())]
    columns = [c.cast(pl.UInt8) if c.dtype == pl.Boolean else c for c in columns]
    cells = pl.DataFrame([column.alias(str(i)) for i, column in enumerate(columns)])
    with xopen(file, "wb", threads=0) as opened:
        opened.write("\t".join(header).encode() + b"\n")
        for rows in cells.iter_slices(_ROWS_AT_ONCE):
            text = BytesIO()  # given the file, Polars would write past the compressor
            rows.write_csv(text, separator="\t", include_header=False, null_value="NA")
            opened.write(text.getbuffer())


def _write_matrix(file: Path, pairs: PairSet, size: int) -> None:
    from scipy import sparse

    _, first, second = pairs.unpack()
    upper = sparse.csr_matrix((np.ones(len(first), np.bool_), (first, second)), (size, size))
    sparse.save_npz(file, upper + upper.T)


@contextmanager
def _files(out: PathLike, before_chromosome: str) -> Iterator[str]:
    """Yield a prefix in a working folder, whose files then all move to `out`'s folder."""
    folder, name = os.path.split(os.path.expanduser(out))  # noqa: PTH111 - keeps a closing slash
    if Path(folder, name).is_dir():
        folder, name = str(Path(folder, name)), "scores"
    name = re.sub(r"(\.?c?@|\.)$", "", name) or "scores"
    moved: list[Path] = []
    with working_folder(Path(folder), out) as scratch:
        yield str(scratch / name) + before_chromosome
        places = {file: Path(folder, file.name) for file in sorted(scratch.iterdir())}
        with turn(Path(folder)):
            if in_the_way := [place for place in places.values() if place.exists()]:
                raise InputError(
                    f"{some(in_the_way, 3)}: already there. Give --out a prefix in a new folder, "
                    "or delete the earlier files."
                )
            try:
                for file, place in places.items():
                    moved.append(file.replace(place))
                moved.clear()
            finally:
                for file in moved:
                    file.unlink()
