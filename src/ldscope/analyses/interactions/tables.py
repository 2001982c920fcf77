"""The tables of interaction terms: by window, by partner, and apart from the pair terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.analyses.heritability import Tabulator
from ldscope.analyses.interactions.average import Evidence, any_window_log10_p, window_weights
from ldscope.analyses.interactions.inference import (
    AVERAGE,
    misfit_notices,
    with_misfit,
    with_test,
    with_window_tests,
)
from ldscope.analyses.interactions.model import InteractionModel
from ldscope.analyses.interactions.regress import Theta, WindowFits
from ldscope.engine.context import FitContext
from ldscope.engine.quantities import Quantity
from ldscope.engine.tables import TraitTables
from ldscope.model.terms import BASE
from ldscope.regression.jackknife import Jackknife
from ldscope.regression.solve import Solution


@dataclass(frozen=True)
class _Linear:
    """A quantity that is linear in each window's theta, with a column a window."""

    values: NDArray[np.float64]  # a row for each replicate
    shifts: NDArray[np.float64]  # a row for each of `Theta.misfit`

    @classmethod
    def of(cls, thetas: Sequence[Theta], factors: Sequence[NDArray]) -> "_Linear":
        both = list(zip(thetas, factors, strict=True))
        return cls(
            np.column_stack([theta.solution.coefficients @ factor for theta, factor in both]),
            np.column_stack([theta.misfit @ factor for theta, factor in both]),
        )

    @property
    def allowance(self) -> NDArray[np.float64]:
        return np.linalg.norm(self.shifts, axis=0)


class WindowRows:
    """The rows of one response's table of interactions: one a window, and their average."""

    def __init__(
        self, fits: Sequence[tuple[Theta, Evidence]], model: InteractionModel, context: FitContext
    ) -> None:
        thetas, self._model = [theta for theta, _ in fits], model
        sizes = [_pairs(model.columns(window), context) for window in model.windows]
        self.tagged = _Linear.of(thetas, sizes)
        """The sum over a window's scores of theta times their pairs."""
        self._theta = _theta(thetas, model, context)
        self._weights = window_weights([evidence for _, evidence in fits])
        self._exists, self._has_error = np.broadcast_arrays(
            self._theta.exists, self._theta.has_error
        )

    def averaged(self, values: NDArray, allowance: NDArray | None) -> Quantity:
        """A quantity with a column a window, and now one for their average too."""
        values = np.column_stack([values, (self._weights * values).sum(axis=1)])
        allowance = np.zeros(len(self._exists)) if allowance is None else allowance
        return Quantity(
            values,
            np.append(self._exists, self._exists.any()) & ~np.isnan(values[0]),
            np.append(self._has_error, self._has_error.all()),
            allowance=np.append(allowance, self._weights[0] @ allowance),
        )

    def any_window(self, jackknife: Jackknife, side: int) -> float:
        """log10 P of the most extreme window, as `any_window_log10_p` gives it."""
        theta, tested = self._theta, self._exists & self._has_error
        allowance = np.asarray(theta.allowance)[tested]
        return any_window_log10_p(theta.values[:, tested], allowance, jackknife, side)

    @np.errstate(divide="ignore", invalid="ignore")
    def add_to(
        self, out: TraitTables, more: dict[str, Quantity], one_sided: bool, scale: float = 1
    ) -> None:
        """`scale` takes the tagged variance to the liability scale."""
        model, theta, tagged = self._model, self._theta, self.tagged
        coefficient = self.averaged(theta.values, theta.allowance)
        quantities = {
            "theta": coefficient,
            "tagged": self.averaged(scale * tagged.values, scale * tagged.allowance),
        }
        labels = [*model.labels, AVERAGE] if len(model.labels) > 1 else model.labels
        rows = list(range(len(labels)))
        lead: dict[str, list] = {"window": labels, "test": [model.test] * len(rows)}
        out.add("interactions", lead, quantities | more, rows)
        allowance = np.asarray(coefficient.allowance)
        any_window = cache(partial(self.any_window, out.jackknife))
        table = out.tables["interactions"]
        for name in quantities:
            table = with_window_tests(
                table, name, one_sided, self._weights[0], any_window, out.jackknife.degrees
            )
        table = table.drop("tagged_p", "tagged_log10p")  # they are theta's
        out.tables["interactions"] = table
        out.extend("interactions", theta_allowance=allowance[rows])
        out.extend("interactions", weight=np.append(self._weights[0], np.nan)[rows])
        names = [f"int:{window}" for window in model.windows]
        out.say("empty_term", names, ~self._exists, case="window")
        out.say("one_block", names, ~self._has_error, case="model")


