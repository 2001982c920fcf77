"""Time ldscope beside its peers, and print each ratio against its target.

Inputs and the peers' environments are made once, in benchmarks/work/. Delete it to start afresh.
"""

import argparse
import sys

from benchmarks import (
    baseline_sp,
    formats,
    gpu,
    munging,
    pairs,
    paper_width,
    products,
    regression,
    scoring,
    simulation,
    sweep,
)
from benchmarks.harness import Bench, BenchmarkError, Row

# A module a topic.
ROWS: dict[str, Row] = {
    **scoring.ROWS,
    **baseline_sp.ROWS,
    **formats.ROWS,
    **munging.ROWS,
    **regression.ROWS,
    **simulation.ROWS,
}
BY_NAME = pairs.LONG_ROWS | paper_width.ROWS | sweep.ROWS
ROWS |= pairs.ROWS | products.ROWS | BY_NAME
ROWS |= gpu.LONG_ROWS


def main() -> int:
    listing = "\n".join(f"  {name:16}{row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"rows:\n{listing}\n\nThe exit status is 1 if a target is missed.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help="rows to run, or `sweep`; default: most"
    )
    parser.add_argument(
        "--quick", action="store_true", help="small inputs, to check that the rows work"
    )
    options = parser.parse_args()
    if "sweep" in options.rows:
        options.rows = [name for name in options.rows if name != "sweep"] + list(sweep.ROWS)
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"no row {', '.join(unknown)}; choose from {', '.join(ROWS)}")

    bench, missed = Bench(quick=options.quick), False
    print(bench.describe(), flush=True)
    for name in options.rows or [name for name in ROWS if name not in BY_NAME | gpu.LONG_ROWS]:
        print(f"\n{name}: {ROWS[name].__doc__}", flush=True)
        try:
            for figure in ROWS[name](bench):
                if isinstance(figure, str):  # a line of a table
                    print(figure, flush=True)
                    continue
                judged = figure.any_size or not bench.quick
                print(figure.line(judged), flush=True)
                missed |= judged and not figure.met
        except BenchmarkError as error:
            print(f"  FAILED: {error}", flush=True)
            missed = True
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
