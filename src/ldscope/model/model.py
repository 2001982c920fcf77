"""A model: which scores to compute. Presets are models, and models add.

A model file is TOML with `include`, `[[snp]]`, `[[pair]]` and `[interactions]`.
"""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, expand
from ldscope.formats.intervals import interval_term_name
from ldscope.model.annotations import (
    REACH,
    AnnotationSource,
    AnnotFile,
    Diversity,
    MafBins,
    RecombinationRate,
)
from ldscope.model.derived_terms import Chosen, MafSplit, NormalQuantiles, Thresholded
from ldscope.model.groups import GENE_PARTS, BedGroups, GeneParts, Groups, LabelGroups, SharedGroups
from ldscope.model.pair_weights import (
    CURVE_BP,
    CURVE_TERMS,
    Decay,
    Factor,
    Product,
    Similarity,
    Spline,
)
from ldscope.model.pairs import NO_LIMIT, PairFile, PairRule
from ldscope.model.regions import GeneSet, IntervalFile, Regions, RegionTerm
from ldscope.model.snp_tables import LabelTable, LabelTerms, SnpTable
from ldscope.model.terms import MAF_CLASSES, PairTerm
from ldscope.model.toml_section import TomlSection, base_pairs, find_toml, parse_toml
from ldscope.model.window import interaction_windows
from ldscope.thresholds import MOST_ABSENT, MOST_UNMATCHED

BASELINE_SP = "baseline-sp"
PROXIMITY_BINS = {"0_100bp": (0, 100), "100bp_1kb": (100, 1_000), "1_10kb": (1_000, 10_000)}
_Share = Annotated[float, Meta(ge=0, le=1)]
_ValueColumn = Annotated[int, Meta(ge=4)] | str
_SOURCE_KEYS = {
    "bed": ("value", "window", "flank"),
    "genes": ("gtf", "window", "flank", "most_unmatched", "value"),
    "table": ("columns", "absent", "by", "any_of"),
    "annot": ("columns",),
    "panel": ("window",),
}
_ANY_SOURCE_KEYS = ("name", "split", "maf_classes", "at_least", "quantiles")
_SNP_KEYS = {*_ANY_SOURCE_KEYS, *_SOURCE_KEYS, *(k for keys in _SOURCE_KEYS.values() for k in keys)}
_WEIGHT_KEYS = ("decay", "product", "similarity", "scale", "weights")
_PAIR_KEYS = ("name", "distance", "both_in", "same", "split", "min_pairs", *_WEIGHT_KEYS)
_PANEL_TERMS: dict[str, Callable[[str, int], AnnotationSource]] = {
    "diversity": Diversity,
    "recombination": RecombinationRate,
}


@dataclass(frozen=True)
class Model:
    """The terms beside `base`, the all-SNP score that every model has."""

    annotations: tuple[AnnotationSource | MafSplit, ...] = ()
    pair_rules: tuple[PairRule, ...] = ()
    pair_files: tuple[PairFile, ...] = ()
    interaction_windows: tuple[int | str, ...] = ()  # on each side: SNPs, or a distance
    model_files: tuple[Path, ...] = ()
    aliases: tuple[tuple[str, str], ...] = ()  # terms' names, and those in published files
    interaction_strata: tuple[str, ...] = ()  # annotations that weigh interaction partners
    crowding: bool = False  # its terms join the rules once those are settled

    def __add__(self, other: "Model") -> "Model":
        return Model(
            tuple(dict.fromkeys(self.annotations + other.annotations)),
            tuple(dict.fromkeys(self.pair_rules + other.pair_rules)),
            tuple(dict.fromkeys(self.pair_files + other.pair_files)),
            interaction_windows(self.interaction_windows + other.interaction_windows),
            tuple(dict.fromkeys(self.model_files + other.model_files)),
            tuple(dict.fromkeys(self.aliases + other.aliases)),
            tuple(dict.fromkeys(self.interaction_strata + other.interaction_strata)),
            self.crowding or other.crowding,
        )

    @property
    def paths(self) -> list[Path]:
        """Every file on which the terms depend."""
        groups = dict.fromkeys(rule.same for rule in self.pair_rules if rule.same)
        sources = (*self.annotations, *self.listed_files, *groups)
        files = [path for source in sources for path in source.paths]
        return list(dict.fromkeys([*self.model_files, *files]))

    @property
    def listed_files(self) -> list[PairFile]:
        """The files of pairs, whether they are terms or rules choose from them."""
        of_rules = (rule.listed for rule in self.pair_rules if rule.listed)
        return list(dict.fromkeys([*self.pair_files, *of_rules]))

    @property
    def pair_terms(self) -> tuple[PairTerm, ...]:
        """The rules' terms, then the files'."""
        terms = (*(r.term for r in self.pair_rules), *(f.term for f in self.pair_files))
        require_distinct([term.name for term in terms])
        aliases = dict(self.aliases)
        return tuple(replace(term, alias=aliases.get(term.name)) for term in terms)


