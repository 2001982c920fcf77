"""Where ldsc's reading of a header is wrong for the program that wrote the file."""

import logging
from collections.abc import Sequence

from ldscope.api.ldsc.columns import SIGNED, Naming, daner_counts
from ldscope.errors import InputError
from ldscope.formats.layout import name_key
from ldscope.sumstats.dialects import STATED_EFFECT_ALLELE, USUAL_NAMES, recognise
from ldscope.sumstats.sizes import SizeOptions, Sizes

logger = logging.getLogger(__name__)


class Producer:
    """A header in its producer's dialect, without the columns that the user ignores."""

    def __init__(self, header: Sequence[str], naming: Naming, source: str) -> None:
        self._header, self._naming, self._source = header, naming, source
        ignored = set(map(name_key, naming.ignore))
        self._keys = ["" if key in ignored else key for key in map(name_key, header)]
        self.dialect = recognise(header)

    def find(self, field: str) -> int | None:
        """The column that the native commands take for one of their fields."""
        return next((self._keys.index(n) for n in self._names(field) if n in self._keys), None)

    def holds(self, index: int, field: str) -> bool:
        return self._keys[index] in self._names(field)

    def _names(self, field: str) -> list[str]:
        return self.dialect.names.get(field, USUAL_NAMES[field]).split()

    def corrected(self, fields: dict[str, int]) -> dict[str, int]:
        """The fields with the right effect allele, and without an N that is not the GWAS's."""
        fields, given = dict(fields), self._naming.given
        if "N" in self.dialect.names and self.find("N") is None and "N" not in given:
            fields.pop("N", None)
        if self._naming.a1_increases or not fields.keys() >= {"A1", "A2"}:
            return fields
        self._check_signed_column(fields)
        stated = self._keys[fields["A1"]] in STATED_EFFECT_ALLELE.split()
        if "A1" in given or stated or "A1" not in self.dialect.names:
            return fields
        if (effect := self.find("A1")) is None:
            raise InputError(
                f"{self._source} is {self.dialect.name}, and does not say which is the effect "
                f"allele. {self.dialect.advice} Name it with --a1, and the other with --a2."
            )
        if effect == fields["A2"] and "A2" not in given:
            fields["A1"], fields["A2"] = effect, fields["A1"]
            name = self._header[effect]
            logger.warning("The file is read as %s, whose effect is %s's.", self.dialect.name, name)
        return fields

    def _check_signed_column(self, fields: dict[str, int]) -> None:
        """A file may hold statistics from before and after its alleles were turned or pooled."""
        index = next(fields[name] for name in SIGNED if name in fields)
        signed, allele, p = (self._keys[i] for i in (index, fields["A1"], fields["P"]))
        if self.dialect.unturned_z and "A1" in self.dialect.names:
            fits = signed.startswith("HM_") == allele.startswith("HM_")
        elif self.dialect.unturned_z:
            fits = not self.holds(index, "Z")
        else:
            fits = signed.startswith("MTAG_") == p.startswith("MTAG_")
        if not fits:
            columns = [self._header[i] for i in (index, fields["A1"], fields["P"])]
            raise InputError(
                "{} is in the layout of {}, where the sign of {} need not go with {} and {}. Name "
                "the effect that does with --signed-sumstats, or its alleles with --a1 and "
                "--a2.".format(self._source, self.dialect.name, *columns)
            )

    def effective_sizes(self, index: int) -> Sizes | None:
        """How to read a column of N that may hold half the effective sample size."""
        maybe_half = self.dialect.halves_neff and self._keys[index] == "NEFF"
        if not (maybe_half or self.holds(index, "N_EFF_HALF")):
            return None
        field = "N_EFF" if maybe_half else "N_EFF_HALF"
        written = {field: self._header[index]}
        return Sizes((field,), written, SizeOptions(), daner_counts(self._header), maybe_half)
