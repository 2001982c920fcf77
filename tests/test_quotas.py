"""The default number of threads keeps to a cgroup's or a Slurm job's quota."""

import os

import pytest

from ldscope.quotas import usable_cores


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("groups", "files", "environment", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, {}, 64),
        ("0::/", {"cpu.max": "50000 100000"}, {}, 1),
        ("0::/", {"cpu.max": "9000000 100000"}, {}, 64),
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "800000 100000"}, {}, 3),
        ("0::/outside/the/container", {"cpu.max": "100000 50000"}, {}, 2),
        ("3:cpu,cpuacct:/a/b", version_1("cpu,cpuacct/a", 400_000), {}, 4),
        ("3:cpuacct,cpu:/a", version_1("cpu", -1) | version_1("cpu/a", 500_000), {}, 5),
        ("3:cpuset:/a\n2:cpu:/", version_1("cpu", -1) | version_1("cpu/a", 100_000), {}, 64),
        ("", {}, {"SLURM_CPUS_PER_TASK": "6", "SLURM_CPUS_ON_NODE": "12"}, 6),
        ("", {}, {"SLURM_CPUS_ON_NODE": "12"}, 12),
        ("0::/", {"cpu.max": "200000 100000"}, {"SLURM_CPUS_PER_TASK": "6"}, 2),
    ],
)
def test_the_tightest_quota_holds(tmp_path, monkeypatch, groups, files, environment, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    contents = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (contents | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert usable_cores(tmp_path, environment) == cores
