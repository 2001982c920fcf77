"""Many forward runs, spread over processes, as fwdpy11 holds Python's lock while it evolves."""

import multiprocessing
import signal
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from ldscope.errors import InputError
from ldscope.simulate.forward.population import (
    EvolvedRegion,
    Scenario,
    evolved_population,
    polymorphisms,
)
from ldscope.simulate.forward.truth import Tally, tally


@dataclass(frozen=True)
class ForwardRun:
    """One population to evolve, and whether its haplotypes are wanted for the cohort."""

    scenario: Scenario
    seed: int
    number: int
    keeps_region: bool


Outcome = tuple[Tally, EvolvedRegion | None]


def outcome(run: ForwardRun) -> Outcome:
    evolution_seed, _ = run.scenario.seeds(run.seed, run.number)
    region = polymorphisms(evolved_population(run.scenario, evolution_seed))
    return tally(region), region if run.keeps_region else None


def outcomes(runs: Sequence[ForwardRun], workers: int) -> Generator[Outcome, None, None]:
    """Yield the runs' outcomes in order. Closing the generator ends the runs under way."""
    if workers == 1:
        yield from map(outcome, runs)
        return
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(workers, len(runs)), context, _use_one_core) as pool:
        try:
            # Workers inherit the mask, so Ctrl-C reaches this process alone, which ends them.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                waiting = [pool.submit(outcome, run) for run in runs][::-1]
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            while waiting:
                yield waiting.pop().result()
        except BrokenProcessPool as error:
            raise InputError(
                "A worker process ended early. If memory ran out, use fewer --threads. In a "
                'script, call evolve under `if __name__ == "__main__":`, or give threads=1.'
            ) from error
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _use_one_core() -> None:
    threadpool_limits(1)
