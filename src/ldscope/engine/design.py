"""Which of a store's terms an analysis reports, and which of those enter its regression."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ldscope.engine.coverage import lacks_base
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError, remedy, some
from ldscope.notices import Notice, notice
from ldscope.options.fits import FitOptions, Submodel
from ldscope.regression.solve import dependencies
from ldscope.store.manifest import ALL, COMMON

Kinds = Literal["h2", "pairs", "interactions", "fit"]
_MAIN_WINDOW = 50  # as in the i-LDSC paper


@dataclass(frozen=True)
class Design:
    """Terms by their place in the store. Those reported but not fitted are empty or implied."""

    snp_terms: list[int]
    pair_terms: list[int]
    fitted_snp_terms: list[int]
    fitted_pair_terms: list[int]
    windows: list[int | str]  # one fit for each
    columns: list[str]  # the scores of the fitted single-SNP and pair terms
    notices: list[Notice]
    counted: int = COMMON  # the SNPs that `h2` sums over: ALL or COMMON
    is_pair_analysis: bool = False  # true of the baseline sub-model too, which has no pair terms
    lacks_base: bool = False  # whether the single-SNP terms leave some SNPs out


def choose_design(
    scores: ScoreSet,
    analysis: Kinds,
    options: FitOptions,
    submodel: Submodel | None = None,
    base_only: bool = False,
    crowding: bool = True,
) -> Design:
    """The terms of an analysis. `options.terms` narrows each kind of term that it names.

    `base` always stays. Crowding terms are never reported. With `crowding`, they are fitted beside
    the terms that they serve.
    """
    manifest, sums = scores.manifest, scores.sums
    snp_names = [term.name for term in manifest.snp_terms]
    with_pairs = analysis == "pairs" or (analysis == "fit" and bool(manifest.pair_terms))
    pair_names = [term.name for term in manifest.pair_terms] if with_pairs else []
    windows = list(manifest.interaction_windows) if analysis in ("interactions", "fit") else []
    if analysis == "pairs" and not pair_names and submodel != "baseline":
        raise InputError(
            f"{scores.name} has no pair terms. Score again with --model proximity (and the "
            "derived allele, from --derived), or with --pair-annot."
        )
    if analysis in ("interactions", "fit") and not windows:
        raise InputError(
            f"{scores.name} has no interaction scores. Score again with --model interactions."
        )
    snp_terms, pair_terms, chosen_windows = _select(
        options.terms or (),
        [[t.name, f"ld:{t.name}", t.alias or t.name] for t in manifest.snp_terms],
        [[name, f"dld:{name}"] for name in pair_names],
        [[f"int:{window}", str(window)] for window in windows],
    )
    if base_only and any(snp_terms):
        raise InputError(
            "--unadjusted fits `base` alone. Leave it out, or name only windows in --terms."
        )
    snp_terms = [0] if base_only else sorted({0, *(snp_terms or range(len(snp_names)))})
    snp_terms = [c for c in snp_terms if not manifest.snp_terms[c].crowding]
    proper = [k for k in range(len(pair_names)) if not manifest.pair_terms[k].crowding]
    pair_terms = _of_submodel(scores, [k for k in pair_terms if k in proper] or proper, submodel)
    by_default = [main_window(windows)] if analysis == "fit" else windows
    windows = [windows[i] for i in chosen_windows] or by_default
    binary = [term.binary for term in manifest.snp_terms]
    fitted_snps, notes = snp_terms[not manifest.has_base :], list[Notice]()
    for group, known in scores.known_overlaps:
        overlap = np.zeros((len(snp_names), len(snp_names)))
        overlap[np.ix_(group, group)] = known
        kept, said = _independent(
            [c for c in fitted_snps if c in group], overlap, snp_names, binary
        )
        fitted_snps, notes = [c for c in fitted_snps if c in kept or c not in group], notes + said
    if not fitted_snps:
        raise InputError(
            f"{scores.name} has no single-SNP scores to fit. Add the baseline's with --scores."
        )
    fitted_pairs, more = pair_terms, list[Notice]()
    if not np.isnan(sums.pair_overlap).any():
        binary = [not term.weighted for term in manifest.pair_terms]
        basis = [k for k in pair_terms if manifest.pair_terms[k].basis is not None]
        fitted_pairs, more = _independent(pair_terms, sums.pair_overlap, pair_names, binary, basis)
        if crowding:
            fitted_snps, fitted_pairs = _with_crowding(
                scores, fitted_snps, fitted_pairs, pair_terms
            )
    if not (manifest.has_weights or with_pairs or manifest.convention == "ldspec"):
        more.append(notice("no_weights", case="base" if manifest.has_base else "sum"))
    if pair_terms and not fitted_pairs:
        raise InputError(
            f"The pair terms ({some(pair_names[k] for k in pair_terms)}) hold no pairs. "
            "Score a denser panel, or choose other terms."
        )
    if analysis == "fit" and not with_pairs:
        more.append(notice("no_pair_terms", scores=scores.name))
    if uncovered := not manifest.has_base and lacks_base(scores, fitted_snps):
        more.append(notice("no_base", scores=scores.name))
    columns = [f"ld:{snp_names[c]}" for c in fitted_snps]
    columns += [f"dld:{pair_names[k]}" for k in fitted_pairs]
    if scores.lacks_frequencies:
        more.append(notice("no_frequencies"))
    counted = ALL if options.all_snps or with_pairs or scores.lacks_frequencies else COMMON
    return Design(
        snp_terms,
        pair_terms,
        fitted_snps,
        fitted_pairs,
        windows,
        columns,
        notes + more,
        counted,
        with_pairs,
        uncovered,
    )


def main_window(windows: Sequence[int | str]) -> int | str:
    """The window that stands for all, where only one can."""
    return _MAIN_WINDOW if _MAIN_WINDOW in windows else windows[-1]


def _of_submodel(scores: ScoreSet, terms: list[int], submodel: Submodel | None) -> list[int]:
    """The pair terms of one group alone: `gene` and `functional` have no proximity terms."""
    if submodel in (None, "all"):
        return terms
    groups = {k: scores.manifest.pair_terms[k].group for k in terms}
    chosen = [k for k in terms if groups[k] == submodel]
    if not chosen and submodel != "baseline":
        choices = ", ".join(["baseline", *sorted(set(groups.values()) - {""}), "all"])
        raise InputError(
            f"--submodel {submodel}: none of this fit's pair terms is of that kind. Choose from: "
            f"{choices}. Or score a model that has them, such as baseline-sp."
        )
    return chosen


def _with_crowding(
    scores: ScoreSet, snps: list[int], pairs: list[int], reported: list[int]
) -> tuple[list[int], list[int]]:
    """The fitted terms, then the crowding terms that serve a reported one and add something."""
    manifest, sums = scores.manifest, scores.sums
    kinds = [(term.group, term.feature) for term in manifest.pair_terms]
    served = [
        k
        for k, term in enumerate(manifest.pair_terms)
        if term.crowding and any(kinds[k] == kinds[j] and sums.pair_overlap[k, j] for j in reported)
    ]
    names = {manifest.pair_terms[k].name for k in served}
    counts = [
        c for c, term in enumerate(manifest.snp_terms) if term.crowding and term.name in names
    ]
    return _extended(snps, counts, sums.overlap[ALL]), _extended(pairs, served, sums.pair_overlap)


def _extended(terms: list[int], more: list[int], overlap: NDArray[np.float64]) -> list[int]:
    """`terms`, then those of `more` that are not implied."""
    if not more:
        return terms
    among = overlap[np.ix_(terms + more, terms + more)]
    implied = {} if np.isnan(among).any() else dependencies(among)
    return terms + [t for i, t in enumerate(more, len(terms)) if i not in implied]


def matching(
    patterns: Sequence[str], names: Sequence[str], option: str, aliases: Iterable[str] = ()
) -> set[str]:
    """The names and aliases that these names or `*` patterns, with any commas, stand for."""
    known, chosen = {*names, *aliases}, set[str]()
    for entry in patterns:
        for one in [entry] if entry in known else filter(None, map(str.strip, entry.split(","))):
            found = {one} if one in known else {name for name in known if fnmatchcase(name, one)}
            if not found:
                raise InputError(
                    f"{option}: there is no term {one!r}. Choose from: {some(names, limit=30)}."
                )
            chosen |= found
    return chosen


def _select(wanted: Sequence[str], *kinds: list[list[str]]) -> list[list[int]]:
    """The terms named of each kind, where a term is given as its spellings."""
    known = {spelling for kind in kinds for term in kind for spelling in term}
    chosen = matching(wanted, [term[0] for kind in kinds for term in kind], "--terms", known)
    return [[i for i, term in enumerate(kind) if chosen.intersection(term)] for kind in kinds]


def _independent(
    terms: list[int],
    overlap: NDArray[np.float64],
    names: list[str],
    binary: list[bool],
    basis: Sequence[int] = (),
) -> tuple[list[int], list[Notice]]:
    """The terms left once the empty and the implied are out, and notes on those.

    The terms of a `basis` sum to a set of pairs, as bins do.
    """
    if not terms:
        return [], []
    empty: list[int] = []
    implied: list[int] = []
    for i, combination in dependencies(overlap[np.ix_(terms, terms)]).items():
        relation = {terms[j]: weight for j, weight in combination.items()} | {terms[i]: -1.0}
        twins = [t for t in terms[:i] if _same(overlap, t, terms[i])]
        if not combination:
            empty.append(terms[i])
        elif set(basis) & set(relation) or (
            not twins and all(binary[t] for t in relation) and _is_partition(relation, overlap)
        ):
            implied.append(terms[i])
        else:
            raise collinear([names[t] for t in ([*twins, terms[i]] if twins else relation)])
    notes = [
        notice("terms_left_out", case=why, terms=[names[t] for t in left_out])
        for why, left_out in (("empty", empty), ("implied", implied))
        if left_out
    ]
    return [t for t in terms if t not in empty + implied], notes


def _same(overlap: NDArray[np.float64], a: int, b: int) -> bool:
    return bool(np.allclose(overlap[[a, b], [a, b]], overlap[a, b], rtol=1e-11, atol=0))


def _is_partition(relation: dict[int, float], overlap: NDArray[np.float64]) -> bool:
    """Whether a relation among binary terms says that two sets of disjoint bins have one union."""
    if not np.allclose(np.abs(list(relation.values())), 1):
        return False
    sides = ([t for t, weight in relation.items() if weight * sign > 0] for sign in (1, -1))
    return all(np.count_nonzero(overlap[np.ix_(side, side)]) == len(side) for side in sides)


def collinear(names: Sequence[str], where: str = "") -> InputError:
    return InputError(
        f"These terms are collinear{where}, so their effects cannot be told apart: "
        f"{some(names, limit=30)}. "
        + remedy(
            "Remove one from the model, or choose the others with --terms.",
            "Score the annotations again without one of them, or leave out its prefix.",
        )
    )
