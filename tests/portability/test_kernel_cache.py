"""Compiled kernels are reused when they may be, and never when they may not."""

import importlib
import logging
import os
import sys
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from ldscope import jit, temporary

HELPERS = """
import numpy as np
from ldscope.jit import inline
SCALE, SHIFT, TABLE, OFFSET = 2, 100, np.arange(3), 1000
@inline
def scaled(x):
    return x * SCALE
"""
KERNELS = """
from ldscope.jit import kernel
from toy import helpers
from toy.helpers import SHIFT, TABLE, scaled
@kernel
def work(x):
    return scaled(x) + SHIFT + TABLE[2] + helpers.OFFSET
"""


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """A package with one kernel. `start` imports it afresh, as a new process would."""
    (package := tmp_path / "toy").mkdir()
    (package / "kernels.py").write_text(KERNELS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(
        jit, "_config", SimpleNamespace(OPT=3, BOUNDSCHECK=None, CACHE_DIR=tmp_path)
    )

    def forget():
        for name in ("toy", "toy.helpers", "toy.kernels"):
            sys.modules.pop(name, None)
        jit._folders.cache_clear()
        jit._announce.cache_clear()

    def start(helpers=HELPERS):
        (package / "helpers.py").write_text(helpers)
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("toy.kernels").work

    yield SimpleNamespace(start=start, cache=tmp_path / "ldscope")
    forget()


def was_compiled(work):
    assert work(1) == 1104
    return bool(work._cache_misses)


def test_compilation_is_announced_once_and_only_when_it_happens(toy, caplog):
    caplog.set_level(logging.INFO, "ldscope")
    for expected in ([jit.COMPILING], []):
        caplog.clear()
        work = toy.start()
        assert (work(1), work(0.25)) == (1104, 1102.5)
        assert caplog.messages == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("x * SCALE", "x - SCALE", 1101),
        ("= 2,", "= 3,", 1105),
        ("100,", "200,", 1204),
        ("np.arange(3)", "np.arange(3) * 2", 1106),
        ("1000", "2000", 2104),
    ],
)
def test_a_change_in_another_file_is_noticed(toy, old, new, expected):
    assert was_compiled(toy.start())
    assert toy.start(HELPERS.replace(old, new))(1) == expected
    assert not was_compiled(toy.start())  # two releases may share a cache


def test_a_change_to_the_vectors_is_noticed(toy, monkeypatch):
    assert was_compiled(toy.start())
    monkeypatch.setattr(jit, "_TOOLS", [b"another release"])
    assert was_compiled(toy.start())


def test_unlike_cpus_share_a_cache_but_no_kernel(toy, monkeypatch):
    assert was_compiled(toy.start())
    with monkeypatch.context() as patch:
        patch.setattr(numba.config, "CPU_NAME", "another")
        assert was_compiled(toy.start())
    assert not was_compiled(toy.start())


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped", "swapped"])
def test_a_damaged_file_is_compiled_again(toy, damage):
    toy.start()(0.5)
    (other,) = toy.cache.iterdir()
    toy.start()(1)
    (file,) = set(toy.cache.iterdir()) - {other}
    data = np.fromfile(file, np.uint8)
    flipped = data ^ (np.arange(len(data)) == len(data) // 3)
    spoilt = {"empty": b"", "cut": data[:-9], "flipped": flipped, "swapped": other.read_bytes()}
    file.write_bytes(bytes(spoilt[damage]))
    assert was_compiled(toy.start())
    assert not was_compiled(toy.start())


def test_two_processes_may_save_at_the_same_moment(toy, monkeypatch):
    """The second starts and finishes while the first is between writing and renaming."""
    replace, first, second = os.replace, toy.start(), toy.start()

    def interrupted(*paths):
        monkeypatch.setattr(os, "replace", replace)
        assert (second(0.25), second(1)) == (1102.5, 1104)
        replace(*paths)

    monkeypatch.setattr(os, "replace", interrupted)
    assert was_compiled(first) and second._cache_misses
    later = toy.start()
    assert (later(1), later(0.25)) == (1104, 1102.5)
    assert not later._cache_misses and len(list(toy.cache.iterdir())) == 2


@pytest.fixture
def no_home(tmp_path, monkeypatch):
    """Nowhere but the temporary folder takes a cache. Files stand in the way even of root."""
    (blocked := tmp_path / "blocked").touch()
    jit._config.CACHE_DIR = blocked
    monkeypatch.setattr(jit, "_PACKAGE", blocked)
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path / f"ldscope-cache-{os.getuid()}"


def test_without_a_home_the_temporary_folder_serves(toy, no_home):
    assert was_compiled(toy.start())
    assert not was_compiled(toy.start())
    assert len(list(no_home.glob("kernels/*"))) == 1


def test_a_temporary_folder_that_others_can_write_to_is_not_used(toy, no_home):
    assert was_compiled(toy.start())
    no_home.chmod(0o777)
    assert was_compiled(toy.start())
    assert was_compiled(toy.start())


def test_matplotlib_is_moved_only_if_there_is_no_home(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    temporary.place_matplotlib_cache()
    assert "MPLCONFIGDIR" not in os.environ
    os.environ["HOME"] = str(tmp_path / "absent")
    temporary.place_matplotlib_cache()
    assert os.environ["MPLCONFIGDIR"] == f"{tmp_path}/ldscope-cache-{os.getuid()}/matplotlib"
