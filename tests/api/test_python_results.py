"""What the verbs return, as a notebook meets it."""

import copy
import inspect
import pickle
import pydoc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from panels import random_panel, write_bed
from polars.testing import assert_frame_equal

import ldscope
from ldscope import InputError
from ldscope.api.verb import command_line


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    return write_bed(tmp_path_factory.mktemp("panel") / "panel", random_panel(1, 300, 2000))


@pytest.fixture(scope="module")
def store(bed):
    return ldscope.score(bed, model="base", window="5kb", threads=1)


@pytest.fixture(scope="module")
def study(bed):
    return ldscope.simulate(bed, design="two-traits", threads=1)


@pytest.fixture(scope="module")
def result(store, study):
    return ldscope.rg(study.sumstats, scores=store, blocks=20, intercept_h2=1, threads=1)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.lazy,
        pl.DataFrame.to_arrow,
        lambda table: table.to_pandas().set_index("SNP").convert_dtypes(),
        lambda table: table.to_pandas().set_index("SNP").rename_axis(None).astype(object),
        lambda table: table.to_pandas().astype({"SNP": "category", "A1": "category"})[::-1],
    ],
)
def test_any_frame_is_fitted_and_munged_as_its_file_is(convert, store, study, tmp_path):
    table = study.sumstats["rep0001_a"]
    table = table.with_columns(Z=pl.when(pl.int_range(pl.len()) != 5).then(pl.col("Z").cast(float)))
    table.write_csv(file := tmp_path / "trait.tsv", separator="\t")
    ours, theirs = (ldscope.h2(gwas, scores=store, threads=1) for gwas in (convert(table), file))
    assert_frame_equal(ours.summary, theirs.summary, rel_tol=1e-9)
    ours, theirs = (ldscope.munge(gwas, panel=store) for gwas in (convert(table), file))
    assert_frame_equal(ours.to_polars(), theirs.to_polars())


def test_all_tables_of_rg_are_saved_and_loaded(result, tmp_path):
    loaded = ldscope.load_result(result.save(tmp_path / "rg", report=False))
    assert {"rg", "rg_matrix", "sem_S", "sem_V"} <= loaded.tables.keys() == result.tables.keys()
    for name, table in result.tables.items():
        assert_frame_equal(loaded.tables[name], table, rel_tol=1e-6, check_dtypes=False)
    assert not (tmp_path / "rg" / "report.html").exists()
    assert (loaded.save(tmp_path / "rg") / "report.html").exists()


def test_results_show_themselves_briefly_and_can_be_copied(bed, store, study, result):
    forecast = ldscope.score(bed, model="base", dry_run=True, threads=1)
    munged = ldscope.munge(study.sumstats["rep0001_a"])
    for made in (store, ldscope.inspect(store), study, result, forecast, munged):
        assert isinstance(made, getattr(ldscope, type(made).__name__))
        assert len(repr(made)) < 200 and "\n" not in repr(made)
        assert "<" in made._repr_html_()
        for twin in (pickle.loads(pickle.dumps(made)), copy.deepcopy(made)):
            assert (type(twin), str(twin)) == (type(made), str(made))


def test_tables_convert_to_pandas(store, result):
    assert result.to_pandas()["rg"].tolist() == result.rg["rg"].to_list()
    assert result.to_pandas("summary")["trait"].tolist() == ["rep0001_a", "rep0001_b"]
    assert isinstance(store.to_pandas(), pd.DataFrame)
    with pytest.raises(AttributeError, match="It has: summary, rg"):
        _ = result.pair_terms


def test_a_figure_shows_without_pyplot(result):
    assert result.plot()._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match=result.plots[0]):
        result.plot("nothing")


def test_a_store_gives_the_table_of_export(store, tmp_path):
    kept = ldscope.load_store(store.save(tmp_path / "kept"))
    exported = pl.read_csv(ldscope.export(kept, tmp_path / "table.tsv"), separator="\t")
    table = store.to_polars("ld:base", chromosome="chr1").cast({"CHR": int})
    assert_frame_equal(table, exported, rel_tol=1e-6, check_dtypes=False)
    with pytest.raises(InputError, match="Did you mean 'ld:base'"):
        store.to_polars("ld:bass")


def test_the_record_has_the_call_or_else_the_command_line(store, study):
    table = study.sumstats["rep0001_a"]
    assert ldscope.h2({"a": table}, scores=store, blocks=9).record["command"] == (
        f"ldscope.h2({{'a': <DataFrame {len(table)} x {table.width}>}}, "
        f"scores={str(store.path)!r}, blocks=9)"
    )
    with command_line("ldscope h2 a.gz"):
        assert ldscope.h2(table, scores=store).record["command"] == "ldscope h2 a.gz"


def test_help_and_errors_speak_python(store, study):
    assert inspect.signature(ldscope.h2).parameters["report"].default is True
    assert "scores: A store" in pydoc.render_doc(ldscope.h2)
    assert "A row for each trait" in pydoc.render_doc(ldscope.Result)
    with pytest.raises(TypeError, match="Did you mean 'blocks'"):
        ldscope.h2("a.gz", scores=store, block=3)
    with pytest.raises(InputError, match="In Python, --n is n="):
        ldscope.h2(study.sumstats["rep0001_a"].drop("N"), scores=store)


def test_every_public_name_loads_and_no_folder_hides_a_verb():
    assert all(callable(getattr(ldscope, name)) for name in ldscope.__all__)
    assert inspect.isfunction(ldscope.simulate) and inspect.isfunction(ldscope.report)


def test_options_may_come_from_numpy_and_pandas(store, study, tmp_path):
    paths = pd.Series([ldscope.munge(table).path for table in study.sumstats.values()])
    by_name = pd.Series({"trait_2": 1.25, "trait": 0.75})
    fit = ldscope.h2(
        paths, scores=store, intercept=by_name, blocks=np.int64(9), out=tmp_path, report=False
    )
    assert fit.summary["trait", "intercept"].rows() == [("trait", 0.75), ("trait_2", 1.25)]
    assert ldscope.load_result(tmp_path).record["options"]["blocks"] == 9
