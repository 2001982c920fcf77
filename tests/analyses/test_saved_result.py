"""A result read back from its folder."""

import json
import shutil

import numpy as np
import pytest
from dense_model import DenseModel
from polars.testing import assert_frame_equal

import ldscope

NAMES = ["001", "NA", "=1+1", "^a.*$", 'tab\t"é"']


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("saved"), DenseModel.random(3)
    traits = {name: model.trait(seed) for seed, name in enumerate(NAMES)}
    out = folder / "out[1]"
    return ldscope.pairs(traits, scores=model.write(folder / "store"), out=out), out, model


def test_round_trip(saved):
    result, out, model = saved
    loaded = ldscope.load_result(out)
    assert loaded.tables.keys() == result.tables.keys()
    for name, table in result.tables.items():
        assert_frame_equal(loaded.tables[name], table, rel_tol=1e-6, abs_tol=0)
    assert loaded.delete_values.equals(result.delete_values)
    terms = loaded.record["terms"]
    assert [t["size"] for t in terms["pair_terms"]] == [g.sum() for g in model.pairs.values()]
    assert [t["size"] for t in terms["snp_terms"]] == pytest.approx(model.a.sum(0))


def test_round_trip_of_names_that_head_columns(saved, tmp_path):
    _, out, model = saved
    traits = {name: model.trait(seed) for seed, name in enumerate(NAMES)}
    result = ldscope.rg(
        traits, scores=out.parent / "store", terms="base", out=tmp_path, report=False
    )
    loaded = ldscope.load_result(tmp_path).rg_matrix
    assert loaded.columns == ["name", *NAMES]
    np.testing.assert_allclose(loaded[:, 1:], result.rg_matrix[:, 1:], rtol=1e-6)


@pytest.mark.parametrize(
    ("table", "quantity"),
    [("summary", "h2"), ("snp_terms", "enrichment_contrast"), ("pair_terms", "cov_excess")],
)
def test_replicates_give_the_tables_errors(saved, table, quantity):
    loaded = ldscope.load_result(saved[1])
    for trait in NAMES:
        rows, values = (
            loaded.tables[table].filter(trait=trait),
            loaded.replicates(trait, table, quantity),
        )
        np.testing.assert_allclose(values[0], rows[quantity], rtol=1e-6)
        se = loaded.jackknife(trait).se(values)
        np.testing.assert_allclose(se, rows[f"{quantity}_se"], rtol=1e-6)


def test_bad_folders(saved, tmp_path):
    with pytest.raises(ldscope.InputError, match=r"no result\.json"):
        ldscope.load_result(tmp_path)
    copy = shutil.copytree(saved[1], tmp_path / "copy")
    (copy / "delete_values.parquet").write_bytes(b"cut")
    with pytest.raises(ldscope.InputError, match="incomplete"):
        ldscope.load_result(copy)
    with (copy / "summary.tsv").open("a") as file:
        file.write("Total\t1500\n")
    with pytest.raises(ldscope.InputError, match=r"summary\.tsv no longer has the 5 rows"):
        ldscope.load_result(copy)
    record = json.loads((copy / "result.json").read_text())
    (copy / "result.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(ldscope.InputError, match="format 99"):
        ldscope.load_result(copy)
