import json
import os
import pty
import signal
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from dense_model import DenseModel
from genotype_files import write_bed
from panels import random_panel

from ldscope.cli import terminal
from ldscope.cli.tables import print_columns
from ldscope.notices import notice
from ldscope.results.remarks import remarks

LDSCOPE = Path(sys.executable).with_name("ldscope")
HOSTILE = "é[bold red]\x1b]0;title\x07\r"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("terminal"), DenseModel.random()
    model.write(folder / "store")
    for number, name in enumerate([HOSTILE, "long" * 20, *(f"t{i}" for i in range(23))]):
        model.trait(number).write_csv(folder / f"{name}.tsv", separator="\t")
    return folder


def h2(files, out, *names):
    traits = [files / f"{name}.tsv" for name in names] or sorted(files.glob("*.tsv"))
    return ["h2", *traits, "--scores", files / "store", "--out", out, "--no-report"]


def on_terminal(command, **variables):
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 80))
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    with subprocess.Popen(command, stdout=device, stderr=device, env=environment):
        os.close(device)
        shown = b""
        with suppress(OSError):
            while part := os.read(screen, 4096):
                shown += part
    os.close(screen)
    return shown.decode()


def test_many_traits_leave_a_short_screen_and_a_whole_record(run, files, tmp_path):
    short = run(*h2(files, tmp_path))
    assert len((short.stdout + short.stderr).splitlines()) < 50
    assert short.stderr.count("SNPs were used, and an estimate") == 1 and "Done in" in short.stderr
    record = json.loads((tmp_path / "result.json").read_text())
    codes = [said["code"] for trait in record["traits"].values() for said in trait["notices"]]
    assert codes.count("few_snps") == 25
    assert record["command"].startswith("ldscope h2 ") and not (tmp_path / "report.html").exists()
    assert run(*h2(files, tmp_path), "-v").stderr.count("SNPs were used, and an estimate") == 25
    quiet = run(*h2(files, tmp_path), "-q")
    assert quiet.stdout == short.stdout
    assert {line.split()[0] for line in quiet.stderr.splitlines()} == {"Warning:"}


def test_notices_are_grouped_only_if_they_differ_in_their_figures_alone():
    said = [notice("few_blocks", blocks=count) for count in (3, 12)]
    said += [notice("negative_h2", h2=-0.1, case=case) for case in ("clear", "noise")]
    groups = remarks(zip("abcd", said, strict=True))
    assert [group.subjects for group in groups] == [["a", "b"], ["c"], ["d"]]


def test_pairs_are_not_counted_as_traits():
    (remark,) = remarks((name, notice("few_blocks", blocks=3)) for name in ("a", "a with b"))
    assert not remark.sentence(["a", "b"]).startswith("all 2 traits")
    assert remark._replace(subjects=["b", "a"]).sentence(["a", "b"]).startswith("all 2 traits")


def test_piped_output_is_plain_even_with_hostile_names_in_ascii(files, tmp_path):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [LDSCOPE, *h2(files, tmp_path, HOSTILE)]
    process = subprocess.run(command, capture_output=True, env=environment, check=True)
    for printed in (process.stdout, process.stderr):
        assert rb"\xe9[bold red]\x1b]0;title\x07\r" in printed
        assert printed.decode("ascii").replace("\n", "").isprintable()