def add_windows(
    out: TraitTables, fits: WindowFits, model: InteractionModel, tabulator: Tabulator
) -> None:
    """One trait's table of interactions, with h2 beside each window's theta."""
    context, withheld = tabulator.context, tabulator.withheld(fits.trait)
    rows = WindowRows([(fit.theta, fit.evidence) for fit in fits.windows], model, context)

    @np.errstate(divide="ignore", invalid="ignore")
    def h2_of(solution: Solution) -> NDArray[np.float64]:
        h2 = tabulator.effects(solution).totals()["h2"]
        return np.where(h2.exists, h2.values, np.nan)[:, 0]

    additive = _Linear(
        np.column_stack([h2_of(fit.rest) for fit in fits.windows]),
        np.column_stack([h2_of(fit.rest_misfit) for fit in fits.windows]),
    )
    total = _Linear(additive.values + rows.tagged.values, additive.shifts + rows.tagged.shifts)
    plain = np.broadcast_to(h2_of(fits.estimate.solution)[:, None], total.values.shape)
    totals = {
        "h2_additive": rows.averaged(additive.values, additive.allowance),
        "h2_total": rows.averaged(total.values, total.allowance),
        "h2_ldsc": replace(rows.averaged(plain, None), has_error=True),
        "change": rows.averaged(total.values - plain, total.allowance),
    }
    rows.add_to(out, withheld.of_totals(totals), not context.is_original)
    out.label("interactions", withheld=[withheld.totals] * len(out.tables["interactions"]))
    any_window = partial(rows.any_window, out.jackknife)
    table = with_misfit(out.tables["interactions"], "theta", any_window, out.jackknife.degrees)
    out.tables["interactions"] = table
    out.notices += misfit_notices(table)
    if len(model.partners) > 1:
        _add_partners(out, fits, model, context)


@np.errstate(divide="ignore", invalid="ignore")
def add_comparison(
    out: TraitTables,
    apart: TraitTables,
    fits: WindowFits,
    model: InteractionModel,
    context: FitContext,
) -> None:
    """Each kind of term without the other, and with it. `apart` has the fit without theta."""
    thetas = [fit.without_pairs for fit in fits.windows if fit.without_pairs]
    labels = model.labels
    quantities = {"theta": _theta(thetas, model, context)}
    apart.add("interactions", {"window": labels}, quantities, list(range(len(labels))))
    alone, degrees = apart.tables["interactions"], out.jackknife.degrees
    apart.tables["interactions"] = with_test(alone, "theta", not context.is_original, degrees)

    def cells(of: TraitTables, table: str, quantity: str, name: str) -> pl.DataFrame:
        ends = ("", "_se", "_p", "_log10p", "_low", "_high")
        return of.tables[table].select(pl.col(quantity + end).alias(name + end) for end in ends)

    parts = []
    for table, key, quantity in (("pair_terms", "term", "xi"), ("interactions", "window", "theta")):
        rows = apart.tables[table].select("trait", quantity=pl.lit(quantity), term=key)
        joint = cells(out, table, quantity, "joint").head(len(rows))
        parts.append(rows.hstack(cells(apart, table, quantity, "apart")).hstack(joint))
    out.tables["comparison"] = pl.concat(parts)


@np.errstate(divide="ignore", invalid="ignore")
def _add_partners(
    out: TraitTables, fits: WindowFits, model: InteractionModel, context: FitContext
) -> None:
    thetas = [fit.theta.solution for fit in fits.windows]
    allowance = np.concatenate([np.linalg.norm(fit.theta.misfit, axis=0) for fit in fits.windows])
    theta = np.column_stack([solution.coefficients for solution in thetas])
    exists = ~np.concatenate([solution.empty for solution in thetas])
    has_error = ~np.concatenate([solution.fragile for solution in thetas])
    pairs = _pairs(model.all_columns, context)
    lead: dict[str, list] = {
        "term": model.all_columns,
        "window": [label for label in model.labels for _ in model.partners],
        "partners": model.partners * len(model.windows),
    }
    with_base = np.eye(len(model.partners))
    with_base[-1] = 1
    alone = np.column_stack([solution.coefficients @ with_base for solution in thetas])
    shifts = np.column_stack([fit.theta.misfit @ with_base for fit in fits.windows])
    sound = has_error & np.repeat([not s.fragile[-1] for s in thetas], len(model.partners))
    quantities = {
        "theta": Quantity(theta, exists, has_error, allowance=allowance),
        "with_base": Quantity(alone, exists, sound, allowance=np.linalg.norm(shifts, axis=0)),
        "tagged": Quantity(
            theta * pairs, exists & ~np.isnan(pairs), has_error, allowance=allowance * pairs
        ),
    }
    out.add("partner_terms", lead, quantities, list(range(len(pairs))))
    # An annotation's own theta is a difference of variances, which may have either sign.
    one_sided, table = not context.is_original, out.tables["partner_terms"]
    is_base, degrees = (table["partners"] == BASE).to_numpy(), out.jackknife.degrees
    table = with_test(table, "theta", is_base & one_sided, degrees)
    out.tables["partner_terms"] = with_test(table, "with_base", one_sided, degrees)


def _theta(thetas: Sequence[Theta], model: InteractionModel, context: FitContext) -> Quantity:
    """Each window's coefficient: with strata, its mean over all the window's pairs."""
    sizes = [_pairs(model.columns(window), context) for window in model.windows]
    mean = _Linear.of(thetas, [n / n[-1] if len(n) > 1 else np.ones(1) for n in sizes])
    exists = np.array([not theta.solution.empty.all() for theta in thetas])
    has_error = np.array([not theta.solution.fragile.any() for theta in thetas])
    return Quantity(mean.values, exists, has_error, allowance=mean.allowance)


def _pairs(columns: Sequence[str], context: FitContext) -> NDArray[np.float64]:
    return np.array(
        [context.scores.interaction_total(name)[context.design.counted] for name in columns]
    )
