"""Which column of a header serves for each field, and the refusal of headers that lack one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ldscope.errors import InputError, remedy, some
from ldscope.formats.layout import name_key
from ldscope.formats.text import find_column
from ldscope.notices import Notice, notice
from ldscope.sumstats.dialects import (
    ALLELE_PAIRS,
    COUNTED_GROUP,
    STATED_EFFECT_ALLELE,
    TRAIT_SUFFIX,
    USUAL_NAMES,
    Dialect,
    recognise,
)
from ldscope.sumstats.routes import EFFECT_FIELDS, SIGN_FIELDS, routes_among
from ldscope.sumstats.sizes import SIZE_FIELDS, Counts, SizeOptions, Sizes

MAX_COLUMNS = 5_000
_MUNGE = "Munge the file first, with munge_sumstats.py or `ldscope munge`."
UNSIGNED_READING = "For fits that use only Z squared, --column A1= reads the file without signs."


@dataclass(frozen=True)
class Plan:
    """How to read the rows under one header."""

    fields: dict[str, int]
    """Beside those of the dialects: `ALIAS`, a second ID, and `REF` and `ALT`, a site's alleles."""
    written: dict[str, str]
    """Each field's column name."""
    sizes: Sizes
    signed: bool
    notices: list[Notice]
    dialect: Dialect


def plan_reading(
    header: Sequence[str],
    source: object,
    *,
    size_options: SizeOptions,
    given: Mapping[str, str],
    need_signs: bool,
    counts: Counts | None = None,
) -> Plan:
    """Locate the fields. The user's `given` names beat the dialect's; an empty one means none.

    `counts` are the cases and controls that the file states above its header.
    """
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{source} has over {MAX_COLUMNS:,} columns. Give one trait's results.")
    dialect = recognise(header)
    fields = _locate(dialect, _of_one_trait(header, given, source), source)
    usual_effect = fields.get("A1")
    _override(fields, given, header, source)
    if fields.get("A1") != usual_effect and "FREQ" in fields and "FREQ" not in given:
        fields["MAF"] = fields.pop("FREQ")  # it may be of either allele
    _settle_alleles(fields, header, usual_effect, given)

    found, advice = f"(found: {some(header, 25)})", dialect.advice and f"{dialect.advice} "
    if not ("SNP" in fields or {"CHR", "BP"} <= fields.keys()):
        raise InputError(
            f"{source} has no column of SNP IDs, nor chromosomes and positions {found}. "
            + remedy("Name one with --column SNP=NAME.", _MUNGE)
        )
    if not routes_among(fields):
        raise InputError(
            f"{source} has no Z column, no effect with its SE, and no P {found}. "
            + remedy("Name them, as in --column BETA=NAME --column SE=NAME.", _MUNGE)
        )
    doubt = _doubt_about_signs(fields, header)
    unoriented = not fields.keys() & {"A1", "REF"} and fields.keys() & {"BETA", "OR"}
    if (
        doubt
        and (need_signs or (unoriented and not dialect.omits_alleles))
        and given.get("A1") != ""
    ):
        raise InputError(
            f"{source} {doubt[0]} {found}. {advice}"
            + remedy(f"{doubt[1]} {UNSIGNED_READING}", _MUNGE)
        )
    written = {name: header[index] for name, index in fields.items()}
    halves = dialect.halves_neff and name_key(written.get("N_EFF", "")) == "NEFF"
    sizes = Sizes.choose(written, given, size_options, counts or _header_counts(header), halves)
    if sizes is None:
        raise InputError(
            f"{source} has no sample-size column for its statistics {found}. {advice}"
            + remedy("Give one value with --n, or name the column with --column N=NAME.", _MUNGE)
        )
    for name in set(SIZE_FIELDS) - set(sizes.fields):
        fields.pop(name, None)
    ids, allele = written.get("SNP"), written.get("A1") or written.get("VARIANT")
    signs = "column" if "A1" in fields else "variant"
    if doubt:
        signs = "no_effect" if allele else "no_allele"
    notices = [
        notice("file_format", case="ids" if ids else "positions", format=dialect.name, column=ids),
        notice("effect_allele", case=signs, column=allele),
    ]
    return Plan(fields, written, sizes, not doubt, notices, dialect)


def _of_one_trait(header: Sequence[str], given: Mapping[str, str], source: object) -> list[str]:
    """The header, with a name such as BETA.Y2 cut to BETA for the trait that is to be read."""
    matches = [TRAIT_SUFFIX.fullmatch(name_key(name)) for name in header]
    traits = list(dict.fromkeys(match[2] for match in matches if match))
    named = [name_key(name).rpartition("_")[2] for name in given.values()]
    chosen = [trait for trait in traits if trait in named or len(traits) == 1]
    if traits and len(chosen) != 1:
        raise InputError(
            f"{source} holds the phenotypes {some(traits)}. "
            + remedy("Choose one with --column TRAIT=NAME.", _MUNGE)
        )
    return [m[1] if m and m[2] in chosen else name for m, name in zip(matches, header, strict=True)]


