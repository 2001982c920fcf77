"""The memory budget, the cost of shards, and the dry run."""

import re
import resource
from dataclasses import replace

import numpy as np
import pytest

import ldscope
from ldscope.errors import InputError
from ldscope.model.model import PRESETS
from ldscope.model.window import Window
from ldscope.scoring import cost, memory
from ldscope.scoring.run import prepare
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, Tuning
from ldscope.scoring.shard import score_shard
from ldscope.scoring.tiles import tile_windows
from ldscope.simulate.panel import simulate_panel

OPTIONS = {"model": "proximity", "derived": "alt", "window": "1Mb"}
SETTINGS = ScoreSettings(
    PRESETS["proximity"], CONVENTIONS["standard"], Window(1, "Mb"), derived="alt"
)


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "panel.bed"
    simulate_panel(path, n_samples=100, n_snps=4_000, seed=1, stretch_bp=500_000)
    return path


def test_a_refusal_names_a_budget_that_gives_the_same_scores(bed, tmp_path):
    with pytest.raises(InputError, match="50MB is too little") as refusal:
        ldscope.score(bed, tmp_path / "none", memory="50MB", **OPTIONS)
    assert not (tmp_path / "none").exists()
    least = re.search(r"Give --memory (\S+)", str(refusal.value))[1]
    with pytest.raises(InputError, match="too little"):
        ldscope.score(bed, tmp_path / "none", memory=int(0.9 * memory.parse_size(least)), **OPTIONS)
    tight = ldscope.score(bed, tmp_path / "tight", memory=least, threads=4, **OPTIONS)
    ample = ldscope.score(bed, tmp_path / "ample", memory="8GB", threads=1, **OPTIONS)
    assert tight.manifest.shards == ample.manifest.shards
    columns = [name for name in ample.manifest.scored_columns if "ld:" in name]
    one, other = (store.scores_of("1", columns).select(columns) for store in (tight, ample))
    np.testing.assert_allclose(one.to_numpy(), other.to_numpy(), rtol=1e-6, atol=1e-6)


def test_threads_and_reach_give_way_to_the_budget(bed, tmp_path):
    (job,) = prepare(bed, SETTINGS, tmp_path, 1)
    least, chosen = memory.footprint(job).needed(1, 0), []
    for budget in (int(least) + 1, int(1.5 * least), int(100 * least)):
        within = memory.allot(replace(job, settings=replace(job.settings, memory=budget)), 16)
        assert within.peak <= budget
        chosen.append((within.threads, within.job.work.computed))
    assert chosen[0] == (1, job.work.folded)
    assert 1 < chosen[1][0] < 16
    assert chosen[2][0] == 16
    assert job.work.computed <= chosen[2][1] < job.work.folded


def test_squares_wait_for_later_tiles_only_if_they_are_dear(bed, tmp_path, monkeypatch):
    (job,) = prepare(bed, SETTINGS, tmp_path, 1)
    cheap = memory.allot(job, 1)
    monkeypatch.setattr(memory, "_SHORT_LISTS", 0)
    dear = memory.allot(job, 1)
    assert dear.job.work.computed == job.work.computed < cheap.job.work.computed
    assert cheap.peak < dear.peak


@pytest.mark.parametrize("reach", [0, 3, 1000])
def test_the_count_of_squares_is_what_the_walk_computes(bed, tmp_path, reach):
    tuning = Tuning(shard_snps=1_500, shard_windows=0, reach=reach)
    job = prepare(bed, replace(SETTINGS, window=Window(300, "kb"), tuning=tuning), tmp_path, 1)[1]
    with cost.recording_laps() as laps:
        score_shard(job, 1, lambda n_snps: None)
    assert sum(units for _, units in laps["computed"] + laps["preparing"]) == job.work.computed


def test_shards_are_shorter_where_snps_are_dense():
    bp = np.cumsum(np.repeat([400, 100], 256 * 400))
    bounds = np.searchsorted(bp, [bp - 500_000, bp + 500_001])
    windows, prices = tile_windows(bounds, len(bp), 256), cost.nominal_prices(100_000, 1, 0)
    costs = cost.tile_costs(windows, np.zeros(800, np.int64), prices)
    (edges,) = cost.balanced_edges([costs], 100)
    totals, lengths = np.add.reduceat(costs, edges[:-1]), np.diff(edges)
    assert totals.max() < 1.05 * totals.min()
    assert lengths[0] > lengths[-1]


def test_a_dry_run_writes_nothing_and_foresees_the_store(bed, tmp_path):
    said = ldscope.score(bed, tmp_path / "store", dry_run=True, threads=2, **OPTIONS)
    assert not list(tmp_path.iterdir())
    store = ldscope.score(bed, tmp_path / "store", **OPTIONS)
    assert (said.n_snps, said.n_shards) == (4_000, len(store.manifest.shards))
    disk = sum(file.stat().st_size for file in store.path.rglob("*") if file.is_file())
    assert said.disk == pytest.approx(disk, rel=0.3)
    assert 0 < said.wall_seconds < said.cpu_seconds
    assert all(label in str(said) for label in ("Shards", "CPU time", "Peak memory", "Disk"))
    with pytest.raises(InputError, match="too little"):
        ldscope.score(bed, tmp_path / "other", dry_run=True, memory="50MB", **OPTIONS)


@pytest.mark.parametrize("text", ["8", "", "GB", "-1GB", "8 gigs", "1,5GB"])
def test_a_size_needs_a_number_and_a_unit(text):
    with pytest.raises(InputError, match="such as 8GB"):
        memory.parse_size(text)


@pytest.mark.parametrize(
    ("groups", "files", "environment"),
    [
        ("0::/job/step", {"job/memory.max": 1 << 29, "job/step/memory.max": "max"}, {}),
        ("0::/outside/the/container", {"memory.max": 1 << 29}, {}),
        ("5:cpu:/\n4:memory:/job", {"memory/job/memory.limit_in_bytes": 1 << 29}, {}),
        ("", {}, {"SLURM_MEM_PER_NODE": "512"}),
        ("", {}, {"SLURM_MEM_PER_CPU": "128", "SLURM_CPUS_PER_TASK": "4"}),
        ("0::/", {"memory.max": 1 << 29}, {"SLURM_MEM_PER_NODE": "0"}),
    ],
)
def test_the_default_respects_the_jobs_limit(tmp_path, groups, files, environment):
    contents = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (contents | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert memory.default_budget(tmp_path, environment) == int(0.9 * (1 << 29))


def test_the_default_respects_ulimit(tmp_path, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (1 << 29, resource.RLIM_INFINITY))
    assert memory.default_budget(tmp_path, {}) == int(0.9 * (1 << 29))
