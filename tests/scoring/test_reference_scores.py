"""Scores against LDSC, LDSPEC and i-LDSC, and against worked examples."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from panels import MISSING, Panel, all_scores, assert_scores_close, write_bed

import ldscope
from ldscope.model.model import Model
from ldscope.scoring.run import score_panel
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings

SIX_PEOPLE = [(0, 0, 1, 1, 2, 0), (0, 1, 1, 1, 2, 0), (2, 1, 1, 0, 0, 1), (1, 0, 0, 0, 1, 0)]


def table(path):
    return pl.read_csv(path, separator="\t", infer_schema_length=None)


@pytest.fixture
def chr22(shared):
    return shared / "reference/real-chr22/1000G_eur_chr22.bed"


@pytest.fixture
def worked(tmp_path):
    return write_bed(tmp_path / "six", Panel(np.array(SIX_PEOPLE), np.arange(1, 5)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"window": "1kb"}, [2.036765, 1.958910, 1.738322, 0.448529]),
        ({"window": "1bp"}, [1.691176, 2.172145, 1.267734, 0.786765]),
        ({"window": "1kb", "alpha": -0.5}, [1.410788, 1.380956, 1.233897, 0.146371]),
        ({"window": "1kb", "convention": "ldspec"}, [3.276786, 2.432653, 2.218367, 0.785714]),
    ],
)
def test_worked_ld_scores(worked, tmp_path, options, expected):
    store = ldscope.score(worked, tmp_path / "store", model="base", **options)
    assert all_scores(store)["ld:base"].to_list() == pytest.approx(expected, abs=1e-6)
    if "alpha" in options:
        assert store.sums.overlap[0, 0, 0] == pytest.approx(2.588146, abs=1e-6)


@pytest.mark.parametrize(
    ("pair", "mean_r", "expected"),
    [
        ((0, 1), 0.956183, [2.390457, 1.857727, 1.243038, 0.095618]),
        ((1, 2), -0.742857, [-1.600000, -1.443265, -1.443265, 0.045714]),
    ],
)
def test_worked_directional_scores(worked, tmp_path, pair, mean_r, expected):
    matrix = scipy.sparse.csr_matrix(([True, True], (pair, pair[::-1])), shape=(4, 4))
    scipy.sparse.save_npz(file := tmp_path / "one.pannot_mat.npz", matrix)
    store = ldscope.score(
        worked, tmp_path / "s", pair_annot=file, derived="alt", convention="ldspec"
    )
    scores = all_scores(store)
    assert scores["dld:pAN:one"].to_list() == pytest.approx(expected, abs=1e-6)
    assert scores["self_ld"].to_list() == pytest.approx([1.25, 0.971429, 0.971429, 0.8], abs=1e-6)
    assert store.sums.pair_counts[0, 0, 0] == 2
    assert store.sums.pair_r[0, 0, 0] / 2 == pytest.approx(mean_r, abs=1e-6)


@pytest.mark.parametrize(
    ("convention", "expected"),
    [
        ("ldspec", [0.397647, 0.190189, 0.705068, 0.014706]),
        ("ildsc", [0.226765, -0.216165, -0.032630, -0.008425]),
    ],
)
def test_worked_interaction_scores(worked, tmp_path, convention, expected):
    settings = ScoreSettings(Model(interaction_windows=(1,)), CONVENTIONS[convention])
    store = score_panel(worked, tmp_path / "store", settings, threads=1)
    assert all_scores(store)["int:1"].to_list() == pytest.approx(expected, abs=1e-6)


def test_worked_missing_call(tmp_path):
    calls = np.array(SIX_PEOPLE[:2])
    calls[0, -1] = MISSING
    panel = write_bed(tmp_path / "two", Panel(calls, np.arange(1, 3)))
    score = all_scores(ldscope.score(panel, tmp_path / "a", model="base"))["ld:base"][0]
    assert np.sqrt((score - 0.75) / 1.25) == pytest.approx(0.710072, abs=1e-6)
    scaled = all_scores(ldscope.score(panel, tmp_path / "b", model="base", convention="ldspec"))
    assert scaled["self_ld"][0] == pytest.approx(0.972222, abs=1e-6)


@pytest.mark.parametrize(("name", "window"), [("kb1000", "1000kb"), ("cm1", None)])
def test_ld_scores_equal_ldsc(chr22, tmp_path, name, window):
    store = ldscope.score(chr22, tmp_path / "store", model="base", window=window)
    expected = table(chr22.parent / f"expected/{name}.float64.l2.ldscore.gz")
    assert all_scores(store)["SNP"].equals(expected["SNP"])
    assert_scores_close(all_scores(store)["ld:base"], expected["L2"])
    assert store.sums.sizes[:, 0].tolist() == [15938, 14465]


def test_annotated_scores_equal_ldsc(chr22, tmp_path):
    folder = chr22.parent
    store = ldscope.score(chr22, tmp_path / "store", annot=folder / "annot4.annot.gz", window="1Mb")
    expected = table(folder / "expected/annot4.float64.l2.ldscore.gz")
    for name in ("base", "genic", "tss_5kb", "het"):
        assert_scores_close(all_scores(store)[f"ld:{name}"], expected[f"{name}L2"])
    assert store.sums.sizes[1] == pytest.approx(np.loadtxt(folder / "expected/annot4.l2.M_5_50"))


@pytest.mark.parametrize(("width", "alpha"), [(100, 0), (100, 0.45), (10, 0)])
def test_interaction_scores_equal_ildsc(shared, chr22, tmp_path, width, alpha):
    store = ldscope.score(
        chr22, tmp_path / "s", model="interactions", alpha=-alpha, convention="ildsc"
    )
    prefix = shared / f"reference/ildsc-chr22/fixed/win{width}_alpha{alpha}"
    additive, interaction = table(f"{prefix}.l2.ldscore.gz").get_columns()[-2:]
    assert_scores_close(all_scores(store)["ld:base"], additive)
    assert_scores_close(all_scores(store)[f"int:{width // 2}"], interaction)
    assert store.sums.overlap[1, 0, 0] == pytest.approx(
        np.loadtxt(f"{prefix}.l2.M_5_50")[0], abs=0.05
    )


def assert_equals_ldspec(store, folder):
    scores, base = all_scores(store), store.manifest.snp_terms[0].alias
    expected = pl.concat(map(table, sorted(folder.glob("model.c*_score.tsv.gz"))))
    assert scores["SNP"].equals(expected["SNP"])
    for column in expected.columns[3:]:
        kind, _, name = column.partition(":")
        ours = "self_ld" if kind == "E" else f"{kind.lower()}:{'base' if name == base else name}"
        assert_scores_close(scores[ours], expected[column], tolerance=1e-4)
    mean_r = store.sums.pair_r[0, 0] / store.sums.pair_counts[0, 0]
    by_name = dict(zip((term.name for term in store.manifest.pair_terms), mean_r, strict=True))
    for line in (folder / "model.avgr").read_text().splitlines():
        assert by_name[line.split()[0]] == pytest.approx(float(line.split()[1]), abs=2e-6)


@pytest.mark.parametrize(("name", "window"), [("whole-chromosome", "50Mb"), ("window-10mb", "5Mb")])
def test_scores_equal_ldspec_on_chr22(shared, chr22, tmp_path, name, window):
    folder = shared / "reference/ldspec-chr22"
    store = ldscope.score(
        chr22,
        tmp_path / "store",
        annot=folder / "model.c@.annot.gz",
        pair_annot=sorted(folder.glob("*.npz")),
        window=window,
        derived="alt",
        convention="ldspec",
    )
    assert_equals_ldspec(store, folder / "expected" / name)


def test_scores_equal_ldspec_on_its_toy_data(shared, tmp_path):
    folder = shared / "reference/ldspec-toy"
    store = ldscope.score(
        folder / "data.geno.c@.pgen",
        tmp_path / "store",
        annot=folder / "data.c@.annot.gz",
        pair_annot=folder / "proxy_0_1000.ld_n100_p100.maf_all.c@.pannot_mat.npz",
        window="500kb",
        derived="alt",
        convention="ldspec",
    )
    assert_equals_ldspec(store, folder / "expected")
