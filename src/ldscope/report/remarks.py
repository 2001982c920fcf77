"""What a result's record says of its traits, with the same remark on many said once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from ldscope.notices import Level, Notice
from ldscope.results.result import FitResult

Remarks = dict[str, list[str]]  # each message, and the traits of which it was said
_MOST_REASONS = 7
_MINOR = {"no_estimate", "no_error", "external_ld", "absent_chromosomes", "warning"}
_TITLES = {
    "withheld": "Withheld estimates",
    "mixed_ancestry": "Mixed ancestry",
    "frequency_misfit": "Frequencies differ from the panel's",
    "negative_h2": "Negative heritability",
    "h2_above_one": "Heritability above 1",
    "negative_theta": "Negative theta",
    "noisy_xi": "Noisy xi",
    "no_p_values": "No P values",
    "few_snps": "Few SNPs",
    "no_products": "Fell back to the chi2 estimator",
    "rg_undefined": "Undefined rg",
    "rg_se_undefined": "No standard error for rg",
    "rg_out_of_range": "rg beyond ±1",
}


class Step(NamedTuple):
    reason: str
    lost: int
    left: int


def title(code: str) -> str:
    return _TITLES.get(code, code.replace("_", " ").capitalize())


def grouped(said: Iterable[tuple[str, str]]) -> Remarks:
    """From (trait, message), with the most frequent message first."""
    remarks: Remarks = defaultdict(list)
    for trait, message in dict.fromkeys(said):
        remarks[message].append(trait)
    return dict(sorted(remarks.items(), key=lambda item: -len(item[1])))


def diagnosed(result: FitResult) -> dict[str, Remarks]:
    """The warnings on traits and on pairs of traits that bear on their estimates, by code."""
    by_code = defaultdict(list)
    for name, said in result.notices:
        if name is not None and is_grave(said):
            by_code[said.code].append((name, str(said)))
    return {code: grouped(said) for code, said in by_code.items()}


def is_grave(said: Notice) -> bool:
    return said.level == "warning" and said.code not in _MINOR


def others(result: FitResult, level: Level) -> Remarks:
    """The traits' other notices: warnings such as why a cell is blank, or how files were read."""
    return grouped(
        (name, str(said))
        for name, said in result.notices
        if name is not None and said.level == level and not is_grave(said)
    )


def steps(trait: dict) -> list[Step]:
    """A trait's SNPs after each filter that took any. The first step is the whole file."""
    losses = {reason: lost for reason, lost in trait["snps_lost"].items() if lost}
    found = [Step("", 0, trait["n_snps"] + sum(losses.values()))]
    for reason, lost in losses.items():
        found.append(Step(reason, lost, found[-1].left - lost))
    return found


def losses(result: FitResult) -> pl.DataFrame:
    """A row a trait, and a column for each of the reasons that took the most SNPs."""
    traits, totals = result.record["traits"], Counter[str]()
    for trait in traits.values():
        totals.update(trait["snps_lost"])
    chief = {reason for reason, lost in totals.most_common(_MOST_REASONS) if lost}
    rows = []
    for name, trait in traits.items():
        lost, start = trait["snps_lost"], steps(trait)[0].left
        row = {"trait": name, "in the file": start}
        row |= {f"lost: {reason}": lost.get(reason, 0) for reason in totals if reason in chief}
        if len(+totals) > len(chief):
            row["lost: other reasons"] = sum(n for why, n in lost.items() if why not in chief)
        rows.append(row | {"fitted": trait["n_snps"], "% kept": 100 * trait["n_snps"] / start})
    return pl.DataFrame(rows)
