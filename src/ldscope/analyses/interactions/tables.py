"""The tables of interaction terms: by window, by partner, and apart from the pair terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.analyses.interactions.average import any_window_p, window_weights
from ldscope.analyses.interactions.model import InteractionModel
from ldscope.analyses.interactions.regress import Theta, WindowFits
from ldscope.engine.analysis import Job
from ldscope.engine.derived import Effects, Quantity
from ldscope.engine.tables import TraitTables
from ldscope.regression.solve import Solution

AVERAGE = "average"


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


@np.errstate(divide="ignore", invalid="ignore")
def add_windows(out: TraitTables, fits: WindowFits, model: InteractionModel, job: Job) -> None:
    """A row for each window, and one for their average."""
    thetas, withheld = [fit.theta for fit in fits.windows], job.withheld(fits.plain.trait)
    theta, tagged = _theta(thetas, model, job), _tagged(thetas, model, job)
    additive = _Linear(
        np.column_stack([_h2(fit.rest, job) for fit in fits.windows]),
        np.column_stack([_h2(fit.rest_misfit, job) for fit in fits.windows]),
    )
    total = _Linear(additive.values + tagged.values, additive.shifts + tagged.shifts)
    plain = np.broadcast_to(_h2(fits.plain.solution, job)[:, None], total.values.shape)
    weights = window_weights([fit.evidence for fit in fits.windows])
    exists, has_error = np.broadcast_arrays(theta.exists, theta.has_error)

    def averaged(values: NDArray, allowance: NDArray) -> Quantity:
        values = np.column_stack([values, (weights * values).sum(axis=1)])
        return Quantity(
            values,
            np.append(exists, exists.any()) & ~np.isnan(values[0]),
            np.append(has_error, has_error.all()),
            allowance=np.append(allowance, weights[0] @ allowance),
        )

    totals = {
        "h2_additive": averaged(additive.values, additive.allowance),
        "h2_total": averaged(total.values, total.allowance),
        "h2_ldsc": replace(averaged(plain, np.zeros(len(thetas))), has_error=True),
        "change": averaged(total.values - plain, total.allowance),
    }
    assert theta.allowance is not None
    coefficient = averaged(theta.values, theta.allowance)
    quantities = {
        "theta": replace(coefficient, contrast=coefficient.values),
        "tagged": averaged(tagged.values, tagged.allowance),
        **withheld.of_totals(totals),
    }
    labels = model.labels + [AVERAGE] * (len(thetas) > 1)
    rows = list(range(len(labels)))
    out.add("interactions", {"window": labels, "test": [model.test] * len(rows)}, quantities, rows)
    p = out.tables["interactions"]["theta_p"].to_numpy().copy()
    if len(thetas) > 1:
        tested = exists & has_error
        p[-1] = any_window_p(theta.values[:, tested], theta.allowance[tested], out.jackknife)
    out.extend("interactions", theta_p=p, weight=np.append(weights[0], np.nan)[rows])
    out.extend("interactions", theta_allowance=np.asarray(coefficient.allowance)[rows])
    out.flag("interactions", [withheld.totals] * len(rows))
    names = [f"int:{window}" for window in model.windows]
    out.note("No theta for {}: the score is 0 at every regression SNP.", names, ~exists)
    out.note(
        "No standard error for {}: empty or collinear once one jackknife block is deleted.",
        names,
        ~has_error,
    )
    if len(model.partners) > 1:
        _add_partners(out, fits, model, job)


def add_comparison(
    out: TraitTables, apart: TraitTables, fits: WindowFits, model: InteractionModel, job: Job
) -> None:
    """Each kind of term without the other, and with it. `apart` has the fit without theta."""
    thetas = [fit.without_pairs for fit in fits.windows if fit.without_pairs]
    labels = model.labels
    quantities = {"theta": _theta(thetas, model, job)}
    apart.add("interactions", {"window": labels}, quantities, list(range(len(labels))))

    def cells(of: TraitTables, table: str, quantity: str, name: str) -> pl.DataFrame:
        ends = ("", "_se", "_p")
        return of.tables[table].select(pl.col(quantity + end).alias(name + end) for end in ends)

    parts = []
    for table, key, quantity in (("pair_terms", "term", "xi"), ("interactions", "window", "theta")):
        rows = apart.tables[table].select("trait", quantity=pl.lit(quantity), term=key)
        joint = cells(out, table, quantity, "joint").head(len(rows))
        parts.append(rows.hstack(cells(apart, table, quantity, "apart")).hstack(joint))
    out.tables["comparison"] = pl.concat(parts)


def _add_partners(out: TraitTables, fits: WindowFits, model: InteractionModel, job: Job) -> None:
    thetas = [fit.theta.solution for fit in fits.windows]
    allowance = np.concatenate([np.linalg.norm(fit.theta.misfit, axis=0) for fit in fits.windows])
    theta = np.column_stack([solution.coefficients for solution in thetas])
    exists = ~np.concatenate([solution.empty for solution in thetas])
    has_error = ~np.concatenate([solution.fragile for solution in thetas])
    pairs = _pairs(model.all_columns, job)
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
        "theta": Quantity(theta, exists, has_error, theta, allowance=allowance),
        "with_base": Quantity(
            alone, exists, sound, alone, allowance=np.linalg.norm(shifts, axis=0)
        ),
        "tagged": Quantity(
            theta * pairs, exists & ~np.isnan(pairs), has_error, allowance=allowance * pairs
        ),
    }
    out.add("partner_terms", lead, quantities, list(range(len(pairs))))


def _tagged(thetas: Sequence[Theta], model: InteractionModel, job: Job) -> _Linear:
    """The sum over a window's scores of theta times their pairs."""
    return _Linear.of(thetas, [_pairs(model.columns(window), job) for window in model.windows])


def _theta(thetas: Sequence[Theta], model: InteractionModel, job: Job) -> Quantity:
    """Each window's coefficient: with strata, its mean over all the window's pairs."""
    sizes = [_pairs(model.columns(window), job) for window in model.windows]
    mean = _Linear.of(thetas, [n / n[-1] if len(n) > 1 else np.ones(1) for n in sizes])
    exists = np.array([not theta.solution.empty.all() for theta in thetas])
    has_error = np.array([not theta.solution.fragile.any() for theta in thetas])
    return Quantity(mean.values, exists, has_error, mean.values, allowance=mean.allowance)


def _pairs(columns: Sequence[str], job: Job) -> NDArray[np.float64]:
    return np.array([job.scores.interaction_total(name)[job.design.counted] for name in columns])


def _h2(solution: Solution, job: Job) -> NDArray[np.float64]:
    h2 = Effects(job.scores, job.design, solution, job.maf_classes).totals()["h2"]
    return np.where(h2.exists, h2.values, np.nan)[:, 0]
