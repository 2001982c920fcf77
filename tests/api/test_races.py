"""Forks, threads, kills, full disks and runs that save to one folder."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import ldscope
from ldscope import drafts
from ldscope.formats.outputs import OutputFolder, whole
from ldscope.report.style import styled
from ldscope.shared_settings import blas_threads

RELEASES = Path(__file__).parents[1] / "releases"
TRAITS = [RELEASES / "result-1" / f"{name}.sumstats.gz" for name in ("one", "other")]
STORE = RELEASES / "store-1" / "scores"
H2 = f"ldscope.h2({str(TRAITS[0])!r}, scores={str(STORE)!r}, threads=1)"


def python(code, folder):
    command = [sys.executable, "-c", f"import os, ldscope\n{code}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.fixture(scope="module")
def fits():
    return [ldscope.h2(trait, scores=STORE, threads=1) for trait in TRAITS]


@pytest.mark.parametrize(
    "use",
    [
        H2,
        pytest.param(
            "import polars as pl; pl.DataFrame({'a': [2, 1]}).select(pl.col('a').sort())",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc"),
        ),
    ],
    ids=["ldscope", "polars"],
)
def test_a_fork_works_before_any_use_and_is_refused_after(tmp_path, use):
    code = f"""
import multiprocessing
ldscope.h2
def fit():
    return {H2}.summary["trait"][0]
def in_a_fork():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            print(pool.apply_async(fit).get(60))
        except ldscope.InputError as error:
            print(error)
in_a_fork()
{use}
in_a_fork()
"""
    before, after = python(code, tmp_path).stdout.splitlines()
    assert before == "one" and '"spawn"' in after


def test_saves_to_one_folder_leave_one_run(fits, tmp_path):
    together = threading.Barrier(2)

    def save(fit, out):
        together.wait()
        fit.save(out, report=False)

    with ThreadPoolExecutor(2) as pool:
        for attempt in range(20):
            out = tmp_path / str(attempt % 5)
            list(pool.map(save, fits, [out, out]))
            saved = ldscope.load_result(out)
            names = {*saved.summary["trait"], *saved.snp_terms["trait"], *saved.record["traits"]}
            assert len(names) == 1
    assert not list(tmp_path.rglob(".draft-*"))


@pytest.mark.parametrize("name", ["summary.tsv", "delete_values.parquet", "result.json"])
def test_a_folder_that_mixes_two_runs_is_refused(fits, tmp_path, name):
    one, other = (fit.save(tmp_path / str(i), report=False) for i, fit in enumerate(fits))
    shutil.copy(other / name, one)
    with pytest.raises(ldscope.InputError, match="mixes two runs"):
        ldscope.load_result(one)


def test_a_sorted_table_still_loads(tmp_path):
    ldscope.h2(TRAITS, scores=STORE, threads=1, out=tmp_path, report=False)
    header, *rows = (tmp_path / "summary.tsv").read_text().splitlines()
    (tmp_path / "summary.tsv").write_text("\r\n".join([header, *reversed(rows)]))
    assert ldscope.load_result(tmp_path).summary["trait"].to_list() == ["other", "one"]


@pytest.mark.parametrize("renames", [1, 2, 3])
def test_a_save_that_is_cut_short_is_refused_and_can_be_repeated(
    fits, tmp_path, monkeypatch, renames
):
    fits[0].save(tmp_path, report=False)
    allowed, replace = iter(range(renames)), Path.replace

    def dying(path, target):
        if next(allowed, None) is None:
            raise SystemExit
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", dying)
        fits[1].save(tmp_path, report=False)
    assert not any("\none\t" in table.read_text() for table in tmp_path.glob("*.tsv"))
    with pytest.raises(ldscope.InputError, match="cut short"):
        ldscope.load_result(tmp_path)
    fits[1].save(tmp_path, report=False)
    assert ldscope.load_result(tmp_path).summary["trait"].to_list() == ["other"]


def test_a_new_folder_that_another_run_takes_first_is_replaced_whole(tmp_path):
    kind, out = OutputFolder("run.json", "test"), tmp_path / "out"
    with kind.replacing(out) as last, kind.replacing(out) as first:
        for folder, name in ((first, "first"), (last, "last")):
            (folder / name).touch()
            record = {"format": "test", "files": [name, "run.json"]}
            (folder / "run.json").write_text(json.dumps(record))
    assert {path.name for path in tmp_path.rglob("*")} == {"out", "last", "run.json"}


def test_a_rerun_removes_dead_drafts_and_spares_live_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    code = f"""
import tempfile
from ldscope import drafts
from ldscope.formats import outputs
tempfile.tempdir = "."
with outputs.whole("dead.tsv") as draft, drafts.scratch():
    draft.write_text("half")
    os.kill(os.getpid(), {signal.SIGKILL:d})
"""
    with whole(tmp_path / "live.tsv") as live:
        live.write_text("all")
        python(code, tmp_path)
        assert len(list(tmp_path.iterdir())) == 3
        ldscope.munge(TRAITS[0], tmp_path / "munged.gz")
    assert {path.name for path in tmp_path.iterdir()} == {"live.tsv", "munged.gz"}
    with drafts.scratch() as private:
        assert private.stat().st_mode & 0o077 == 0


def test_a_full_disk_is_explained_and_keeps_the_earlier_result(tmp_path):
    code = f"""
import resource
fit = {H2}
fit.save("old", report=False)
resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))
for write in (
    lambda: fit.save("old", report=False),
    lambda: fit.save("new", report=False),
    lambda: ldscope.export({str(STORE)!r}, "new.tsv"),
    lambda: ldscope.export({str(STORE)!r}, "new", format="ldsc"),
    lambda: ldscope.import_scores({str(STORE)!r}, out="new"),
):
    try:
        write()
    except ldscope.InputError as error:
        print(error)
"""
    messages = python(code, tmp_path).stdout.splitlines()
    assert len(messages) == 5
    assert all("Make room" in text and ".draft" not in text for text in messages), messages
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
    assert ldscope.load_result(tmp_path / "old").summary["trait"].to_list() == ["one"]


def test_limits_on_blas_may_end_in_any_order():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    if not threads():
        pytest.skip("this BLAS has no limit to set")
    with threadpool_limits(3):
        first, second = blas_threads(1), blas_threads(2)
        first.__enter__(), second.__enter__()
        assert threads() == {1}
        first.__exit__(None, None, None)
        assert threads() == {2}
        second.__exit__(None, None, None)
        assert threads() == {3}


def test_threads_that_draw_restore_matplotlibs_settings():
    inside, first_has_left = threading.Event(), threading.Event()

    def second():
        with styled():
            inside.set()
            first_has_left.wait()

    with matplotlib.rc_context({"font.size": 21}):
        with styled():
            (thread := threading.Thread(target=second)).start()
            inside.wait(0.2)
        first_has_left.set()
        thread.join()
        assert matplotlib.rcParams["font.size"] == 21


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8(tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    gwas = shutil.copy(TRAITS[0], folder / os.fsdecode(b"gr\xf6sse.gz"))
    ldscope.h2(gwas, scores=STORE, out=folder, threads=1)
    assert ldscope.load_result(folder).summary["trait"].to_list() == [r"gr\xf6sse"]
    with pytest.raises(ldscope.InputError, match=r"caf\\xe9.* is not UTF-8"):
        ldscope.import_scores(STORE, out=folder / "store")
