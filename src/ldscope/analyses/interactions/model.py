"""Which test of interactions runs, and which scores it needs."""

import math
import re
from dataclasses import dataclass, replace
from typing import Literal

from ldscope.analyses.interactions.adjustment import Adjustment
from ldscope.engine.design import Design
from ldscope.engine.scores import ScoreSet
from ldscope.errors import InputError
from ldscope.model.terms import BASE

_MAF_BIN = re.compile(r"m(af)?_?bin", re.IGNORECASE)  # as ldscope, LDSPEC and baseline-LD name them


@dataclass(frozen=True)
class InteractionOptions:
    """As `ldscope.interactions` describes them."""

    unadjusted: bool = False
    alpha: float | Literal["estimate"] | None = None

    def __post_init__(self) -> None:
        is_number = isinstance(self.alpha, int | float) and math.isfinite(self.alpha)
        if not (is_number or self.alpha in (None, "estimate")):
            raise InputError(f"--alpha must be a number or `estimate`, not {self.alpha!r}.")

    def view(self, scores: ScoreSet, alpha: float) -> ScoreSet:
        """The scores at this alpha. Only the two-score model can move its additive score too."""
        if alpha == scores.manifest.alpha:
            return scores
        return scores.at_alpha(alpha, interactions_only=not self._has_two_scores(scores))

    def check(self, scores: ScoreSet) -> None:
        """Refuse an alpha that would move no score."""
        manifest = scores.manifest
        moves = self.alpha not in (None, manifest.alpha)
        if moves and manifest.convention == "ildsc" and not self._has_two_scores(scores):
            raise InputError(
                "--alpha would change nothing: in the `ildsc` convention it weights the additive "
                f"scores alone, and the terms of {scores.name} exist at alpha {manifest.alpha:g}. "
                "Add --unadjusted to fit `base` alone, or score again with one --alpha."
            )

    def _has_two_scores(self, scores: ScoreSet) -> bool:
        manifest = scores.manifest
        base_alone = len(manifest.snp_terms) == 1 and not manifest.interaction_strata
        return self.unadjusted or (manifest.convention == "ildsc" and base_alone)


@dataclass(frozen=True)
class InteractionModel:
    """What joins a design's scores in the regression."""

    test: Literal["adjusted", "stratified", "unadjusted"]
    windows: list[int | str]
    partners: list[str]  # the annotations that stratify each window, then `base` for all partners
    adjustment: Adjustment | None
    notes: list[str]

    def columns(self, window: int | str) -> list[str]:
        """The scores of one window, which are fitted together."""
        return [f"int:{window}" + f":{name}" * (name != BASE) for name in self.partners]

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
        return replace(model, test="adjusted", adjustment=Adjustment.of(scores))
    if len(design.columns) > 1:
        model = replace(model, test="stratified")
    if any(_MAF_BIN.search(name) for name in design.columns):
        return model
    remedy = (
        "Leave out --unadjusted"
        if manifest.convention != "ildsc"
        else "Use a store from `ldscope score` with the default convention"
    )
    note = (
        "This test is not adjusted for MAF, so additive effects that vary with MAF can pass for "
        f"interactions. {remedy} for the adjusted test."
    )
    return replace(model, notes=[note])
