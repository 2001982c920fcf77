"""A model: which scores to compute. Presets are models, and models add."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, expand
from ldscope.formats.intervals import interval_term_name
from ldscope.model.annotations import AnnotationSource, AnnotFile, MafBins
from ldscope.model.derived_terms import MafSplit
from ldscope.model.pair_weights import CURVE_BP, CURVE_TERMS, Spline
from ldscope.model.pairs import PairFile, PairRule
from ldscope.model.regions import IntervalFile, RegionTerm
from ldscope.model.terms import PairTerm
from ldscope.model.toml_section import find_toml
from ldscope.model.window import interaction_windows
from ldscope.thresholds import MOST_ABSENT

BASELINE_SP = "baseline-sp"
PROXIMITY_BINS = {"0_100bp": (0, 100), "100bp_1kb": (100, 1_000), "1_10kb": (1_000, 10_000)}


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
        from ldscope.model.model_file import read_model_file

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
