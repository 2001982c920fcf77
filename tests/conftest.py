import gc
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Each core has a worker of its own, whose time idle BLAS threads would spin away.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")


def pytest_xdist_auto_num_workers(config):
    """Files that are named run at once, with no workers to start. Folders take every core."""
    named_files = all(argument.partition("::")[0].endswith(".py") for argument in config.args)
    return 0 if named_files else None


def pytest_collection_modifyitems(items):
    """Tracing for coverage slows Hypothesis most, and its examples repeat the same lines."""
    for item in items:
        if is_hypothesis_test(getattr(item, "obj", None)):
            item.add_marker(pytest.mark.no_cover)


def pytest_collection_finish():
    """The collector need not search all that has been imported, again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _default_log_level():
    """A command that an earlier test ran in this process has left its own level."""
    logging.getLogger("ldscope").setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout. Tests that need it skip without it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "reference").is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def reference():
    """The folder of simulated inputs, with the answers that ldsc, LDSPEC and i-LDSC gave."""
    return Path(__file__).resolve().with_name("reference")


@pytest.fixture(scope="session")
def run():
    """Run the installed command, check that it shows no traceback, and return the process."""

    def run(*arguments, status=0, program="ldscope"):
        command = [Path(sys.executable).with_name(program), *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True)
        assert "Traceback" not in process.stderr, process.stderr
        assert process.returncode == status, process.stderr
        # Which test meets a kernel first is a matter of chance.
        process.stderr = re.sub(r"(?m)^Compiling kernels .*\n", "", process.stderr)
        return process

    return run


@pytest.fixture(scope="session", autouse=True)
def _no_waiting_for_the_disk():
    """The tests write thousands of shards, and none needs to outlast a power cut."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_downloads(tmp_path_factory):
    """No test, nor any program that it starts, downloads anything or touches the cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LDSCOPE_OFFLINE", "1")
        patch.setenv("LDSCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
