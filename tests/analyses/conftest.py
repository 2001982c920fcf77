import json
from functools import partial
from types import SimpleNamespace

import pytest
from interaction_study import study

import ldscope


@pytest.fixture(scope="session")
def every_fit(tmp_path_factory):
    """Each of the six fits by its name, on one store, and two traits for them."""
    data = study(tmp_path_factory.getbasetemp())
    common = {"scores": data.scores, "threads": 1, "report": False, "ld": "in-sample"}
    manifest = json.loads((data.scores / "manifest.json").read_text())
    fits = {
        name: partial(getattr(ldscope, name), **common)
        for name in ("h2", "rg", "celltypes", "pairs", "interactions", "fit")
    }
    tested = [term["name"] for term in manifest["snp_terms"][2:4]]
    fits["celltypes"] = partial(fits["celltypes"], terms=tested)
    return SimpleNamespace(**fits, by_name=fits, traits=data.traits(5), data=data)
