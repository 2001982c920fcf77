"""Every command and its function, on three kinds of panel at two sizes, and start-up."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from benchmarks.harness import LDSCOPE, PROGRAMS, Bench, Command, Cost, Figure, Row, run
from benchmarks.panels import pair_count, snp_table
from benchmarks.regression import peer_programs
from benchmarks.scoring import PYLDSC, PYLDSC_FASTEST_CHUNK
from benchmarks.sweep_inputs import KINDS, TRAITS, Kind

_FUNCTIONS = {"import": "import_scores"}  # where a command's name is not its function's
_SERIAL = (
    "munge",
    "meta",
    "report",
    "export",
    "import",
    "inspect",
)  # their functions take no threads
_WARM_UPS = [kind.times(0.1) for kind in KINDS[1:]]
_HEADER = f"{'1x: command':>36}{'API':>7}{'MB':>6}{'10x: command':>16}{'API':>7}{'MB':>6}  growth"


@dataclass(frozen=True)
class Task:
    """A command, and the function with the same arguments. A script has no function."""

    name: str
    verb: str
    first: object = None  # the positional argument, or a list of them
    options: dict[str, object] = field(default_factory=dict)
    out: str = "result"  # within the task's folder; none if empty
    in_memory: str = ""  # a loader in programs/api_calls.py. Such a task has no command

    @property
    def is_script(self) -> bool:
        return self.verb.endswith(".py")

    def command(self, folder: Path) -> Command:
        words = [LDSCOPE.with_name(self.verb)] if self.is_script else [LDSCOPE, self.verb]
        words += _listed(self.first)
        for name, value in self._options(folder).items():
            flag = name.replace("_", "-")
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words += [word for each in _listed(value) for word in (f"--{flag}", each)]
        return words

    def call(self, folder: Path) -> list[object]:
        function = _FUNCTIONS.get(self.verb, self.verb)
        return [function, self.first, self._options(folder), self.in_memory, folder]

    def _options(self, folder: Path) -> dict[str, object]:
        name = "annot_file" if self.verb == "make_annot.py" else "out"
        options = self.options | ({name: folder / self.out} if self.out else {})
        return options if self.is_script or self.verb in _SERIAL else options | {"threads": 1}


def tasks(inputs: Path, work: Path) -> list[Task]:
    """In an order in which each finds the earlier commands' results under `work`."""
    bed, cells = inputs / "panel.bed", inputs / "cells.annot.gz"
    traits = [inputs / f"trait{number + 1}.txt" for number in range(TRAITS)]
    plain, full, text = (work / name / "result" for name in ("score-plain", "score", "ldsc-l2"))
    fitted, munged = work / "fit-3-traits" / "result", work / "munge" / "trait.sumstats.gz"
    fit = {"scores": full, "report": False}
    tested = {"scores": [plain, work / "score-annot" / "result"], "report": False}
    l2 = {"l2": True, "bfile": inputs / "panel", "ld_wind_cm": 1, "yes_really": True}
    regions = {"bed_file": inputs / "regions.bed", "bimfile": inputs / "panel.bim"}
    return [
        Task("score-plain", "score", bed, {"model": "base"}),
        Task("score", "score", bed, {"derived": "alt"}),
        Task("score-annot", "score", bed, {"annot": cells}),
        Task("score-numpy", "score", bed, {"model": "base"}, in_memory="genotypes"),
        Task("munge", "munge", traits[0], out=munged.name),
        Task("h2-plain", "h2", munged, fit | {"scores": plain}),
        Task("h2", "h2", traits[0], fit),
        Task("h2-frame", "h2", traits[0], fit, in_memory="frame"),
        Task("pairs", "pairs", traits[0], fit),
        Task("interactions", "interactions", traits[0], fit),
        Task("fit-3-traits", "fit", traits, fit),
        Task("rg-3-traits", "rg", traits, fit | {"scores": plain}),
        Task("celltypes", "celltypes", traits[0], tested),
        Task("meta", "meta", [fitted], {"report": False}),
        Task("report", "report", [fitted], out="report.html"),
        Task("figures", "figures", [fitted], {"format": "png"}),
        Task("export", "export", full, out="scores.tsv"),
        Task("inspect", "inspect", full, out=""),
        Task("simulate", "simulate", bed),
        Task("ldsc-l2", "ldsc.py", None, l2),
        Task("ldsc-munge", "munge_sumstats.py", None, {"sumstats": traits[0]}),
        Task("ldsc-h2", "ldsc.py", None, {"h2": munged, "ref_ld": text, "w_ld": text}),
        Task("ldsc-annot", "make_annot.py", None, regions, out="regions.annot.gz"),
        Task("import", "import", text),
    ]


