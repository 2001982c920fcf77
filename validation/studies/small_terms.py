"""The tests of annotations and pair terms that are small, or lie in a few loci."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

import ldscope
from ldscope.arrays import Mask
from ldscope.results.result import FitResult
from validation import marks
from validation.banded import Genome, genomes
from validation.cohorts import THREADS, text_file
from validation.marks import Cell
from validation.tier import Tier

ORDER = 34
TITLE = "Small terms"
VERDICT = "Tests of tau, enrichment, cell types and pair terms hold their level from one locus up."
METHOD = """
On the genomes of the [study of large loci](large_loci.md), traits have a mean chi-square near 2,
and no enrichment or correlation of effects. Each has ten annotations of one kind, which `h2` fits
together and `celltypes` one at a time. `pairs` fits a term for the pairs within 10 kb inside each.
Their [test](../methods/fitting.md#tests-of-terms) must reject at most 7% at P of 0.05 and 0.2% at P
of 0.001, and at least 3% if effects are Gaussian. Monte Carlo errors count traits, not terms.
`meta` pools each 20 traits, by its own weights and by the papers', which follow the terms' errors.
It cannot pool one locus, which has no jackknife error if it lies within a block.
For power, the effects in one scattered annotation have 2.5 times the others' variance.
"""
H2, MEAN_CHI2, TERMS, POOLED = 0.05, 2, 10, 20
_SNP_TERM = """
[[snp]]
name = "a{k}"
bed = '{bed}'
"""
_PAIR_TERM = """
[[pair]]
name = "p{k}"
distance = [0, 10000]
both_in = "a{k}"
"""
Draw = Callable[[np.random.Generator, np.ndarray], Mask]


def _loci(count: int, width: int) -> Draw:
    return lambda rng, bp: (np.abs(bp[:, None] - rng.choice(bp, count)) <= width / 2).any(axis=1)


_ONE_LOCUS = "one locus of 1 Mb"
_KINDS: dict[str, Draw] = {
    _ONE_LOCUS: _loci(1, 1_000_000),
    "3 loci of 200 kb": _loci(3, 200_000),
    "10 loci of 200 kb": _loci(10, 200_000),
    "scattered 10%": lambda rng, bp: rng.random(len(bp)) < 0.1,
}


def run(tier: Tier) -> list[Cell]:
    kinds = tier.pick(quick=["3 loci of 200 kb"], full=list(_KINDS))
    return [cell for g in genomes(tier) for kind in kinds for cell in _scenarios(tier, g, kind)]


def _scenarios(tier: Tier, genome: Genome, kind: str) -> Iterator[Cell]:
    rng, snps = np.random.default_rng(tier.seed(f"{genome.name}/{kind}")), genome.snps
    members = [_KINDS[kind](rng, snps["BP"].to_numpy()) for _ in range(TERMS)]
    model = ""
    for k, inside in enumerate(members):
        intervals = snps.filter(inside).select("CHR", pl.col("BP") - 1, end="BP")
        bed = text_file("term.bed", intervals.write_csv(separator="\t", include_header=False))
        model += _SNP_TERM.format(k=k, bed=bed) + _PAIR_TERM.format(k=k)
    store = genome.store(model=text_file("model.toml", model), window="1cM", derived="alt")
    count, n = tier.pick(quick=20, full=200), genome.size_for(MEAN_CHI2, H2)

    def fit(verb: Callable, gwas: dict[str, pl.DataFrame], **options: object) -> list[FitResult]:
        traits = list(gwas.items())
        groups = (dict(traits[start : start + POOLED]) for start in range(0, len(traits), POOLED))
        return [verb(g, scores=store, ld="in-sample", threads=THREADS, **options) for g in groups]

    for causal in tier.pick(quick=[1.0], full=[1.0, 0.005]):
        gwas = genome.sumstats(rng, genome.effects(rng, count, causal) * np.sqrt(H2), n)
        scenario = f"{genome.name}, {kind}, {'Gaussian' if causal == 1 else 'sparse'}"
        level, by_h2 = partial(_levels, scenario, causal == 1), fit(ldscope.h2, gwas)
        by_pairs = fit(ldscope.pairs, gwas, terms="base,p*", crowding=False)
        for quantity, fits, table in (
            ("tau", by_h2, "snp_terms"),
            ("enrichment", by_h2, "snp_terms"),
            ("omega", by_pairs, "pair_terms"),
        ):
            yield from level(quantity, _terms(fits, table), f"{quantity}_p")
            if kind != _ONE_LOCUS:
                yield from _pooled(scenario, quantity, fits, table)
        cell_types = _terms(fit(ldscope.celltypes, gwas, terms="a*"), "celltypes")
        yield from level("cell types", cell_types, "tau_p")
    if kind.startswith("scattered"):
        effects = genome.effects(rng, count, variance=np.where(members[0], 2.5, 1))
        gwas = genome.sumstats(rng, effects * np.sqrt(H2), n)
        for test, flag in (("", False), (", original", True)):
            terms = _terms(fit(ldscope.h2, gwas, original=flag), "snp_terms").filter(term="a0")
            yield marks.power(f"{genome.name}, {kind}{test}", "enrichment", terms["enrichment_p"])


def _terms(results: Iterable[FitResult], table: str) -> pl.DataFrame:
    return pl.concat(result.tables[table] for result in results).filter(pl.col("term") != "base")


def _pooled(scenario: str, quantity: str, fits: list[FitResult], table: str) -> Iterator[Cell]:
    def p_values(original: bool) -> pl.Series:
        options = fits[0].record["options"] | {"original": original}
        marked = (replace(fit, record=fit.record | {"options": options}) for fit in fits)
        return _terms(map(ldscope.meta, marked), table)[f"{quantity}_p"]

    cell = marks.false_positives(scenario, quantity, p_values(False))
    yield replace(cell, check="Pooled, rejected", low=0)
    yield marks.power(scenario, quantity, p_values(True), "Pooled by own errors, rejected")


def _levels(
    scenario: str, is_gaussian: bool, quantity: str, table: pl.DataFrame, column: str
) -> Iterator[Cell]:
    for level, low, high in ((0.05, 0.03 if is_gaussian else 0, 0.07), (0.001, 0, 0.002)):
        p = pl.col(column).fill_null(np.nan)
        share = pl.when(p.is_nan().any()).then(np.nan).otherwise((p < level).mean())
        shares = table.group_by("trait", maintain_order=True).agg(share=share)["share"]
        cell = marks.in_range(scenario, quantity, f"At {level}, rejected", shares, low, high)
        yield replace(cell, error=max(cell.error, np.sqrt(level * (1 - level) / len(table))))
