"""Which column serves for each field: by ldsc's names, unless the file's producer differs."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ldscope.errors import InputError, some
from ldscope.formats.layout import name_key
from ldscope.sumstats.dialects import COUNTED_GROUP, STATED_EFFECT_ALLELE, USUAL_NAMES, recognise
from ldscope.sumstats.sizes import Counts, SizeOptions, Sizes

_SPELLINGS = {
    "SNP": "SNP MARKERNAME SNPID RS RSID RS_NUMBER RS_NUMBERS",
    "P": "P PVALUE P_VALUE PVAL P_VAL GC_PVALUE",
    "A1": "A1 ALLELE1 ALLELE_1 EFFECT_ALLELE REFERENCE_ALLELE INC_ALLELE EA",
    "A2": "A2 ALLELE2 ALLELE_2 OTHER_ALLELE NON_EFFECT_ALLELE DEC_ALLELE NEA",
    "N": "N WEIGHT",
    "N_CAS": "NCASE CASES_N N_CASE N_CASES N_CAS",
    "N_CON": "NCONTROL CONTROLS_N N_CONTROL N_CONTROLS N_CON",
    "NSTUDY": "NSTUDY N_STUDY NSTUDIES N_STUDIES",
    "INFO": "INFO",
    "FRQ": "EAF FRQ MAF FRQ_U F_U",
    "Z": "Z ZSCORE Z_SCORE GC_ZSCORE",
    "BETA": "B BETA EFFECT EFFECTS",
    "LOG_ODDS": "LOG_ODDS",
    "OR": "OR",
}
ALIASES = {alias: name for name, aliases in _SPELLINGS.items() for alias in aliases.split()}
NULL_VALUES = {"Z": 0.0, "BETA": 0.0, "LOG_ODDS": 0.0, "OR": 1.0}
GIVEN_SIGN = "SIGNED_SUMSTATS"
SIGNED = (GIVEN_SIGN, *NULL_VALUES)
FLAGS = {
    **{"SNP": "--snp", "P": "--p", "A1": "--a1", "A2": "--a2", "N": "--N-col", "FRQ": "--frq"},
    **{"N_CAS": "--N-cas-col", "N_CON": "--N-con-col", "NSTUDY": "--nstudy", "INFO": "--info"},
}
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Naming:
    """What the user says of the columns."""

    given: Mapping[str, str] = field(default_factory=dict)  # by key of `FLAGS`
    signed: tuple[str, float] | None = None  # a column and its value under no effect
    info_list: Sequence[str] = ()
    ignore: Sequence[str] = ()
    a1_increases: bool = False
    no_alleles: bool = False
    daner: bool = False
    daner_n: bool = False

    def keys(self, header: Sequence[str]) -> list[str]:
        """The header's names as they are compared. Those that the user ignores are blank."""
        ignored = set(map(name_key, self.ignore))
        return ["" if key in ignored else key for key in map(name_key, header)]

    def null_of(self, field: str) -> float:
        """A signed field's value under no effect."""
        return self.signed[1] if self.signed else NULL_VALUES[field]


def locate(header: Sequence[str], naming: Naming, source: object) -> dict[str, int]:
    """Each field's column, in the file's order. Those of `info_list` are INFO0, INFO1 and so on."""
    keys = naming.keys(header)
    found = f"(found: {some(header, 25)})"
    given = _given(keys, naming)
    fields: dict[str, int] = {}
    for name, column in given.items():
        if keys.count(name_key(column)) != 1:
            problem = "more than one column" if name_key(column) in keys else "no column"
            raise InputError(f"{source} has {problem} {column} {found}. Check the flags.")
        if (index := keys.index(name_key(column))) in fields.values():
            raise InputError(f"Two flags name the column {column}. Give it to one.")
        fields[name] = index

    settled = {*given, *(NULL_VALUES if naming.signed else ())}
    settled |= {"INFO"} if naming.info_list else set()
    for index, key in enumerate(keys):
        if key not in ALIASES or ALIASES[key] in settled or index in fields.values():
            continue
        rivals = NULL_VALUES if ALIASES[key] in NULL_VALUES else [ALIASES[key]]
        if taken := [header[fields[name]] for name in rivals if name in fields]:
            if rivals is NULL_VALUES and naming.a1_increases:
                continue  # one is enough to check that claim
            role = "the signed statistic" if rivals is NULL_VALUES else ALIASES[key]
            raise InputError(
                f"{source} has two columns for {role}: {taken[0]} and {header[index]}. "
                "Leave one out with --ignore."
            )
        fields[ALIASES[key]] = index

    for name in ("SNP", "P", *(() if naming.no_alleles else ("A1", "A2"))):
        if name not in fields:
            raise InputError(f"{source} has no {name} column {found}. Name it with {FLAGS[name]}.")
    if not naming.a1_increases and not fields.keys() & set(SIGNED):
        raise InputError(
            f"{source} has no signed statistic {found}. Give --signed-sumstats COLUMN,0, or "
            "--a1-inc if A1 always raises the trait."
        )
    return dict(sorted(fields.items(), key=lambda item: item[1]))


def _given(keys: Sequence[str], naming: Naming) -> dict[str, str]:
    given = dict(naming.given) | {f"INFO{i}": name for i, name in enumerate(naming.info_list)}
    if naming.signed and (not naming.a1_increases or name_key(naming.signed[0]) in keys):
        given[GIVEN_SIGN] = naming.signed[0]
    if naming.daner_n:
        given = {"N_CAS": "Nca", "N_CON": "Nco"} | given
    controls = [key for key in keys if key.startswith("FRQ_U_")]
    if controls and (naming.daner or naming.daner_n):
        given.setdefault("FRQ", controls[0])
    return given


def daner_counts(header: Sequence[str]) -> Counts | None:
    """The cases and the controls, from the names FRQ_A_<cases> and FRQ_U_<controls>."""
    matches = (COUNTED_GROUP.fullmatch(name_key(name)) for name in header)
    counts = {found[1]: float(found[2]) for found in matches if found}
    return (counts["A"], counts["U"]) if len(counts) == 2 else None


class Producer:
    """A header in its producer's dialect, without the columns that the user ignores."""

    def __init__(self, header: Sequence[str], naming: Naming, source: str) -> None:
        self._header, self._naming, self._source = header, naming, source
        self._keys, self.dialect = naming.keys(header), recognise(header)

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
