"""The runtime that Polars gets, on CPUs with and without AVX2."""

import subprocess
import sys

import pytest


def run_on(cpu_has_avx2, code, folder):
    cpu = (
        "from numpy._core._multiarray_umath import __cpu_features__ as features\n"
        f"features.update(SSE2=True, AVX2={cpu_has_avx2})\n"
    )
    command = [sys.executable, "-c", cpu + code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(("has_avx2", "taken"), [(True, "32"), (False, "compat")])
def test_with_both_runtimes_the_cpu_decides(tmp_path, has_avx2, taken):
    for name in ("32", "compat"):
        (tmp_path / f"_polars_runtime_{name}.py").write_text(f"raise SystemExit({name!r})")
    assert run_on(has_avx2, "import ldscope, polars", tmp_path).stderr.strip() == taken


def test_without_avx2_or_the_extra_a_command_names_the_remedy(tmp_path):
    (tmp_path / "_polars_runtime_compat.py").write_text("raise ImportError")
    code = "import sys, ldscope.cli.main as cli; sys.argv[1:] = ['inspect', 'x']; cli.main()"
    done = run_on(False, code, tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: This CPU has no AVX2")
    assert "[no-avx2]" in done.stderr
