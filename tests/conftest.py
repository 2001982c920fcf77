import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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
