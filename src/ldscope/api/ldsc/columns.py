"""Which column serves for each field, by the names and rules of `munge_sumstats.py`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ldscope.errors import InputError, some
from ldscope.formats.layout import name_key
from ldscope.sumstats.dialects import COUNTED_GROUP
from ldscope.sumstats.sizes import Counts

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

    def null_of(self, field: str) -> float:
        """A signed field's value under no effect."""
        return self.signed[1] if self.signed else NULL_VALUES[field]


def locate(header: Sequence[str], naming: Naming, source: object) -> dict[str, int]:
    """Each field's column, in the file's order. Those of `info_list` are INFO0, INFO1 and so on."""
    ignored = set(map(name_key, naming.ignore))
    keys = ["" if key in ignored else key for key in map(name_key, header)]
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