def require_distinct(names: list[str]) -> None:
    """Refuse a model in which two terms have one name."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"The model has more than one term named {some(repeated)}. Rename one of each, "
            "and give per-chromosome files once, with @ for the chromosome."
        )


def _by_maf_and_sign(rules: Iterable[PairRule]) -> Model:
    return Model(pair_rules=tuple(p for r in rules for p in r.split(by_maf=True, by_sign=True)))


PRESETS = {
    "base": Model(),
    "maf": Model(annotations=(MafBins(),)),
    "proximity": _by_maf_and_sign(PairRule(*named) for named in PROXIMITY_BINS.items()),
    "interactions": Model(interaction_windows=(5, 10, 25, 50)),
    "distance-curve": _by_maf_and_sign(
        PairRule(f"curve{b + 1}", (0, CURVE_BP[1]), factors=(Spline(b),))
        for b in range(CURVE_TERMS)
    ),
}
PRESETS["crowding"] = replace(PRESETS["proximity"], crowding=True)


def _no_folder() -> Model:
    raise InputError(f"{BASELINE_SP} is built from annotation files. Give --annot-dir FOLDER.")


def load_model(
    name_or_path: PathLike,
    most_absent: float = MOST_ABSENT,
    find_genes: Callable[[str], str] = str,
    baseline_sp: Callable[[], Model] | None = None,
) -> Model:
    """A preset, or a model file.

    `most_absent` is for the `.annot` files that it names. `find_genes` turns the name of a
    published gene model into its path, and returns other text as it is. `baseline_sp` builds
    that preset from the user's files.
    """

    def load(name: str, includers: tuple[Path, ...]) -> Model:
        if name.lower() == BASELINE_SP:
            return (baseline_sp or _no_folder)()
        if name.lower() in PRESETS:
            return PRESETS[name.lower()]
        path = find_toml(name, "model", [*PRESETS, BASELINE_SP], includers)
        names, own = read_model_file(path, most_absent, find_genes)
        require_distinct([rule.name for rule in own.pair_rules])
        included = (load(other, (*includers, path)) for other in names)
        return sum(included, Model()) + own

    return load(os.fspath(name_or_path), ())


def annotation_model(path: PathLike, most_absent: float = MOST_ABSENT) -> Model:
    """The terms of a `.annot` file, or the one term of an interval BED file."""
    expand(path)  # a mistyped path fails before the panel is read
    if name := interval_term_name(path):
        return Model(annotations=(RegionTerm(name, IntervalFile(os.fspath(path))),))
    return Model(annotations=(AnnotFile(os.fspath(path), most_absent),))


def read_model_file(
    path: Path, most_absent: float, find_genes: Callable[[str], str]
) -> tuple[tuple[str, ...], Model]:
    """The names of the models that a model file includes, and its own terms."""
    top = TomlSection(parse_toml(path, "model"), path, str(path))
    top.allow(("include", "snp", "pair", "interactions"))
    terms = model_terms(top, most_absent, find_genes)
    top.typed("interactions", dict, "`windows` and `by` under [interactions], in single brackets")
    section = top.table("interactions")
    section.allow(("windows", "by"))
    given = section.values.get("windows", [])
    try:
        windows = interaction_windows(given if isinstance(given, list) else [given])
    except InputError as error:
        raise section.error(str(error)) from error
    own = replace(terms, interaction_windows=windows, interaction_strata=section.texts("by"))
    return top.texts("include"), replace(own, model_files=(path,))


def model_terms(top: TomlSection, most_absent: float, find_genes: Callable[[str], str]) -> Model:
    """The `[[snp]]` and `[[pair]]` terms of a file, whatever else it holds."""
    _find_gene_models(top.values, top.file.parent, find_genes)
    return Model(
        tuple(_annotation(section, most_absent) for section in top.sections("snp")),
        tuple(rule for section in top.sections("pair") for rule in _pair_rules(section)),
    )


def _find_gene_models(entry: object, folder: Path, find_genes: Callable[[str], str]) -> None:
    """Replace the name of a published gene model with its path, at any depth."""
    if isinstance(entry, dict):
        if isinstance(gtf := entry.get("gtf"), str) and not (folder / gtf).exists():
            entry["gtf"] = find_genes(gtf)
        entry = list(entry.values())
    for inner in entry if isinstance(entry, list) else ():
        _find_gene_models(inner, folder, find_genes)


def _annotation(section: TomlSection, most_absent: float) -> AnnotationSource | MafSplit:
    section.allow(_SNP_KEYS)
    kinds = [kind for kind in _SOURCE_KEYS if kind in section.values]
    if len(kinds) != 1:
        raise section.error("give exactly one of `bed`, `genes`, `table`, `annot` and `panel`.")
    kind = kinds[0]
    for key in section.values:
        if key not in (*_ANY_SOURCE_KEYS, kind, *_SOURCE_KEYS[kind]):
            raise section.error(f"`{key}` does not go with `{kind}`. Remove it.")
    source = _transformed(section, _source(section, kind, most_absent))
    classes = section.texts("maf_classes", MAF_CLASSES)
    if section.texts("split", ("maf",)) or classes:
        return MafSplit(source, classes or tuple(MAF_CLASSES))
    return source


def _source(section: TomlSection, kind: str, most_absent: float) -> AnnotationSource:
    if kind == "annot":
        annot = AnnotFile(section.path("annot"), most_absent)
        return Chosen(annot, section.optional_text("name"), section.texts("columns"))
    if kind == "panel":
        window = section.length("window") or REACH
        return _PANEL_TERMS[section.choice("panel", _PANEL_TERMS)](section.text("name"), window)
    if "any_of" in section.values:
        section.allow((*_ANY_SOURCE_KEYS, "table", "columns", "any_of"))
        if len(columns := section.texts("columns")) != 1:
            raise section.error("`any_of` needs `columns` to name one column.")
        labels = LabelTable(section.path("table"), columns)
        return LabelTerms(labels, ((section.text("name"), section.texts("any_of")),))
    if kind == "table":
        by_position = section.texts("by", ("id", "position")) == ("position",)
        absent = section.number("absent", 0)
        table = SnpTable(section.path("table"), section.texts("columns"), absent, by_position)
        return Chosen(table, section.optional_text("name"))
    lengths = section.length("window"), section.length("flank")
    return RegionTerm(section.text("name"), _regions(section), *lengths)


def _transformed(section: TomlSection, source: AnnotationSource) -> AnnotationSource:
    if {"quantiles", "at_least"} & set(section.values) and "flank" in section.values:
        raise section.error("`flank` does not go with `quantiles` or `at_least`. Remove it.")
    if "quantiles" in section.values:
        among = section.choice("quantiles", ("all", "nonzero"))
        source = NormalQuantiles(source, skip_zeros=among == "nonzero")
    if "at_least" in section.values:
        source = Thresholded(source, section.number("at_least", 0))
    return source


def _regions(section: TomlSection) -> Regions:
    if "genes" in section.values:
        share = section.typed("most_unmatched", _Share, "a share between 0 and 1", MOST_UNMATCHED)
        column = section.optional_text("value")
        return GeneSet(section.path("genes"), section.path("gtf"), share, column)
    value = section.typed("value", _ValueColumn, "a column's number, from 4 up, or its name")
    return IntervalFile(section.path("bed"), value)


def _pair_rules(section: TomlSection) -> list[PairRule]:
    section.allow(_PAIR_KEYS)
    bounded = [key for key in ("same", "weights") if key in section.values]
    if not (bounded or "distance" in section.values):
        raise section.error("give `distance`, `same` or both, or a file of `weights`.")
    if len(bounded) > 1:
        raise section.error("`same` does not go with `weights`. Remove one.")
    limits = section.values.get("distance", [0, NO_LIMIT])
    is_pair = isinstance(limits, list) and len(limits) == 2
    lower, upper = map(base_pairs, limits) if is_pair else (None, None)
    if lower is None or upper is None or lower >= upper:
        raise section.wrong("distance", "[lower, upper] in base pairs, such as [0, 1000]")
    if upper == NO_LIMIT and not bounded:
        raise section.wrong("distance", "finite, unless `same` or `weights` is given")
    min_pairs = section.number("min_pairs", 0)
    if min_pairs and bounded:
        raise section.error(f"`min_pairs` does not go with `{bounded[0]}`. Remove it.")
    rule = PairRule(
        section.text("name"),
        (lower, upper),
        both_in=section.optional_text("both_in"),
        same=_groups(section) if "same" in section.values else None,
        min_pairs=math.ceil(min_pairs),
        factors=_factors(section),
        listed=PairFile(section.path("weights")) if "weights" in section.values else None,
    )
    split = section.texts("split", ("maf", "ld_sign"))
    return rule.split(by_maf="maf" in split, by_sign="ld_sign" in split)


def _factors(section: TomlSection) -> tuple[Factor, ...]:
    factors: list[Factor] = []
    if "decay" in section.values:
        if not 0 < (length := section.length("decay")) < NO_LIMIT:
            raise section.wrong("decay", "a finite length above 0")
        factors.append(Decay(length))
    if "product" in section.values:
        factors.append(Product(section.text("product")))
    if "similarity" in section.values:
        if (scale := section.number("scale", 1)) <= 0:
            raise section.wrong("scale", "above 0")
        factors.append(Similarity(section.text("similarity"), scale))
    elif "scale" in section.values:
        raise section.error("`scale` goes with `similarity`. Remove it.")
    return tuple(factors)


def _groups(section: TomlSection) -> Groups:
    given = section.values["same"]
    if isinstance(given, list) and given:
        return SharedGroups(tuple(_groups(replace(section, values={"same": x})) for x in given))
    if not isinstance(given, dict):
        return BedGroups(section.path("same"))
    same = section.table("same")
    if "gtf" in given:
        same.allow(("gtf", "part"))
        part = same.choice("part", GENE_PARTS) if "part" in given else "gene"
        return GeneParts(same.path("gtf"), part)
    same.allow(("gtf", "table", "column", "above", "containing"))
    above, containing = same.table("above"), same.table("containing")
    table = LabelTable(
        same.path("table"),
        (same.text("column"),),
        tuple((name, above.number(name, 0)) for name in above.values),
        tuple((name, containing.text(name)) for name in containing.values),
    )
    return LabelGroups(table)
