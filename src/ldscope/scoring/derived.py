"""Which allele of each SNP is the derived one."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.ancestral import Ancestral
from ldscope.thresholds import FEWEST_JUDGED_ANCESTRAL, MOST_FOREIGN_ANCESTRAL

log = logging.getLogger(__name__)
CHOICES = ("alt", "minor")
DERIVED_REMEDIES = (
    "Give --ancestral with a FASTA or a table of ancestral alleles, or a VCF with the AA field; or "
    "--derived alt if the derived allele is ALT (column 5 of a .bim); or --derived minor to take "
    "the minor allele for it."
)


@dataclass
class DerivedAlleles:
    """The rule that finds each SNP's derived allele, with counts of what it found.

    The ancestral allele is the one given, where that is one of the SNP's two, else the major one.
    """

    rule: str | None  # "alt", "minor", "AA" or "ancestral"; None leaves the SNPs as listed
    pattern: str | None = None  # the files of "ancestral"
    counts: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._files = None if self.pattern is None else Ancestral(self.pattern)

    @property
    def paths(self) -> list[Path]:
        return [] if self._files is None else list(self._files.paths)

    def flipped(self, chromosome: str, snps: pl.DataFrame, frequency: NDArray) -> NDArray[np.bool_]:
        """Where the derived allele is A2."""
        if self.rule in (None, "alt"):
            return np.zeros(len(snps), np.bool_)
        if self.rule == "minor":
            return frequency > 0.5
        ancestral = snps["AA"] if self._files is None else self._files.alleles(chromosome, snps)
        is_a1, is_a2 = (
            (ancestral == snps[name].str.to_uppercase()).fill_null(False).to_numpy()
            for name in ("A1", "A2")
        )
        unknown = ancestral.is_null().to_numpy()
        neither = ~(is_a1 | is_a2 | unknown)
        for name, flags in (
            ("kept", is_a2),
            ("flipped", is_a1),
            ("neither", neither),
            ("unknown", unknown),
        ):
            self.counts[name] += int(flags.sum())
        return np.where(is_a1 | is_a2, is_a1, frequency > 0.5)

    def conclude(self) -> str | None:
        """Report the counts. Returns how the derived allele was chosen; None if unknown."""
        if self.rule not in ("AA", "ancestral"):
            return self.rule
        source = "the panel's AA field" if self.pattern is None else self.pattern
        counts, known = self.counts, self.counts["kept"] + self.counts["flipped"]
        given = known + counts["neither"]
        foreign = counts["neither"] > MOST_FOREIGN_ANCESTRAL * given
        if (foreign and given >= FEWEST_JUDGED_ANCESTRAL) or not known:
            problem = (
                f"{source} gives one of a SNP's alleles for only {known:,} of the panel's "
                f"{counts.total():,} SNPs, and another allele for {counts['neither']:,}."
            )
            if self.pattern is not None:
                raise InputError(f"{problem} Check that it is for the panel's genome build.")
            log.warning("The derived allele is not known: %s", problem)
            return None
        log.log(
            logging.INFO if 2 * known > counts.total() else logging.WARNING,
            "Ancestral alleles from %s: %s SNPs flipped (ALT is ancestral), %s kept (REF is), %s "
            "unknown and %s with neither allele. For the last two, the major allele is ancestral.",
            source,
            *(f"{counts[name]:,}" for name in ("flipped", "kept", "unknown", "neither")),
        )
        return "AA" if self.pattern is None else Path(self.pattern).name
