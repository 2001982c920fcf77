import pytest


@pytest.fixture(autouse=True)
def _beside_the_answers(reference, monkeypatch):
    """Paths in these tests, as in the programs' logs, start from this folder."""
    monkeypatch.chdir(reference)
