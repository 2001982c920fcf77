"""Scoring and fitting on one real cluster, whose workers are separate processes on loopback."""

import errno
import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import dask.config
import numpy as np
import polars as pl
import psutil
import pytest
from dense_model import DenseModel
from distributed import Client, LocalCluster
from panels import random_panel, write_bed
from polars.testing import assert_frame_equal

import ldscope
from ldscope import progress
from ldscope.cluster.dispatch import Dispatcher, WorkerTask
from ldscope.errors import InputError
from ldscope.model.model import PRESETS
from ldscope.model.window import Window
from ldscope.scoring.run import score_panel
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, Tuning

SETTINGS = ScoreSettings(
    PRESETS["maf"] + PRESETS["proximity"] + PRESETS["interactions"],
    CONVENTIONS["standard"],
    window=Window.parse("5kb"),
    derived="alt",
    tuning=Tuning(tile_snps=64, shard_snps=256, shard_windows=1),
)


def loopback_cluster(n_workers):
    """Workers have HTTP ports even without a dashboard, so those are bound to loopback too."""
    return LocalCluster(
        n_workers=n_workers,
        threads_per_worker=2,
        memory_limit="3GB",
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )


@pytest.fixture(scope="module")
def client():
    with loopback_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    panels = random_panel(1, 120, 700, missing=0.02), random_panel(2, 120, 300, chromosome="2")
    score_panel(write_bed(folder / "panel", *panels), folder / "local", SETTINGS, 1)
    model = DenseModel.random(windows=(5, 50))
    model.write(folder / "store")
    for number in range(3):
        model.trait(number).write_csv(folder / f"trait{number}.tsv", separator="\t")
    return folder


@pytest.fixture
def here(files, monkeypatch, client):
    """A working folder that is not the workers'."""
    client.wait_for_workers(2, timeout=60)
    monkeypatch.chdir(files)
    return files


@pytest.fixture
def fault(client):
    """Make the workers call `act(job)` once they are a tile into a shard."""

    def install(act):
        from ldscope.scoring import run

        score_shard = run.score_shard

        def faulty(job, threads, advance, *rest):
            def advancing(n_snps):
                act(job)
                advance(n_snps)

            return score_shard(job, threads, advancing, *rest)

        run.score_shard, run.sound = faulty, score_shard

    def remove():
        from ldscope.scoring import run

        run.score_shard = vars(run).pop("sound", run.score_shard)

    yield lambda act: client.run(install, act)
    client.run(remove)


def assert_same_store(one, other):
    tables = sorted(file.relative_to(other) for file in other.rglob("*.parquet"))
    assert {"pairs.parquet", "moments.parquet"} <= {table.name for table in tables}
    assert sorted(file.relative_to(one) for file in one.rglob("*.parquet")) == tables
    for table in tables:
        assert_frame_equal(*(pl.read_parquet(s / table) for s in (one, other)), check_exact=True)
    sums = (vars(ldscope.load_store(store).sums) for store in (one, other))
    np.testing.assert_equal(*sums)
    assert not list(one.glob(".draft-*"))


def listening(process):
    return {c.laddr for c in process.net_connections() if c.status == psutil.CONN_LISTEN}


