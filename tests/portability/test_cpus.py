"""The same answers on a CPU without AVX, and machine code for Arm."""

import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import every_kernel
import numpy as np
import polars as pl
import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__

import ldscope

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="switches x86 features off")

WITHOUT_AVX = {
    "NUMBA_CPU_NAME": "x86-64-v2",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": " ".join(
        name for name in __cpu_dispatch__ if not re.match("SS|POPCNT", name)
    ),
    "OPENBLAS_CORETYPE": "Nehalem",
}


@pytest.fixture(scope="module")
def old_cpu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old_cpu")
    command = [sys.executable, every_kernel.__file__, folder]
    process = subprocess.run(command, env=os.environ | WITHOUT_AVX, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return folder


def test_the_switches_take_effect(old_cpu):
    used = json.loads((old_cpu / "machine.json").read_text())
    assert used["registers"] == ["xmm"]
    assert all(re.match("SS|POPCNT", name) for name in used["numpy"])
    assert set(used["blas"]) <= {"Nehalem"}


def test_every_kernel_runs_and_compiles_for_arm(old_cpu):
    package = Path(ldscope.__file__).parent
    kernels = {
        ".".join([*file.relative_to(package.parent).with_suffix("").parts, name])
        for file in package.rglob("*.py")
        for name in re.findall(r"^@kernel\ndef (\w+)", file.read_text(), re.MULTILINE)
    }
    headers = json.loads((old_cpu / "machine.json").read_text())["arm"]
    assert kernels - set(headers) == set(), "Make every_kernel.analyse reach these."
    for header in map(bytes.fromhex, headers.values()):
        assert (header[:4], header[18]) == (b"\x7fELF", 183)  # EM_AARCH64


def test_the_answers_are_the_same(old_cpu, tmp_path):
    """Scores agree to the store's precision, and estimates to 0.001 standard errors."""
    for name, ours in every_kernel.analyse(tmp_path).items():
        theirs = pl.read_parquet(old_cpu / f"{name}.parquet")
        assert len(ours) and ours.schema == theirs.schema
        for column in ours.columns:
            a, b = (table[column].cast(pl.Float64).to_numpy() for table in (ours, theirs))
            if f"{column}_se" in ours:
                limit = 1e-3 * ours[f"{column}_se"].fill_null(0).to_numpy() + 1e-6 * np.abs(a)
            elif (name, column) == ("simulated", "Z"):
                limit = 1.001e-4  # the file's last digit
            else:
                limit = 1e-4 * np.abs(a) if "." in name else 1e-6 * (1 + np.abs(a))
            limit += 1e-14  # for what is 0 but for rounding
            same = (np.abs(a - b) <= limit) | (a == b) | (np.isnan(a) & np.isnan(b))
            assert same.all(), (name, column, a[~same], b[~same])
