"""What `ldsc.py --l2` computes: LD scores in ldsc's windows, with their M."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope import drafts
from ldscope.errors import InputError
from ldscope.formats.files import user_path
from ldscope.formats.genotypes import find_genotypes
from ldscope.formats.snp_table import read_annot, read_snp_list
from ldscope.formats.text import Column, open_table
from ldscope.model.overlap import require_overlap
from ldscope.model.terms import COMMON_MAF
from ldscope.model.window import Bounds, Window
from ldscope.quotas import thread_count
from ldscope.scoring.derived import DerivedAlleles
from ldscope.scoring.inputs.genotypes import GenotypeInput
from ldscope.scoring.panel import Panel, read_panel
from ldscope.scoring.shard import AnyVariant, chunk_rounded, plain_scores
from ldscope.shared_settings import blas_threads


@dataclass(frozen=True)
class ContinuousBins:
    """A file of `SNP value`, to cut into right-closed bins."""

    name: str
    path: str
    breaks: Sequence[float]


@dataclass(frozen=True)
class LdScores:
    """Arrays have a column for each SNP in use."""

    snps: pl.DataFrame  # CHR BP SNP CM MAF
    names: list[str]  # of the annotations; none for the plain LD score
    annotations: list[NDArray]  # times (p(1-p))^pq_exp, if that was given
    scores: NDArray[np.float64]
    printed: NDArray[np.bool_]
    n_listed: int
    n_samples: int
    n_to_print: int | None  # the length of the list of SNPs to print

    @property
    def m(self) -> list[float]:
        return [values.sum().item() for values in self.annotations]

    @property
    def m_common(self) -> list[float]:
        common = self.snps["MAF"].to_numpy() > COMMON_MAF
        return [values[common].sum().item() for values in self.annotations]

    @property
    def row_sums(self) -> NDArray[np.float64]:
        """Each SNP's sum over the annotations."""
        return sum(self.annotations, np.zeros(len(self.snps)))

    @property
    def condition_number(self) -> float:
        """That of the printed SNPs' scores."""
        return np.linalg.cond(self.scores[:, self.printed].T)


def describe(values: NDArray) -> list[float]:
    """The mean, the standard deviation, and the quartiles with both extremes."""
    spread = values.std(ddof=1) if len(values) > 1 else np.nan
    return [values.mean(), spread, *np.quantile(values, [0, 0.25, 0.5, 0.75, 1])]


@np.errstate(all="ignore")  # `np.corrcoef` would warn of a single SNP
def correlations(columns: Sequence[NDArray]) -> NDArray[np.float64]:
    """Pearson's r of each two columns, which is NaN for a constant one."""
    centred = np.array(columns, float)
    centred -= centred.mean(axis=1, keepdims=True)
    products = centred @ centred.T
    spread = np.sqrt(products.diagonal())
    return products / np.outer(spread, spread)


def ld_scores(
    bfile: str,
    window: tuple[float, str],
    *,
    chunk_size: int = 50,
    whole_chromosome: bool = False,
    annot: str | None = None,
    bins: Sequence[ContinuousBins] = (),
    pq_exp: float | None = None,
    keep: str | None = None,
    extract: str | None = None,
    maf: float | None = None,
    print_snps: str | None = None,
    threads: int | None = None,
) -> LdScores:
    """`window` is a size and its unit: SNPs, kb or cM."""
    threads = thread_count(threads)
    path, *others = find_genotypes(bfile)
    if others:
        raise InputError(f"--bfile {bfile} names several panels. Run one at a time.")
    with drafts.scratch() as folder, blas_threads(1):
        source = GenotypeInput(path, _path(keep), Path(folder))
        selection = AnyVariant(_path(extract), maf, trust_map=whole_chromosome)
        derived = DerivedAlleles(None, None)
        panel = read_panel([source], selection, derived, Path(folder), threads)
        bounds = _bounds(panel, Window(*window), chunk_size, whole_chromosome)
        tables = [
            c.snps.with_columns(CHR=pl.lit(c.name)).collect() for c in panel.genome.chromosomes
        ]
        snps = pl.concat(tables).select("CHR", "BP", "SNP", "CM", "MAF")
        to_print = read_snp_list(print_snps) if print_snps else None
        printed = _printed(snps["SNP"], to_print, print_snps)
        if to_print is not None:
            require_overlap(print_snps, to_print.to_frame("SNP"), panel.genome.chromosomes)

        named: dict[str, NDArray] = {}
        if annot or bins:
            listed = pl.concat(batch["SNP"] for batch in source.variants())
            rows = np.concatenate([o.rows(t) for o, t in zip(panel.origins, tables, strict=True)])
            whole = _annotations(annot, listed) if annot else _binned(bins, listed)
            named = {name: values[rows] for name, values in whole.items()}
        annotations = list(named.values()) or [np.ones(len(snps), np.bool_)]
        if pq_exp is not None:
            p = snps["MAF"].to_numpy()
            annotations = [values * (p * (1 - p)) ** pq_exp for values in annotations]

        scores, edges = [], pairwise(np.cumsum([0, *map(len, tables)]))
        for origin, table, limits, (a, b) in zip(panel.origins, tables, bounds, edges, strict=True):
            own = [values[a:b] for values in annotations]
            scores.append(plain_scores(origin, table, limits, own, np.ones(b - a), threads))
    counts = panel.genome.n_listed, panel.n_samples, None if to_print is None else len(to_print)
    return LdScores(snps, list(named), annotations, np.hstack(scores), printed, *counts)


