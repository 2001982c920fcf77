"""The cores and memory that a cgroup or a Slurm job allows this process."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ldscope.errors import InputError


def usable_cores(root: Path = Path("/"), environment: Mapping[str, str] = os.environ) -> int:
    """The cores that this process may run on, or its quota if that is less, rounded up."""
    affinity = getattr(os, "sched_getaffinity", None)  # not on macOS
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1, _slurm_cores(environment)]
    for group in _cgroups(root, "cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")  # version 2, then version 1
        match " ".join(system_text(group / name) for name in files).split():
            case [quota, period] if quota.isdigit():  # "max" and -1 stand for no quota
                limits.append(-(-int(quota) // int(period)))
    return min(filter(None, limits))


def memory_limits(root: Path, environment: Mapping[str, str]) -> list[int]:
    """Each limit in bytes. Slurm counts in MiB, and 0 stands for the whole node."""
    files = ("memory.max", "memory.high", "memory.limit_in_bytes")
    values = [system_text(group / name) for group in _cgroups(root, "memory") for name in files]
    by_core = _slurm(environment, "MEM_PER_CPU") * (_slurm_cores(environment) or 1)
    of_slurm = [mib << 20 for mib in (_slurm(environment, "MEM_PER_NODE"), by_core) if mib]
    return [int(value) for value in values if value.isdigit()] + of_slurm


def system_text(path: Path) -> str:
    """What a file in /proc or /sys says, or nothing on a system without it."""
    with suppress(OSError):
        return os.fsdecode(path.read_bytes()).strip()
    return ""


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of the process's groups and of their ancestors, in either version of cgroups."""
    for line in system_text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        own = Path(group.lstrip("/"))
        for mount in {controllers, controllers and controller}:  # such as cpu,cpuacct and cpu
            yield from (root / "sys/fs/cgroup" / mount / folder for folder in (own, *own.parents))


def _slurm_cores(environment: Mapping[str, str]) -> int:
    return _slurm(environment, "CPUS_PER_TASK") or _slurm(environment, "CPUS_ON_NODE")


def _slurm(environment: Mapping[str, str], name: str) -> int:
    return int(value) if (value := environment.get(f"SLURM_{name}", "")).isdigit() else 0


def thread_count(threads: int | None) -> int:
    """The number asked for, or else the cores that this process may use."""
    if threads is None:
        return usable_cores()
    if threads < 1:
        raise InputError(f"--threads must be at least 1, not {threads}.")
    return threads
