"""Give a run's pairs their weights, once the sign of their LD has said which they are."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.ld.source import LDSource
from ldscope.model.pair_weights import Crowding, Ends
from ldscope.model.pairs import PairRule
from ldscope.model.pairset import PairSet
from ldscope.scoring.pair_signs import PairSource, SettledPairs, settle
from ldscope.scoring.plan import ShardJob

MOST_WEIGHTED = 100_000_000  # pairs in a run, at 24 bytes each


def settle_terms(
    job: ShardJob, source: LDSource | PairSource, snps: pl.DataFrame, threads: int
) -> tuple[SettledPairs, list[pl.Series]]:
    """The run's weighted pairs, and the `annot:` columns of the crowding terms."""
    candidates, signs = job.candidate_pairs(snps)
    size = job.settings.tuning.tile_snps
    rules = {k: rule for k, rule in enumerate(job.values.model.pair_rules) if rule.factors}
    _check_size(candidates, rules)
    settled = settle(source, candidates, signs, size, threads)
    if not rules:
        return settled, []
    pairs = settled.pairs
    partners = {
        rule.name: _partners(pairs[pairs.term == k], len(snps))
        for k, rule in rules.items()
        if Crowding(rule.name) in rule.factors
    }
    position, annotations = snps["BP"].cast(pl.Int64).to_numpy(), job.values.factor_values(job.run)
    parts = [pairs[~np.isin(pairs.term, list(rules))]]
    for k, rule in rules.items():
        own = pairs[pairs.term == k]
        _, first, second = own.unpack()
        ends = Ends(first, second, position, annotations, partners)
        weight = own.pair_weights().astype(np.float64)
        for factor in rule.factors:
            weight *= factor(ends)
        parts.append(PairSet.weighted(k, first, second, weight, rule.name))
    names = [term.name for term in job.manifest.snp_terms if term.crowding]
    columns = [pl.Series(f"annot:{name}", np.sqrt(partners[name])) for name in names]
    return settle(source, PairSet.concatenate(parts), 0 * signs, size, threads), columns


def _partners(pairs: PairSet, n_snps: int) -> NDArray[np.float64]:
    return np.bincount(np.concatenate(pairs.unpack()[1:]), minlength=n_snps).astype(np.float64)


def _check_size(candidates: PairSet, rules: dict[int, PairRule]) -> None:
    if not rules:
        return
    counts = np.bincount(candidates.term, np.bitwise_count(candidates.bits), max(rules) + 1)
    total = sum(counts[k] / (2 if rule.ld_sign else 1) for k, rule in rules.items())
    if total > MOST_WEIGHTED:
        largest = sorted(rules, key=lambda k: -counts[k])
        raise InputError(
            f"The weighted terms ({some(rules[k].name for k in largest)}) have about {total:,.0f} "
            f"pairs in one shard, and the limit is {MOST_WEIGHTED:,}. Shorten their `distance`."
        )
