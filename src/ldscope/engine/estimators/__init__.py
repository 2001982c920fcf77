"""An estimator turns responses and a design into estimates with delete values, or says why not.

A new one is a module with a subclass of `Estimator`, and a line in `ESTIMATORS`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import ClassVar, Protocol

from numpy.typing import NDArray

from ldscope import progress
from ldscope.arrays import Floats
from ldscope.engine.blocks import Blocks
from ldscope.engine.chi2_bins import Binning, Bins
from ldscope.engine.context import FitContext
from ldscope.engine.design import collinear
from ldscope.engine.term_tests import TermTests
from ldscope.engine.traits import AlignedSumstats, Response
from ldscope.errors import Failures, InputError, remedy
from ldscope.notices import Notice
from ldscope.regression.solve import CollinearError, Solution
from ldscope.shared_settings import blas_threads

ESTIMATORS = {  # each is imported when it is used, as some load Numba
    "chi2": "ldscope.engine.estimators.least_squares:LeastSquares",
    "products": "ldscope.engine.estimators.products.estimator:Products",
}
INTERCEPT = "the intercept"

Shards = Iterable[tuple[int, NDArray]]  # each one's first row, and its (columns, rows)


@dataclass(frozen=True)
class Estimate:
    """A regression's coefficients: the design's, then the intercept.

    Arrays are replicates: row 0 is the estimate, and row b the fit without block b.
    """

    solution: Solution
    blocks: Blocks
    sizes: Floats
    """The M of each single-SNP term."""
    free_intercept: bool

    @property
    def taus(self) -> Floats:
        return self.solution.coefficients[:, : len(self.sizes)]

    @cached_property
    def totals(self) -> Floats:
        """sum_c M_c tau_c: h2 or a genetic covariance, on the observed scale."""
        return self.taus @ self.sizes

    @property
    def total(self) -> float:
        return float(self.totals[0])

    @cached_property
    def total_se(self) -> float:
        return float(self.blocks.jackknife.se(self.totals))

    @property
    def intercepts(self) -> Floats:
        return self.solution.coefficients[:, -1]

    @property
    def intercept(self) -> float:
        return float(self.intercepts[0])

    @cached_property
    def intercept_se(self) -> float | None:
        return float(self.blocks.jackknife.se(self.intercepts)) if self.free_intercept else None


@dataclass(frozen=True)
class Fit:
    """A response's estimate, with how it came about."""

    response: Response
    """Less the SNPs that the estimator left out."""
    estimate: Estimate
    estimator: str
    notices: list[Notice] = field(default_factory=list)
    bins: Bins | None = None
    two_step: float | None = None
    fallback: Notice | None = None
    """Why an estimator that was tried first could not serve."""
    tests: TermTests | None = None
    """Without them, terms are tested by their jackknife errors."""

    @property
    def trait(self) -> AlignedSumstats:
        return self.response.first


class Sink(Protocol):
    """What takes in a stream of regressors, as `BlockSums` does."""

    def add(self, first_row: int, x: NDArray, pool: Executor | None = None) -> None: ...


@dataclass(frozen=True)
class Pending:
    """A fit that waits for a pass over the regressors, which all traits of a batch share."""

    sinks: Sequence[Sink]
    finish: Callable[[], Fit | Notice]


class Estimator:
    """One way to fit a batch of responses. A `Notice` in place of a fit says why it cannot."""

    needs_signs: ClassVar[bool] = False

    def __init__(self, context: FitContext) -> None:
        self.context = context

    @cached_property
    def binning(self) -> Binning:
        return Binning(self.context.scores, self.context.design.columns)

    def start(self, response: Response) -> Pending | Fit | Notice:
        raise NotImplementedError

    def stream(self) -> Shards:
        """The regressors that the sinks take in."""
        context = self.context
        return context.scores.stream(context.design.columns, ahead=context.threads > 1)


def estimator_named(name: str) -> type[Estimator]:
    return resolve_name(ESTIMATORS[name])


def fit_each(
    responses: Sequence[Response], estimators: Sequence[Estimator], failures: Failures
) -> list[Fit]:
    """Each response's fit by the first estimator that can serve it, or its entry in `failures`."""
    outcomes: dict[str, Fit | Notice] = {}
    left = list(responses)
    for estimator in estimators:
        for name, outcome in _in_one_pass(estimator, left, failures):
            if isinstance(outcome, Fit) and isinstance(reason := outcomes.get(name), Notice):
                outcome = replace(outcome, fallback=reason)
            outcomes[name] = outcome
        left = [r for r in left if isinstance(outcomes.get(r.name), Notice)]
    return [fit for r in responses if isinstance(fit := outcomes.get(r.name), Fit)]


def _in_one_pass(
    estimator: Estimator, responses: Sequence[Response], failures: Failures
) -> Iterator[tuple[str, Fit | Notice]]:
    started = {}
    for response in progress.track(responses, "Regressing", "traits"):
        with failures.of(response.name):
            started[response.name] = estimator.start(response)
    pending = [step for step in started.values() if isinstance(step, Pending)]
    if sinks := {id(sink): sink for step in pending for sink in step.sinks}.values():
        threads = estimator.context.threads
        # BLAS shares out products this small badly, so each thread takes whole ones.
        with blas_threads(1), ThreadPoolExecutor(threads) as pool:
            for first_row, x in estimator.stream():
                for sink in sinks:
                    sink.add(first_row, x, pool if threads > 1 else None)
    for name, step in started.items():
        with failures.of(name):
            yield name, step.finish() if isinstance(step, Pending) else step


def check_enough(response: Response, unknowns: int) -> None:
    """Refuse a regression with too few SNPs for its coefficients."""
    if response.count < unknowns + 2:
        losses = response.first.losses.items() if response.is_square else ()
        lost = "; ".join(f"{count:,} {reason}" for reason, count in losses if count)
        raise InputError(
            f"{response.name}: {response.count} SNPs are too few to fit {unknowns} coefficients"
            + (f" (SNPs lost: {lost})" if lost else "")
            + ". Give statistics for more of the scored SNPs, or fit fewer "
            + remedy("--terms.", "scores.")
        )


@contextmanager
def naming_collinear(response: Response, columns: Sequence[str]) -> Iterator[None]:
    """Explain a failure to solve, by the names of the columns before the intercept."""
    try:
        yield
    except CollinearError as error:
        names = [*columns, INTERCEPT]
        where = f" over the {response.count:,} SNPs of {response.name}"
        raise collinear([names[i] for i in error.columns], where) from None