def test_a_closed_pipe_is_silent_and_loses_nothing(files, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [LDSCOPE, *h2(files, tmp_path, "t0")]
    subprocess.run(command, stdout=writer, stderr=writer, check=True)
    os.close(writer)
    assert (tmp_path / "summary.tsv").exists()


def test_tables_fit_a_terminal_and_colour_can_be_refused(files, tmp_path):
    command = [LDSCOPE, *h2(files, tmp_path, "long" * 20, "t0"), "-q"]
    plain = on_terminal(command, NO_COLOR="1")
    rows = [line for line in plain.splitlines() if "..." in line]
    assert rows and max(map(len, rows)) <= 80 and "\x1b" not in plain
    assert "\x1b[1;33mWarning:" in on_terminal(command)


def test_only_slow_work_draws_a_line_on_a_terminal():
    code = (
        "import time; from ldscope import progress; from ldscope.cli.main import run_program\n"
        "run_program(lambda: [time.sleep(0.1) for _ in progress.track(range({}), 'Sums', 'SNPs')])"
    )
    assert on_terminal([sys.executable, "-c", code.format(1)]) == ""
    shown = on_terminal([sys.executable, "-c", code.format(20)])
    assert "/20 SNPs, 0:00:0" in shown and shown.endswith(" \r")


STOPPED = """
import importlib, os, signal, sys, time
from concurrent.futures import ThreadPoolExecutor
from ldscope import progress
from ldscope.cli.main import run_program

def stop():
    os.kill(os.getpid(), signal.{name})
    with progress.task("Waiting") as waiting:
        while True:
            time.sleep(0.01)
            waiting.advance()

class Finder:
    def find_spec(self, name, *_):
        if name == "polars":
            try:
                stop()
            except KeyboardInterrupt:
                raise ImportError from None

class Finalised:
    __del__ = lambda self: stop()

def in_a_pool():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(stop)

def when(label):
    progress._listeners.append(lambda task: task.label == label and stop())

main = lambda module: importlib.import_module("ldscope.cli." + module).main()
{code}
"""


def stopped(code, *arguments, name="SIGINT", cwd=None):
    """Run `code`, which calls `stop` for a real signal at the moment of its choice."""
    command = [sys.executable, "-c", STOPPED.format(name=name, code=code), *arguments]
    process = subprocess.run(
        command, capture_output=True, text=True, timeout=120, cwd=cwd, start_new_session=True
    )
    assert process.returncode == 128 + getattr(signal, name), process.stderr
    assert "Traceback" not in process.stderr and process.stderr.count("Interrupted.") == 1
    return process.stderr.splitlines()[-1]


@pytest.mark.parametrize("program", ["in_a_pool", "lambda: (Finalised() and 0, time.sleep(200))"])
def test_ctrl_c_reaches_pools_and_outlives_finalisers(program):
    assert stopped(f"run_program({program})") == "Interrupted."


@pytest.mark.parametrize(
    ("module", "line", "left"),
    [
        ("main", "h2 a --scores b --out o", []),
        ("ldsc.main", "--l2 --bfile a --ld-wind-cm 1 --out o", ["o.log"]),
        ("ldsc.munge", "--sumstats a --out o", ["o.log"]),
        ("ldsc.annot", "--bed-file a --bimfile b --annot-file o", []),
    ],
)
def test_ctrl_c_during_an_import(tmp_path, module, line, left):
    code = f"sys.meta_path.insert(0, Finder()); main({module!r})"
    assert stopped(code, *line.split(), cwd=tmp_path) == "Interrupted."
    assert [path.name for path in tmp_path.iterdir()] == left


def test_ctrl_c_while_writing_keeps_the_earlier_file(files, tmp_path):
    earlier = "CHR\tSNP\tBP\tA1\tA2\tMAF\tld:base\n"
    (out := tmp_path / "scores.tsv").write_text(earlier)
    stopped("when('Exporting'); main('main')", "export", files / "store", "--out", out)
    assert [path.read_text() for path in tmp_path.iterdir()] == [earlier]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_stopped_score_leaves_nothing_and_says_how_to_resume(tmp_path, name):
    bed = write_bed(tmp_path / "panel", random_panel(0, 90, 200))
    arguments = ["score", bed, "--out", tmp_path / "store", "--threads", "3"]
    assert "same command resumes" in stopped("when('Scoring'); main('main')", *arguments, name=name)
    assert not (tmp_path / "store").exists()


def test_the_narrowest_screen_keeps_whole_numbers_and_both_ends_of_a_name(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "screen_width", lambda stream: 20)
    columns = [["trait", f"first{'x' * 40}last"], ["h2 (se)", "0.123 (0.011)"], ["n_snps", "7"]]
    print_columns(columns, needed=2)
    assert capsys.readouterr().out.splitlines()[1] == "firstx...xxxlast  0.123 (0.011)"
