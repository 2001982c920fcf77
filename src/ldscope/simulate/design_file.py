"""Design files: a model file's terms, and a table for each part of the trait."""

import os
from collections.abc import Callable, Collection
from dataclasses import Field, asdict, fields, replace
from pathlib import Path
from typing import Any

from ldscope.errors import InputError
from ldscope.formats.files import PathLike, user_path
from ldscope.model.model import BASELINE_SP, PRESETS, Model, load_model, model_terms
from ldscope.model.toml_section import TomlSection, find_toml, parse_toml
from ldscope.simulate import design as parts
from ldscope.simulate.design import SimulationDesign
from ldscope.thresholds import MOST_ABSENT

FOLDER = Path(__file__).with_name("designs")
STAND_INS = ("ldspec", "ld-score")
_TABLES: dict[str, Any] = {
    "effects": parts.AdditiveEffects,
    "interactions": parts.InteractionEffects,
    "dominance": parts.Dominance,
    "gxe": parts.ByEnvironment,
    "gxancestry": parts.AlongComponent,
    "stratification": parts.AlongComponent,
    "hidden": parts.Hidden,
    "second": parts.SecondTrait,
    "cases": parts.Cases,
    "gwas": parts.Gwas,
    "panel": parts.CoalescentPanel,
}
_TOP_KEYS = ("extends", "include", "stand_ins")
_RIVALS = {"h2": "scv", "scv": "h2", "top": "bottom", "bottom": "top"}


def presets() -> list[str]:
    """The names of the designs that come with ldscope."""
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_design(name_or_path: PathLike, find_genes: Callable[[str], str] = str) -> SimulationDesign:
    """A preset, or a design file. `find_genes` is as for `load_model`."""
    name = os.fspath(name_or_path)
    design = _load(name, (), find_genes)
    if problem := _problem(design):
        raise InputError(f"{name}: {problem}")
    return design


def settings(design: SimulationDesign) -> dict[str, Any]:
    """Every table's values, defaults included."""
    tables = {name: getattr(design, name) for name in _TABLES}
    return {name: asdict(table) for name, table in tables.items() if table is not None}


def _load(name: str, heirs: tuple[Path, ...], find_genes: Callable[[str], str]) -> SimulationDesign:
    file = str(FOLDER / f"{name.lower()}.toml") if name.lower() in presets() else name
    path = find_toml(file, "design", presets(), heirs)
    top = TomlSection(parse_toml(path, "design"), path, str(path))
    _allow(top, (*_TOP_KEYS, "snp", "pair", *_TABLES))
    parent = top.optional_text("extends")
    design = _load(parent, (*heirs, path), find_genes) if parent else SimulationDesign()
    changes: dict[str, Any] = {
        key: _table(top.table(key), getattr(design, key) or kind())
        for key, kind in _TABLES.items()
        if key in top.values
    }
    if "stand_ins" in top.values:
        wanted = top.choice("stand_ins", (*STAND_INS, "none"))
        changes["stand_ins"] = None if wanted == "none" else wanted
    return replace(design, model=design.model + _model(top, find_genes), **changes)


def _model(top: TomlSection, find_genes: Callable[[str], str]) -> Model:
    own, include = model_terms(top, MOST_ABSENT, find_genes), top.texts("include")
    if BASELINE_SP in map(str.lower, include):
        raise top.error(
            f"a design cannot include {BASELINE_SP}. Give the terms that the effects depend on, "
            "with [[snp]] and [[pair]]. Any model can still be scored and fitted."
        )
    names = (
        name if name.lower() in PRESETS else top.file.parent / user_path(name) for name in include
    )
    included = sum((load_model(name, find_genes=find_genes) for name in names), Model())
    return included + own


def _table(section: TomlSection, inherited: Any) -> Any:
    """The inherited part, with the section's keys in place of its own."""
    known = {field.name: field for field in fields(inherited)}
    _allow(section, known)
    given = {key: _value(section, known[key]) for key in section.values}
    if "share" in known and inherited.share == 0 and "share" not in given:
        raise section.error("give `share`, this part's share of the trait's variance.")
    for key in _RIVALS.keys() & given.keys():
        if _RIVALS[key] in section.values:
            raise section.error("give `{}` or `{}`, not both.".format(*sorted((key, _RIVALS[key]))))
        given[_RIVALS[key]] = None
    return replace(inherited, **given)


def _value(section: TomlSection, field: Field) -> object:
    key, rules = field.name, field.metadata
    if "longest" in rules:
        if section.length(key) > rules["longest"]:
            raise section.wrong(key, f"at most {rules['longest']:,} base pairs")
        return section.length(key)
    if "each" in rules:
        terms = section.table(key)
        return {name: _number(terms, name, rules["each"]) for name in terms.values}
    if "limits" in rules:
        return _number(section, key, rules["limits"], whole=field.type is int)
    return section.text(key)


def _number(
    section: TomlSection, key: str, limits: tuple[float, float], whole: bool = False
) -> float:
    (lower, upper), number = limits, section.number(key, 0)
    if not lower <= number <= upper or (whole and not number.is_integer()):
        kind = "a whole number" if whole else "a number"
        raise section.wrong(key, f"{kind} from {lower:g} to {upper:g}")
    return int(number) if whole else number


def _allow(section: TomlSection, keys: Collection[str]) -> None:
    """As `TomlSection.allow`, but a key that belongs elsewhere in the file is told where."""
    for key in (key for key in section.values if key not in keys):
        if key in _TOP_KEYS:
            raise section.error(f"move `{key}` to the top of the file, above the first table.")
        homes = [f"[{name}]" for name, kind in _TABLES.items() if key in asdict(kind())]
        if homes and "snp" in keys:
            raise section.error(f"put `{key}` under {' or '.join(homes)}.")
    section.allow(keys)


def _problem(design: SimulationDesign) -> str | None:
    """What is wrong between keys, if anything."""
    effects, interactions = design.effects, design.interactions
    total = max(design.additive_shares) + sum(design.other_shares.values())
    tied = interactions.correlation != 0 or interactions.power is not None
    problems = {
        "give `h2` or `scv` under [effects].": effects.h2 is None and effects.scv is None,
        f"the parts' shares of the variance add up to {total:g}. Lower them to 1 at most.": (
            total > 1 + 1e-9
        ),
        "`correlation` acts within blocks of SNPs. Add block = 100 under [effects].": (
            effects.correlation and effects.block == 1
        ),
        "`ranked_by` and one of `top` and `bottom` go together. Add the other.": (
            (effects.ranked_by is None) != (effects.top is None and effects.bottom is None)
        ),
        "give `correlation` or `power` under [interactions], not both.": (
            interactions.correlation != 0 and interactions.power is not None
        ),
        "interactions that follow the additive effects need some. Raise `h2`.": (
            tied and not min(design.additive_shares)
        ),
        "`hubs` under [hidden] needs [interactions] with a `share`.": (
            design.hidden.hubs and not interactions.share
        ),
        "`maf_min` is above `maf_max`. Swap them.": design.hidden.maf_min > design.hidden.maf_max,
        "`pcs` needs a GWAS of everyone. Remove it, or `overlap` and `sample_prevalence`.": (
            design.gwas.pcs and not design.uses_everyone
        ),
    }
    return next((problem for problem, found in problems.items() if found), None)