def _locate(dialect: Dialect, header: Sequence[str], source: object) -> dict[str, int]:
    names = {name: text.split() for name, text in {**USUAL_NAMES, **dialect.names}.items()}
    keys = list(map(name_key, header))
    names["FREQ"] += [key for key in keys if key.startswith("FRQ_U_")]
    ids = [name for name in names["SNP"] if name in keys]
    names["ALIAS"] = ids[1:]
    stated = STATED_EFFECT_ALLELE.split()
    if dialect.names.get("A1") == "ALT":
        stated.append("A1")  # beside REF and ALT, as in PLINK 2, it is the tested allele
    if "A1" in dialect.names and "HM_" not in dialect.names["A1"] and set(stated) & set(keys):
        # A column that says it is the effect allele beats a producer's rule.
        names |= {name: USUAL_NAMES[name].split() for name in ("A1", "A2")}
        names["MAF"] += names["FREQ"]
        names["FREQ"] = [name for name in USUAL_NAMES["FREQ"].split() if name.startswith("E")]
    found = {name: find_column(header, wanted, source) for name, wanted in names.items()}
    return {name: index for name, index in found.items() if index is not None}


def _override(
    fields: dict[str, int], given: Mapping[str, str], header: Sequence[str], source: object
) -> None:
    for field, name in given.items():
        if field not in USUAL_NAMES:
            raise InputError(f"--column knows no field {field}. Use {', '.join(USUAL_NAMES)}.")
        fields.pop(field, None)
        if field == "SNP":
            fields.pop("ALIAS", None)
        if not name or field == "TRAIT":
            continue
        index = header.index(name) if name in header else find_column(header, [name], source)
        if index is None:
            raise InputError(
                f"{source} has no column {name} (found: {some(header, 25)}). "
                f"Check --column {field}={name}."
            )
        for other in [f for f, i in fields.items() if i == index and f not in given]:
            del fields[other]
        fields[field] = index
    if "A1" in given or ("A1" in fields and "VARIANT" not in given):
        fields.pop("VARIANT", None)
    named = [field for field, name in given.items() if name]
    if chosen := [route for route in routes_among(fields) if set(route.fields) & set(named)]:
        wanted = {name for route in chosen for name in route.fields} | set(EFFECT_FIELDS)
        for route in routes_among(fields):  # a route that the user did not name must not win
            if route == chosen[0]:
                break
            for name in set(route.fields) - wanted:
                fields.pop(name, None)


def _settle_alleles(
    fields: dict[str, int], header: Sequence[str], usual: int | None, given: Mapping[str, str]
) -> None:
    """Find the other allele, or the pair of columns from which each row's is told."""
    keys, effect = list(map(name_key, header)), fields.get("A1")
    pairs = [[keys.index(key) for key in pair] for pair in ALLELE_PAIRS if set(pair) <= set(keys)]
    if given.get("A2") is not None and effect is not None:
        return
    for pair in pairs:
        if effect in pair:
            if "A2" not in fields or effect != usual:
                fields["A2"] = sum(pair) - pair[pair.index(effect)]
            return
    if pairs and (effect is None or fields.get("A2", pairs[0][0]) in pairs[0]):
        fields.pop("A2", None)
        fields["REF"], fields["ALT"] = pairs[0]
    elif effect is None:
        fields.pop("A2", None)
    elif "A2" not in fields and usual not in (None, effect):
        fields["A2"] = usual or 0


def _doubt_about_signs(fields: Mapping[str, int], header: Sequence[str]) -> tuple[str, str] | None:
    """What keeps Z from having a sign, and the remedy."""
    if "A1" not in fields and "VARIANT" not in fields:
        if "REF" not in fields:
            return "names no effect allele", "Name its column with --column A1=NAME."
        one, two = header[fields["REF"]], header[fields["ALT"]]
        return (
            f"does not say whether {one} or {two} is the effect allele",
            f"See the study's notes, then give --column A1={one} or --column A1={two}.",
        )
    if not fields.keys() & SIGN_FIELDS:
        return "gives no signed effect for its allele", "Name one with --column BETA=NAME."
    return None


def _header_counts(header: Sequence[str]) -> Counts | None:
    counts = {m[1]: int(m[2]) for name in header if (m := COUNTED_GROUP.fullmatch(name_key(name)))}
    return (counts["A"], counts["U"]) if len(counts) == 2 else None