def sweep_kind(kind: Kind, bench: Bench) -> Iterator[Figure | str]:
    """One run of each task, after two tiny panels have had every kernel compiled."""
    bench, scales = replace(bench, repeats=1), (0.1, 1) if bench.quick else (1, 10)
    sizes = [*_WARM_UPS, *(kind.times(scale) for scale in scales)]
    places = [(size.folder(bench), bench.output(f"sweep-{size.label}")) for size in sizes]
    rounds = [{task.name: task for task in tasks(*place)} for place in places]
    costs = [_time_commands(bench, r, work) for r, (_, work) in zip(rounds, places, strict=True)]
    del rounds[-1]["score"]  # its function would repeat the longest run, less the start-up
    places, costs, calls = places[-2:], costs[-2:], _time_calls(bench, rounds)[-2:]
    yield _HEADER
    for name in rounds[0]:
        cells = [
            _cells(cost.get(name), call.get(name)) for cost, call in zip(costs, calls, strict=True)
        ]
        before, after = (
            call[name] if name in calls[-1] else cost[name].cpu
            for cost, call in zip(costs, calls, strict=True)
        )
        yield f"  {name:20}{cells[0]}  {cells[1]}{after / before:7.1f}x"
    for scale, (inputs, _), cost in zip((1, 10), places, costs, strict=True):
        yield from _against_sgemm(f"{scale}x", kind, inputs, cost)
    yield from _against_peers(bench, *places[0], costs[0])


def sweep_rest(bench: Bench) -> Iterator[str]:
    """The commands that take no panel: `demo`, and the least that `evolve` does"""
    listed = {
        "demo": Task("demo", "demo", None, {"report": False}),
        "evolve": Task("evolve", "evolve", None, {"runs": 2, "size": 100}),
    }
    costs = _time_commands(replace(bench, repeats=2), listed, bench.output("sweep-rest"))
    calls = _time_calls(bench, [listed, listed])[1]
    yield f"{'command':>36}{'API':>7}{'MB':>6}"
    yield from (f"  {name:20}{_cells(costs[name], calls[name])}" for name in listed)


def startup(bench: Bench) -> Iterator[Figure]:
    """`--help` against importing NumPy, and the compilation of a first run"""
    numpy = bench.time([sys.executable, "-c", "import numpy"], outputs=[])
    for words in ((LDSCOPE,), (LDSCOPE, "score"), (LDSCOPE.with_name("ldsc.py"),)):
        cost = bench.time([*words, "--help"], outputs=[])
        label = " ".join([words[0].name, *words[1:], "--help"])
        detail = f"{cost.cpu:.3f} s; import numpy {numpy.cpu:.3f} s"
        yield Figure(label, cost.cpu / numpy.cpu, at_most=3, detail=detail)
    cache, out = bench.output("startup-kernels"), bench.output("startup")
    bed = _WARM_UPS[0].folder(bench) / "panel.bed"
    for label, words in (
        ("score --model base", ["score", bed, "--model", "base"]),
        ("demo", ["demo", "--no-report"]),
    ):
        command = ["env", f"NUMBA_CACHE_DIR={cache}", LDSCOPE, *words, "--out", out / "result"]
        cold = Bench(repeats=1).time(command, outputs=[cache, out])
        warm = Bench(repeats=1).time(command, outputs=[out])
        detail = f"first run {cold}; second {warm}"
        yield Figure(f"compilation for {label}", cold.cpu - warm.cpu, " s", detail=detail)