def test_the_cluster_of_these_tests_listens_on_loopback_alone(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    assert len({process.pid for process in processes}) == 3
    assert {address.ip for p in processes for address in listening(p)} == {"127.0.0.1"}


def test_scores_are_those_made_in_process(client, here, tmp_path):
    steps, out = [], Path(os.path.relpath(tmp_path / "out"))
    with progress.listening(lambda task: steps.append((task.done, task.total))):
        store = score_panel("panel.bed", out, SETTINGS, 1, client=client)
    assert len(store.manifest.shards) > 3
    assert_same_store(out, here / "local")
    assert steps[-1] == (store.manifest.n_snps,) * 2

    first, *others = (out / shard.folder for shard in store.manifest.shards)
    shutil.rmtree(first)
    written = [folder.stat().st_mtime_ns for folder in others]
    score_panel("panel.bed", out, SETTINGS, 1, client=client)
    assert_same_store(out, here / "local")
    assert [folder.stat().st_mtime_ns for folder in others] == written


def test_shards_go_costliest_first_and_within_the_workers_memory(client, here, fault, tmp_path):
    def note(job):
        with (tmp_path / f"{os.getpid()}.tsv").open("a") as file:
            file.write(f"{job.cost} {job.settings.memory}\n")

    fault(note)
    score_panel("panel.bed", tmp_path / "out", SETTINGS, 1, client=client)
    notes = [np.loadtxt(file) for file in tmp_path.glob("*.tsv")]
    assert len(notes) == 2
    assert len(set(np.vstack(notes)[:, 0])) > 2
    for costs, memory in map(np.transpose, notes):
        assert (np.diff(costs) <= 0).all()
        assert set(memory) == {2.25e9}


def test_tasks_start_in_order_one_to_a_worker_with_its_threads_and_memory(client):
    def call(worker):
        start = time.time()
        time.sleep(0.1)
        return start, time.time(), os.getpid(), worker.threads, worker.memory

    client.wait_for_workers(2, timeout=60)
    tasks = [WorkerTask(str(number), call) for number in range(4)]
    with Dispatcher(client, tasks) as dispatcher:
        values = dict(dispatcher)
    runs = [values[task] for task in tasks]
    assert {run[3:] for run in runs} == {(2, 3 * 10**9)}
    assert len({run[2] for run in runs}) == 2
    for number, (_, end, pid, *_) in enumerate(runs):
        assert all(later[0] >= end for later in runs[number + 1 :] if later[2] == pid)


@pytest.mark.parametrize(
    ("verb", "options"),
    [
        ("h2", {"population_prevalence": {"trait2": 0.1}, "sample_prevalence": {"trait2": 0.5}}),
        ("pairs", {"format": "ldspec"}),
        ("interactions", {}),
        ("fit", {}),
        ("celltypes", {"terms": "coding"}),
    ],
)
def test_spread_traits_give_the_result_made_in_process(client, here, caplog, verb, options):
    traits = ["trait0.tsv", "absent.tsv", "trait1.tsv", "trait2.tsv"]
    results, logs = [], []
    for scheduler in (None, client):
        caplog.clear()
        with caplog.at_level(logging.INFO, "ldscope"):
            fit = getattr(ldscope, verb)
            results.append(fit(traits, scores="store", threads=2, scheduler=scheduler, **options))
        logs.append(sorted((r.levelno, r.message) for r in caplog.records if "ldscope" in r.name))
    local, spread = ({**r.tables, **r.ldspec_tables, "": r.delete_values} for r in results)
    assert list(spread) == list(local)
    for name, table in local.items():
        assert_frame_equal(spread[name], table, check_exact=True)
    assert results[1].record | {"command": ""} == results[0].record | {"command": ""}
    assert list(results[1].failures) == ["absent"]
    assert logs[1] == logs[0]
    assert any(level == logging.WARNING for level, _ in logs[1])


def test_a_batch_of_failures_loses_no_other_trait(client, here, run, tmp_path):
    common = ["--scores", "store", "--scheduler", client.scheduler.address, "--out", tmp_path]
    assert "absent is left out" in run("h2", "absent.tsv", "trait0.tsv", *common, status=1).stderr
    assert ldscope.load_result(tmp_path).summary["trait"].to_list() == ["trait0"]
    with pytest.raises(InputError, match=r"No trait could be fitted.\n  a: .*\n  b: "):
        ldscope.h2(["a.tsv", "b.tsv"], scores="store", scheduler=client)


def test_a_full_disk_on_a_worker_keeps_the_finished_shards(client, here, fault, tmp_path):
    out = tmp_path / "out"

    def fill(job):
        if len(list(out.rglob("scores.parquet"))) >= 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    fault(fill)
    with pytest.raises(InputError, match=r"worker .* failed on shard .* No space left"):
        score_panel("panel.bed", out, SETTINGS, 1, client=client)
    assert_same_store(score_panel("panel.bed", out, SETTINGS, 1).path, here / "local")


def test_a_worker_that_cannot_see_a_file_names_it(client, tmp_path):
    class Elsewhere(type(tmp_path)):
        """A path that is another on the workers."""

        def __reduce__(self):
            return Path, (f"{self}-unmounted",)

    refusal = pytest.raises(InputError, match=r"cannot see .*-unmounted")
    with refusal, Dispatcher(client, [WorkerTask("x", print, [Elsewhere(tmp_path)])]) as dispatcher:
        list(dispatcher)


def test_another_version_on_the_workers_is_refused(client, here, monkeypatch, tmp_path):
    monkeypatch.setattr("ldscope.cluster.dispatch.__version__", "0.0")
    with pytest.raises(InputError, match=f"has ldscope {ldscope.__version__}, and this is"):
        score_panel("panel.bed", tmp_path / "out", SETTINGS, 1, client=client)


def test_the_command_opens_no_port_and_ctrl_c_stops_its_workers(client, here, fault, tmp_path):
    out, started = tmp_path / "out", tmp_path / "started"

    def dawdle(job):
        started.touch()
        time.sleep(0.5)

    fault(dawdle)
    options = ["--window", "5kb", "--out", out, "--scheduler", client.scheduler.address]
    command = [Path(sys.executable).with_name("ldscope"), "score", "panel.bed", *options]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,  # away from any terminal
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    ) as process:
        while not started.exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        assert not listening(psutil.Process(process.pid))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert not any(client.processing().values())
    assert not list(out.rglob("*.parquet"))


def test_a_killed_workers_shard_is_computed_again(client, here, fault, caplog, tmp_path):
    def die_once(job):
        if job.shard.number == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    fault(die_once)
    score_panel("panel.bed", tmp_path / "out", SETTINGS, 1, client=client)
    assert "was lost. Starting shard 2 again" in caplog.text
    assert_same_store(tmp_path / "out", here / "local")


def test_a_cluster_without_workers_is_an_error(files):
    with loopback_cluster(0) as cluster, dask.config.set({"ldscope.wait": "0.5s"}):
        address = cluster.scheduler_address
        with pytest.raises(InputError, match="no workers"):
            ldscope.h2(files / "trait0.tsv", scores=files / "store", scheduler=address)


def test_an_unreachable_scheduler_is_an_error(files, run, monkeypatch, tmp_path):
    monkeypatch.setenv("DASK_LDSCOPE__WAIT", "0.2s")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and never listening
        options = ["--scheduler", f"127.0.0.1:{closed.getsockname()[1]}", "--out", tmp_path / "out"]
        process = run("score", files / "panel.bed", *options, status=1)
    assert process.stderr.startswith("Error: No Dask scheduler answers")
    assert not (tmp_path / "out").exists()


def test_dask_is_needed_only_for_a_scheduler(files, monkeypatch, tmp_path):
    for module in ("dask", "distributed"):
        monkeypatch.setitem(sys.modules, module, None)
    ldscope.score(files / "panel.bed", tmp_path / "out", model="base", window="5kb")
    with pytest.raises(InputError, match="`dask` extra"):
        ldscope.score(files / "panel.bed", tmp_path / "other", scheduler="127.0.0.1:0")


def test_an_empty_address_starts_no_cluster(files, tmp_path):
    with pytest.raises(InputError, match="needs an address"):
        ldscope.score(files / "panel.bed", tmp_path, scheduler=" ")
