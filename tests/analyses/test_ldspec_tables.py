"""`--format ldspec` against every cell of the LDSPEC program's tables."""

import shutil
from statistics import NormalDist

import polars as pl
import pytest
from dense_model import DenseModel

import ldscope
from ldscope.analyses.ldspec_tables import table_names

WINDOWS = {"toy": "500kb", "whole-chromosome": "50Mb", "window-10mb": "5Mb"}


def read(file):
    return pl.read_csv(file, separator="\t")


def z_of(p):
    return -NormalDist().inv_cdf(p / 2)


def check(file, expected):
    """Estimates within 0.02 SE and errors within 1%; so z within 0.02 plus 1%."""
    ours, theirs = read(file), read(expected)
    assert ours.columns == theirs.columns
    key = theirs.columns[0]
    for got, row in zip(ours.sort(key).to_dicts(), theirs.sort(key).to_dicts(), strict=True):
        for name, value in row.items():
            where = row[key], name
            if value is None or isinstance(value, str | int):
                assert got[name] == value, where
            elif name.endswith("_p"):
                assert abs(z_of(got[name]) - z_of(value)) <= 0.02 + 0.01 * z_of(value), where
            elif name.endswith("_se"):
                assert abs(got[name] - value) <= 0.01 * value, where
            elif name == "n_snp":
                assert got[name] == pytest.approx(value, rel=1e-6), where
            else:
                assert abs(got[name] - value) <= 0.02 * row[f"{name}_se"], where


@pytest.mark.parametrize("source", ["genotypes", "published files"])
@pytest.mark.parametrize("case", WINDOWS)
def test_all_columns(shared, tmp_path, case, source):
    if case == "toy":
        folder = shared / "reference" / "ldspec-toy"
        expected, trait, panel = folder / "expected", "simu", folder / "data.geno.c@.pgen"
        annot = folder / "data.c@.annot.gz"
        pairs = [folder / "proxy_0_1000.ld_n100_p100.maf_all.c@.pannot_mat.npz"]
    else:
        folder = shared / "reference" / "ldspec-chr22"
        expected, trait = folder / "expected" / case, "height"
        panel = folder.parent / "real-chr22" / "1000G_eur_chr22.bed"
        annot, pairs = folder / "model.c22.annot.gz", sorted(folder.glob("*.npz"))
    scores = expected / "model.c@_score.tsv.gz"
    if source == "genotypes":
        options = {"window": WINDOWS[case], "derived": "alt", "convention": "ldspec"}
        scores = ldscope.score(
            panel, out=tmp_path / "s", annot=[annot], pair_annot=pairs, **options
        )
    (sumstats,) = folder.glob("*.sumstats.gz")
    ldscope.pairs(sumstats, scores=scores, format="ldspec", out=tmp_path / "out")
    for table in ("tau", "omega"):
        check(tmp_path / "out" / f"{trait}.{table}.tsv", expected / f"{table}.tsv")


def test_trait_names_stay_inside_the_folder(tmp_path):
    model, out = DenseModel.random(), tmp_path / "deep" / "out"
    out.parent.mkdir()
    store = model.write(tmp_path / "store")
    names = ["../up", "a/b", "a_b", "A_B", "", "é" * 300]
    traits = {name: model.trait(seed) for seed, name in enumerate(names)}
    ldscope.pairs(traits, scores=store, format="ldspec", out=out)
    assert list(out.parent.iterdir()) == [out]
    assert len({file.read_text() for file in out.glob("*.tau.tsv")}) == len(names)
    ldscope.pairs(traits["a_b"], scores=store, out=out)
    assert not list(out.glob("*.tau.tsv"))


def test_command(run, tmp_path):
    model, out = DenseModel.random(), tmp_path / "out"
    model.write(tmp_path / "store")
    model.trait().write_csv(tmp_path / "t.tsv", separator="\t")
    command = ["pairs", tmp_path / "t.tsv", "--scores", tmp_path / "store", "--out", out]
    command += ["--format", "ldspec", "--estimator", "chi2", "--submodel", "baseline"]
    run(*command)
    assert read(out / "t.tau.tsv")["annot"].to_list() == ["AN:all", "AN:coding", "AN:age"]
    assert read(out / "t.omega.tsv").shape == (0, 17)
    shutil.rmtree(out)
    out.mkdir()
    (out / "t.tau.tsv").write_text("mine")
    with pytest.raises(ldscope.InputError, match=r"t\.tau\.tsv"):
        ldscope.pairs(tmp_path / "t.tsv", scores=tmp_path / "store", format="ldspec", out=out)


def test_no_file_bears_another_traits_name():
    names = table_names(["a b", "a_b", "LDL", "ldl", "ldl_2"])
    stems = [tau.removesuffix(".tau") for tau, _ in names.values()]
    assert stems == ["a_b_2", "a_b", "LDL", "ldl_3", "ldl_2"]