def _row(kind: Kind) -> Row:
    row = partial(sweep_kind, kind)
    row.__doc__ = (
        f"Every command: {kind.n_samples:,} people, {kind.n_snps:,} SNPs and ten times that"
    )
    return row


ROWS: dict[str, Row] = {f"sweep-{kind.name}": _row(kind) for kind in KINDS}
ROWS |= {"sweep-rest": sweep_rest, "startup": startup}


def _time_commands(bench: Bench, listed: dict[str, Task], work: Path) -> dict[str, Cost]:
    return {
        name: bench.time(task.command(work / name), outputs=[work / name])
        for name, task in listed.items()
        if not task.in_memory
    }


def _time_calls(bench: Bench, rounds: list[dict[str, Task]]) -> list[dict[str, float]]:
    """CPU seconds of each function, in one process that the first round warms up."""
    folder = bench.output("sweep-calls")
    calls = [{n: t.call(folder) for n, t in each.items() if not t.is_script} for each in rounds]
    program = [
        sys.executable,
        "-m",
        "benchmarks.programs.api_calls",
        json.dumps(calls, default=str),
    ]
    return json.loads(run(program))


def _cells(command: Cost | None, call: float | None) -> str:
    seconds, memory = (f"{command.cpu:.2f}", f"{command.peak_mb:.0f}") if command else ("", "")
    return f"{seconds:>14}{'' if call is None else f'{call:.2f}':>7}{memory:>6}"


def _against_sgemm(
    scale: str, kind: Kind, inputs: Path, costs: dict[str, Cost]
) -> Iterator[Figure]:
    rate = float(run([sys.executable, PROGRAMS / "blas.py", kind.n_samples]))
    chromosomes = snp_table(inputs / "panel.bed").partition_by("CHR")
    for name, window in (("score-plain", 1_000_000), ("score", 5_000_000)):  # 1 cM is 1 Mb here
        pairs = sum(pair_count(snps["BP"].to_numpy(), window) for snps in chromosomes)
        detail = f"sgemm {pairs / rate:.2f} s for {pairs:,} unordered pairs"
        yield Figure(
            f"{name}, {scale}: speed over sgemm", pairs / rate / costs[name].cpu, detail=detail
        )


def _against_peers(
    bench: Bench, inputs: Path, work: Path, costs: dict[str, Cost]
) -> Iterator[Figure]:
    """pyldsc scores and munges, and ldsc fits, at the smaller size."""
    pyldsc, ldsc = bench.peer(PYLDSC) / "pyldsc", peer_programs(bench, "ldsc")
    text, trait = work / "ldsc-l2" / "result", work / "munge" / "trait.sumstats.gz"
    l2 = ["--bfile", inputs / "panel", "--ld-wind-cm", 1, "--chunk-size", PYLDSC_FASTEST_CHUNK]
    h2 = ["--h2", trait, "--ref-ld", text, "--w-ld", text]
    out = bench.output("sweep-peer")
    for name, peer, command in (
        ("score-plain", "pyldsc", [pyldsc, "l2", *l2, "--yes-really"]),
        ("munge", "pyldsc", [pyldsc, "munge", "--sumstats", inputs / "trait1.txt"]),
        ("h2-plain", "ldsc", [ldsc / "python", ldsc / "ldsc.py", *h2]),
    ):
        theirs = bench.time([*command, "--out", out / "result"], outputs=[out])
        speed = theirs.cpu / costs[name].cpu
        yield Figure(f"{name}, 1x: speed over {peer}", speed, detail=f"{peer} {theirs}")


def _listed(value: object) -> list:
    return value if isinstance(value, list) else [] if value is None else [value]
