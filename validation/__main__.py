"""Fit simulated traits, and judge bias, standard errors and false positives.

Cohorts and stores are made once, in validation/work/. Delete it to free the space.
"""

import argparse
import logging
import sys
import time

from validation import page, studies
from validation.marks import Cell, family_size, with_known_limits
from validation.tier import Tier


def main(arguments: list[str] | None = None) -> int:
    options = _parse(arguments)
    logging.getLogger("ldscope").setLevel(logging.ERROR)  # small genomes draw a warning a trait
    reported = not (options.quick or options.explore)
    results: dict[str, list[Cell]] = {}
    for name in [] if options.page else options.studies or studies.names():
        start = time.perf_counter()
        if not (cells := studies.load(name).run(Tier(name, options.quick, options.explore))):
            print(f"{name}: skipped, as its data are absent")
            continue
        results[name] = with_known_limits(name, cells)
        print(f"{name}: {time.perf_counter() - start:.0f} s", flush=True)
        if reported:
            page.save(name, results[name])
    everything = page.saved() if reported else results
    if reported:
        for name in (options.studies or everything) if options.page else results:
            page.draw(name, everything[name])
        page.rebuild()

    family = family_size(cell for cells in everything.values() for cell in cells)
    for name, cells in results.items():
        print(f"\n{studies.load(name).TITLE}\n\n{page.table(cells, family)}")
    failed = [cell for cells in results.values() for cell in cells if not cell.passes(family)]
    unexplained = sum(not cell.reason for cell in failed)
    print(f"\n{unexplained} cells fail, and {len(failed) - unexplained} more for a known reason.")
    return int(unexplained > 0)


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    known = ", ".join(studies.names())
    parser = argparse.ArgumentParser(prog="python -m validation", description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"by default all: {known}")
    parser.add_argument("--quick", action="store_true", help="the small tier; saves nothing")
    parser.add_argument(
        "--explore", type=int, default=0, metavar="N", help="other seeds; saves nothing"
    )
    parser.add_argument("--page", action="store_true", help="only rebuild the pages and figures")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.studies if name not in studies.names()]:
        parser.error(f"no study {', '.join(unknown)}; choose from {known}")
    return options


if __name__ == "__main__":
    sys.exit(main())
