"""Pair classes: the terms that differ only in MAF class and LD sign, and their display names."""

from collections.abc import Iterable

from ldscope.model.terms import LDSPEC_MAF, LDSPEC_SIGN, PairTerm

GROUPS = ("proximity", "gene", "functional", "")


def class_name(term: PairTerm) -> str:
    """What a term shares with its other strata, such as "0-100 bp" or "enhancer, 0-1 kb"."""
    if term.distance and term.proximity:
        return distance_name(term.distance)
    if term.distance and term.group == "functional" and not term.weighted:
        return f"{term.feature}, {distance_name(term.distance)}"
    # Nothing but the name tells one kind of gene from another.
    endings = []
    if term.maf_class:
        endings += [f"_maf_{LDSPEC_MAF[term.maf_class]}_block"]
    if term.ld_sign:
        endings += [f"_ld_{LDSPEC_SIGN[term.ld_sign]}", "_pos" if term.ld_sign > 0 else "_neg"]
    name = term.name.removeprefix("pAN:")
    for ending in [*endings, *([f"_{term.maf_class}"] if term.maf_class else [])]:
        name = name.removesuffix(ending)
    return name


def pair_classes(terms: Iterable[PairTerm]) -> dict[str, list[PairTerm]]:
    """Each class's disjoint terms, in the paper's order: proximity, gene, then functional."""
    classes: dict[str, list[PairTerm]] = {}
    for term in sorted(terms, key=_place):
        name = class_name(term)
        if any(_may_overlap(term, other) for other in classes.get(name, ())):
            name = f"{name} ({term.name})"
        classes.setdefault(name, []).append(term)
    return classes


def distance_name(distance: tuple[int, int] | None) -> str:
    """
    >>> [distance_name(d) for d in [(0, 100), (100, 1000), (1000, 10_000)]]
    ['0-100 bp', '100 bp-1 kb', '1-10 kb']
    """
    if distance is None:
        return "any distance"
    (lower, lower_unit), (upper, unit) = (length_name(bp).split() for bp in distance)
    shared = lower == "0" or lower_unit == unit
    return f"{lower}{'' if shared else ' ' + lower_unit}-{upper} {unit}"


def length_name(bp: float) -> str:
    size, unit = (1e6, "Mb") if bp >= 1e6 else (1e3, "kb") if bp >= 1e3 else (1, "bp")
    return f"{bp / size:g} {unit}"


def _place(term: PairTerm) -> tuple[int, tuple[int, int]]:
    by_distance = term.group in ("proximity", "functional")
    return GROUPS.index(term.group), term.distance if by_distance and term.distance else (0, 0)


def _may_overlap(a: PairTerm, b: PairTerm) -> bool:
    other_maf = a.maf_class and b.maf_class and a.maf_class != b.maf_class
    return not other_maf and a.ld_sign * b.ld_sign >= 0
