"""Which rows of a file are one trait's additive tests, and did not fail."""

import re
from dataclasses import dataclass, field

import polars as pl

from ldscope.arrays import Mask
from ldscope.errors import InputError, remedy, some
from ldscope.formats.layout import name_key
from ldscope.sumstats.dialects import (
    ADDITIVE_TESTS,
    FAILED_MARKS,
    JOINT_TESTS,
    OTHER_TESTS,
    SOUND_MARKS,
)


@dataclass
class Selection:
    """Picks rows by a file's `PHENOTYPE` and `TEST` columns, a batch at a time."""

    source: object
    trait: str | None = None
    """The phenotype that the user chose."""
    _test: str | None = field(default=None, init=False)
    _tests: set[str] = field(default_factory=set, init=False)
    _phenotypes: set[str] = field(default_factory=set, init=False)

    def masks(self, batch: pl.DataFrame) -> dict[str, Mask]:
        """The rows to keep, under the reason for leaving out the others."""
        masks = {}
        if "PHENOTYPE" in batch:
            self._phenotypes.update(batch["PHENOTYPE"].drop_nulls().unique())
            if self.trait:
                masks["another phenotype"] = batch["PHENOTYPE"].eq_missing(self.trait).to_numpy()
            elif len(self._phenotypes) > 1:
                raise self._which_phenotype()
        if "TEST" in batch:
            masks["not the additive test"] = self._additive(batch["TEST"])
        return masks

    def finish(self) -> None:
        """Refuse a file that lacks the chosen phenotype, or has non-additive tests alone."""
        if self.trait and self._phenotypes and self.trait not in self._phenotypes:
            raise self._which_phenotype()
        if self._test is None and (others := _matching(self._tests, OTHER_TESTS)):
            raise InputError(
                f"{self.source} has no additive test, only {some(others)}, and LD scores predict "
                "the additive one alone. Give the results of the additive model."
            )

    def _additive(self, tests: pl.Series) -> Mask:
        """PLINK also writes rows for covariates and other models, and REGENIE for interactions."""
        self._tests.update(tests.drop_nulls().unique())
        if joint := _matching(self._tests, JOINT_TESTS):
            raise InputError(
                f"{self.source} has {joint[0]} in the same model as ADD, so ADD is not the SNP's "
                "marginal effect. Give the results of the plain additive model."
            )
        found = (name for kind in ADDITIVE_TESTS for name in _matching(self._tests, kind))
        self._test = self._test or next(found, None)
        if self._test:
            return tests.eq_missing(self._test).to_numpy()
        return ~tests.is_in(_matching(self._tests, OTHER_TESTS)).fill_null(False).to_numpy()

    def _which_phenotype(self) -> InputError:
        return InputError(
            f"{self.source} holds the phenotypes {some(sorted(self._phenotypes))}. "
            + remedy("Choose one with --column TRAIT=NAME.", "Give one file for each.")
        )


def passed(marks: pl.Series, column: str) -> Mask:
    """Which rows a column such as PLINK 2's ERRCODE does not mark as failed or unreliable."""
    sound, seen = SOUND_MARKS.get(name_key(column)), marks.drop_nulls().unique()
    failed = [m for m in seen if (m.upper() not in sound if sound else m.upper() in FAILED_MARKS)]
    return ~marks.is_in(failed).fill_null(False).to_numpy()


def _matching(tests: set[str], pattern: str) -> list[str]:
    return sorted(test for test in tests if re.fullmatch(pattern, test, re.IGNORECASE))
