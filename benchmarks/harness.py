"""Time whole commands, keep the peers' environments, and set figures against targets."""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
LDSCOPE = Path(sys.executable).with_name("ldscope")
MAX_REPEATS, REPEAT_FOR_SECONDS = 3, 12.0
_BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # would hold BLAS to a slower kernel
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
)

Command = Sequence[object]


class BenchmarkError(Exception):
    """A program failed, so its row has no figures."""


@dataclass(frozen=True)
class Cost:
    """What a command used. Times are in seconds."""

    cpu: float
    wall: float
    peak_bytes: int

    @property
    def peak_mb(self) -> float:
        return self.peak_bytes / 1e6

    def __str__(self) -> str:
        return f"{self.cpu:.2f} s, {self.peak_mb:.0f} MB"


@dataclass(frozen=True)
class Figure:
    """One printed result, with its target if it has one."""

    label: str
    value: float
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""
    any_size: bool = False  # the target holds for --quick inputs too

    @property
    def met(self) -> bool:
        high_enough = self.at_least is None or self.value >= self.at_least
        return high_enough and (self.at_most is None or self.value <= self.at_most)

    def line(self, judged: bool) -> str:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        target = " ".join(f"{sign} {x:g}{self.unit}" for sign, x in bounds if x is not None)
        verdict = ("met" if self.met else "MISSED") if target and judged else ""
        value = f"{self.value:{'.0f' if self.value >= 100 else '#.3g'}}{self.unit}"
        return f"  {self.label:44}{value:>9}  {target:11}{verdict:8}{self.detail}".rstrip()


@dataclass
class Bench:
    """One run of the benchmark. Rows that ask for the same timing share it."""

    quick: bool = False
    work: Path = HERE / "work"
    repeats: int = MAX_REPEATS
    _costs: dict[str, Cost] = field(default_factory=dict)

    def describe(self) -> str:
        lines = [
            f"CPU:  {cpu_name()}, {os.cpu_count()} cores",
            f"BLAS: {run([sys.executable, PROGRAMS / 'blas.py']).strip()}",
            "Times are CPU seconds of the whole command on one thread, unless a row says otherwise:"
            f" the best of up to {MAX_REPEATS} runs, with kernels already compiled.",
        ]
        if self.quick:
            lines.append("Quick run: start-up dominates, so speed and memory are not judged.")
        return "\n".join(lines)

    def output(self, name: str) -> Path:
        """A folder for a command's results, which `time` empties before each run."""
        return self.work / "out" / name

    def time(self, *commands: Command, outputs: Sequence[Path], threads: int = 1) -> Cost:
        """Run the commands at the same time. Short runs are repeated, and the best time counts."""
        key = json.dumps([[str(word) for word in command] for command in commands])
        if key not in self._costs:
            costs: list[Cost] = []
            repeats = 1 if self.quick else self.repeats
            while len(costs) < repeats and sum(c.wall for c in costs) < REPEAT_FOR_SECONDS:
                empty(*outputs)
                report = run([sys.executable, "-IS", PROGRAMS / "stopwatch.py", key], threads)
                costs.append(Cost(**json.loads(report)))
            self._costs[key] = Cost(
                cpu=min(cost.cpu for cost in costs),
                wall=min(cost.wall for cost in costs),
                peak_bytes=max(cost.peak_bytes for cost in costs),
            )
        return self._costs[key]

    def peer(self, requirement: str) -> Path:
        """The programs of an environment that holds `requirement`, installed on first use."""
        home = self.work / "peers" / requirement.replace("==", "-")
        if not (finished := home / "installed").exists():
            note(f"installing {requirement}")
            empty(home)
            run(["uv", "venv", "--python", sys.executable, home])
            run(["uv", "pip", "install", "--compile-bytecode", "--python", home, requirement])
            finished.touch()
        return home / "bin"


Row = Callable[[Bench], Iterator[Figure | str]]  # its one-line docstring is its title


def run(command: Command, threads: int = 1) -> str:
    """Run a command as timed commands run, and return what it prints."""
    environment = {name: value for name, value in os.environ.items() if name not in _BLAS_OVERRIDES}
    environment |= dict.fromkeys(_THREAD_LIMITS, str(threads))
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    words = [str(word) for word in command]
    try:
        process = subprocess.run(words, env=environment, capture_output=True, text=True)
    except OSError as error:
        raise BenchmarkError(f"cannot run {words[0]}: {error.strerror}") from error
    if process.returncode:
        raise BenchmarkError(f"{' '.join(words)}\n{process.stderr[-2000:]}")
    return process.stdout


def empty(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)


def note(message: str) -> None:
    print(f"  ({message})", file=sys.stderr, flush=True)


def cpu_name() -> str:
    if sys.platform == "darwin":
        return run(["sysctl", "-n", "machdep.cpu.brand_string"]).strip()
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {key.strip(): value.strip() for key, _, value in lines}
    family = f" (family {facts['cpu family']})" if "cpu family" in facts else ""
    return facts.get("model name", platform.machine()) + family
