"""Crowding terms, which let a pair's covariance weaken as its SNPs have more partners.

A SNP cannot be strongly anti-correlated with each of many others, so one omega for a whole term
underestimates xi. A SNP's partners are those of its MAF class, with one sign of LD, in a band of
distance. The two near proximity bins share a band, as they compete for the same SNP's variance.
The nearest bin also has a pair term with its own count.
"""

from collections.abc import Sequence
from dataclasses import replace

from ldscope.model.pair_weights import Crowding
from ldscope.model.pairs import PairRule
from ldscope.model.terms import SnpTerm

_NEAREST, _NEAR, _FAR = (0, 100), (0, 1_000), (1_000, 10_000)
REACH = _FAR[1]
_BANDS = tuple(
    replace(rule, factors=(Crowding(rule.name),))
    for name, distance in (
        ("crowding_0_100bp", _NEAREST),
        ("crowding_0_1kb", _NEAR),
        ("crowding_1_10kb", _FAR),
    )
    for rule in PairRule(name, distance).split(by_maf=True, by_sign=True)
)
# Each is the square root of the partners in the pair term of its name. One for the nearest
# bin would add half to its xi's error, and remove no bias.
SNP_TERMS = tuple(
    SnpTerm(rule.name, binary=False, crowding=True) for rule in _BANDS if rule.distance != _NEAREST
)


def crowding_rules(rules: Sequence[PairRule]) -> tuple[PairRule, ...]:
    """A term for each band and stratum, and one for each annotation's near pairs among `rules`."""
    near = {(band.maf_class, band.ld_sign): band for band in _BANDS if band.distance == _NEAR}
    inside: dict[str, PairRule] = {}
    for rule in rules:
        band, term = near.get((rule.maf_class, rule.ld_sign)), rule.term
        is_annotated = term.group == "functional" and not term.weighted
        if band and is_annotated and rule.distance[1] <= _NEAR[1]:
            name = f"{band.name}_in_{rule.both_in}"
            upper = max(rule.distance[1], inside.get(name, rule).distance[1])
            inside[name] = replace(band, name=name, distance=(0, upper), both_in=rule.both_in)
    return (*_BANDS, *inside.values())
