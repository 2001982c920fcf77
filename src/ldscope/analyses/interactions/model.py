"""Which test of interactions runs, and which scores it needs."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from ldscope.analyses.interactions.adjustment import MafAdjustment
from ldscope.engine.design import Design
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError
from ldscope.model.terms import BASE
from ldscope.notices import Notice, notice

_MAF_BIN = re.compile(r"m(af)?_?bin", re.IGNORECASE)  # as ldscope, LDSPEC and baseline-LD name them


def scores_at(scores: ScoreSet, alpha: float, unadjusted: bool) -> ScoreSet:
    """The scores at this alpha. Only the two-score model can move its additive score too."""
    if alpha == scores.manifest.alpha:
        return scores
    return scores.at_alpha(alpha, interactions_only=not _has_two_scores(scores, unadjusted))


def check_alpha(scores: ScoreSet, alpha: float | str | None, unadjusted: bool) -> None:
    """Refuse an alpha that would move no score, or that the scores cannot estimate."""
    manifest = scores.manifest
    moves = alpha not in (None, manifest.alpha)
    if moves and manifest.convention == "ildsc" and not _has_two_scores(scores, unadjusted):
        raise InputError(
            "--alpha would change nothing: in the `ildsc` convention it weights the additive "
            f"scores alone, and the terms of {scores.name} exist at alpha {manifest.alpha:g}. "
            "Add --unadjusted to fit `base` alone, or score again with one --alpha."
        )
    if alpha == "estimate" and scores.alpha_range is None:
        raise InputError(
            f"{scores.name} has scores for one alpha, so alpha cannot be estimated. Use a store "
            "from `ldscope score --model interactions`."
        )


def _has_two_scores(scores: ScoreSet, unadjusted: bool) -> bool:
    manifest = scores.manifest
    base_alone = len(manifest.snp_terms) == 1 and not manifest.interaction_strata
    return unadjusted or (manifest.convention == "ildsc" and base_alone)


@dataclass(frozen=True)
class InteractionModel:
    """What joins a design's scores in the regression."""

    test: Literal["adjusted", "stratified", "unadjusted"]
    windows: list[int | str]
    partners: list[str]  # the annotations that stratify each window, then `base` for all partners
    adjustment: MafAdjustment | None
    notices: list[Notice]

    def columns(self, window: int | str) -> list[str]:
        """The scores of one window, which are fitted together."""
        return [f"int:{window}" if p == BASE else f"int:{window}:{p}" for p in self.partners]

    @property
    def labels(self) -> list[str]:
        """The windows as text. Published files may not give their window, which is then 0."""
        return [str(window or "unknown") for window in self.windows]

    @property
    def nuisance(self) -> list[str]:
        return self.adjustment.names if self.adjustment else []

    @property
    def all_columns(self) -> list[str]:
        return [name for window in self.windows for name in self.columns(window)]


def choose_model(scores: ScoreSet, design: Design, unadjusted: bool) -> InteractionModel:
    manifest = scores.manifest
    strata = [] if unadjusted else [name for name in manifest.interaction_strata if name != BASE]
    model = InteractionModel("unadjusted", design.windows, [*strata, BASE], None, [])
    if not unadjusted and manifest.convention != "ildsc":
        return replace(model, test="adjusted", adjustment=MafAdjustment.of(scores))
    if len(design.columns) > 1:
        model = replace(model, test="stratified")
    if any(_MAF_BIN.search(name) for name in design.columns):
        return model
    case = "convention" if manifest.convention == "ildsc" else "option"
    return replace(model, notices=[notice("unadjusted_test", case=case)])