def _path(given: str | None) -> Path | None:
    return None if given is None else user_path(given)


def _bounds(panel: Panel, window: Window, chunk: int, whole_chromosome: bool) -> list[Bounds]:
    chromosomes = panel.genome.chromosomes
    exact = [window.bounds(chromosome) for chromosome in chromosomes]
    if not whole_chromosome and all(bounds[0, -1] == 0 for bounds in exact):
        raise InputError(
            "The window spans a whole chromosome. Narrow it (--ld-wind-kb 1000 is usual), "
            "or add --yes-really."
        )
    return [chunk_rounded(bounds, chunk) for bounds in exact]


def _printed(ids: pl.Series, listed: pl.Series | None, print_snps: str | None) -> NDArray[np.bool_]:
    if listed is None:
        return np.ones(len(ids), np.bool_)
    printed = ids.is_in(listed.implode()).to_numpy()
    if not printed.any():
        raise InputError(f"{print_snps} lists no SNP of the panel. List SNPs by the .bim's IDs.")
    return printed


def _annotations(path: str, listed: pl.Series) -> dict[str, NDArray]:
    annot = read_annot(path)
    _require_bim_order(path, len(annot.values), annot.snps, listed)
    return {column.name: column.to_numpy() for column in annot.values}


def _binned(bins: Sequence[ContinuousBins], listed: pl.Series) -> dict[str, NDArray]:
    """One annotation for each combination of a bin of every variable."""
    variables = []
    for binning in bins:
        table = open_table(binning.path, ["SNP"], headerless=True, ids=["SNP"])
        table = table.past_labels(lambda rest: len(rest.names) == 2)
        if len(table.names) != 2:
            raise table.error("must have two columns for --cts-bin: the SNP and its value.")
        rows = table.read({"SNP": Column(0), "the variable": Column(1, pl.Float64, required=True)})
        _require_bim_order(binning.path, len(rows), rows, listed)
        values, breaks = rows["the variable"].to_numpy(), sorted(set(binning.breaks))
        if breaks[0] > values.max() or breaks[-1] < values.min():
            raise table.error(
                f"runs from {values.min():g} to {values.max():g}, and every break lies outside "
                "that. Check --cts-breaks."
            )
        index, ends = np.searchsorted(breaks, values), pairwise(["min", *breaks, "max"])
        variables.append([(f"{binning.name}_{a}_{b}", index == i) for i, (a, b) in enumerate(ends)])
    return {
        "_".join(name for name, _ in cell): np.all([inside for _, inside in cell], axis=0)
        for cell in product(*variables)
    }


def _require_bim_order(
    path: str, n_rows: int, snps: pl.DataFrame | None, listed: pl.Series
) -> None:
    remedy = "Give one row for each SNP of the .bim, in its order."
    if n_rows != len(listed):
        raise InputError(f"{path} has {n_rows:,} rows and the .bim has {len(listed):,}. {remedy}")
    if snps is not None and len(differ := snps["SNP"].ne_missing(listed).arg_true()):
        row = differ[0]
        raise InputError(
            f"{path} has {snps['SNP'][row]} where the .bim has {listed[row]}. {remedy}"
        )
