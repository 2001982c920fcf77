"""What a result says of its traits, with each kind of notice once."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ldscope.errors import some, span
from ldscope.notices import Notice
from ldscope.results.result import FitResult

logger = logging.getLogger(__name__)


class Remark(NamedTuple):
    """One kind of notice, and the traits or pairs of which it was said."""

    first: Notice
    subjects: list[str]
    same: bool
    """Whether all have the first's figures."""

    def sentence(self, traits: Collection[str]) -> str:
        """For a fit of these traits. Figures that are one's own are never put down to others."""
        names, total = self.subjects, len(traits)
        everyone = total > 1 and set(names) == set(traits)
        if self.same:
            return f"{f'all {total:,} traits' if everyone else some(names, 3)}: {self.first}"
        if everyone:
            return f"all {total:,} traits, such as {names[0]}: {self.first}"
        return f"{names[0]}: {self.first} Likewise {some(names[1:], 3)}."


def remarks(said: Iterable[tuple[str | None, Notice]], together: bool = True) -> list[Remark]:
    """Those of traits and pairs. Notices that differ in their figures alone go `together`."""
    groups: dict[tuple, list[tuple[str, Notice]]] = defaultdict(list)
    for name, notice in said:
        if name is not None:
            groups[notice.kind, notice.level, None if together else name].append((name, notice))
    return [
        Remark(group[0][1], [name for name, _ in group], all(n == group[0][1] for _, n in group))
        for group in groups.values()
    ]


def log_traits(result: FitResult) -> None:
    """Log the traits' SNPs and notices: together, or at the level DEBUG each trait's apart."""
    traits, together = result.record["traits"], not logger.isEnabledFor(logging.DEBUG)
    for names in [list(traits)] if together else [[name] for name in traits]:
        used = span(traits[name]["n_snps"] for name in names)
        logger.info("%s: %s SNPs in the regression.", some(names, 3), used)
        losses: dict[str, dict[str, int]] = defaultdict(dict)
        for name in names:
            for reason, count in traits[name]["snps_lost"].items():
                losses[reason][name] = count
        for reason, counts in losses.items():
            where = "" if len(counts) == len(names) else f" ({some(counts, 3)})"
            logger.info("  %s left out: %s%s", span(counts.values()), reason, where)
    log_remarks(result, together)


def log_remarks(result: FitResult, together: bool = True) -> None:
    """Log the notices of traits and pairs, with the warnings last."""
    found, traits = remarks(result.notices, together), result.record["traits"]
    for remark in (r for r in found if r.first.level == "info"):
        of_all = remark.same and set(remark.subjects) == set(traits)
        logger.info("  %s", remark.first if of_all else remark.sentence(traits))
    for remark in (r for r in found if r.first.level == "warning"):
        logger.warning("%s", remark.sentence(traits))
