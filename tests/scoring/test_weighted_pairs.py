"""Weighted pair terms, crowding and the distance curve, against dense matrices."""

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from naive_scores import Naive
from panels import all_scores, assert_scores_close, random_panel, write_annot, write_bed
from scipy import sparse
from scipy.interpolate import BSpline

import ldscope
from ldscope.errors import InputError
from ldscope.formats.snp_table import read_pair_table
from ldscope.model.model import Model, load_model
from ldscope.model.pairs import PairFile
from ldscope.model.window import Window
from ldscope.scoring.run import score_panel
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, Tuning
from ldscope.store.pair_totals import pair_overlaps

MODEL = """
include = ["crowding", "distance-curve"]
snp = [{ annot = "a.annot" }]
pair = [
  { name = "decay", distance = [0, 3000], decay = 700, split = ["ld_sign"] },
  { name = "product", distance = [50, 2000], product = "level" },
  { name = "alike", distance = [0, 2000], similarity = "level", scale = 2, decay = "1kb" },
  { name = "listed", weights = "w.tsv", distance = [100, 20000], split = ["maf"] },
  { name = "flagged", distance = [0, 500], both_in = "flag", split = ["maf", "ld_sign"] },
]
"""
SPLINES = BSpline([1, 1, 1, 2, 3, 4, 4, 4], np.eye(5), 2)


def scored(folder, seed, n_snps, tuning, window=3000):
    """The store, its twin, and each term's dense values."""
    panel, rng = random_panel(seed, 150, n_snps, constant=0.03), np.random.default_rng(seed)
    twin = Naive(panel)

    columns = {"flag": np.arange(n_snps) // 3 % 2, "level": rng.integers(-20, 20, n_snps) / 8}
    write_annot(folder / "a.annot", panel, columns)
    matrix, table = (
        np.triu(rng.normal(size=(n_snps, n_snps)) * (rng.random((n_snps, n_snps)) < 9 / n_snps), 1)
        for _ in range(2)
    )
    sparse.save_npz(folder / "m.npz", sparse.csr_matrix(matrix + matrix.T))
    ids, (i, j) = np.array([line.split()[1] for line in panel.bim_lines()]), table.nonzero()
    pl.DataFrame({"SNP1": ids[j], "SNP2": ids[i], "WEIGHT": table[i, j]}).write_csv(
        folder / "w.tsv", separator="\t"
    )
    (folder / "model.toml").write_text(MODEL)
    model = load_model(folder / "model.toml") + Model(pair_files=(PairFile(str(folder / "m.npz")),))
    chosen = ScoreSettings(
        model, CONVENTIONS["standard"], Window(window, "bp"), derived="alt", tuning=tuning
    )
    store = score_panel(write_bed(folder / "panel", panel), folder / "store", chosen, 1)
    singles = {"base": np.ones(len(twin.kept))} | {n: a[twin.kept] for n, a in columns.items()}
    matrix, table = ((m + m.T)[np.ix_(twin.kept, twin.kept)] for m in (matrix, table))
    return store, twin, singles, {"pAN:m": matrix} | dense_terms(twin, singles, table)


def dense_terms(twin, singles, table):
    """The pair terms. `singles` gains the crowding terms."""
    apart, level = np.abs(twin.bp[:, None] - twin.bp), singles["level"]
    flagged = np.outer(singles["flag"], singles["flag"])

    def within(low, high):
        return (low <= apart) & (apart < high) & ~np.eye(len(apart), dtype=bool)

    g = twin.proximity()
    g["product"] = within(50, 2000) * np.outer(level, level)
    g["alike"] = within(0, 2000) * np.exp(-np.abs(level[:, None] - level) / 2 - apart / 1000)
    splines = SPLINES(np.log10(apart.clip(10, 9999)))
    for maf, member in (
        ("common", twin.maf >= 0.05),
        ("lowfreq", (twin.maf >= 0.005) & (twin.maf < 0.05)),
    ):
        g[f"listed_{maf}"] = table * within(100, 20_000) * np.outer(member, member)
        for sign, signed in (("pos", twin.r > 0), ("neg", twin.r < 0)):
            end, stratum = f"{maf}_{sign}", signed & np.outer(member, member)
            g[f"decay_{sign}"] = within(0, 3000) * signed * np.exp(-apart / 700)
            g[f"flagged_{end}"] = within(0, 500) * stratum * flagged
            for b in range(5):
                g[f"curve{b + 1}_{end}"] = within(0, 10_000) * stratum * splines[..., b]
            partners = (nearest := g[f"0_100bp_{end}"]).sum(axis=1)
            g[f"crowding_0_100bp_{end}"] = nearest / np.sqrt(np.outer(1 + partners, 1 + partners))
            for band, limits in (("0_1kb", (0, 1000)), ("1_10kb", (1000, 10_000))):
                inside, name = within(*limits) & stratum, f"crowding_{band}_{end}"
                singles[name] = np.sqrt(partners := inside.sum(axis=1))
                g[name] = inside / np.sqrt(np.outer(1 + partners, 1 + partners))
            g[f"crowding_0_1kb_{end}_in_flag"] = (
                g[f"crowding_0_1kb_{end}"] * flagged * (apart < 500)
            )
    return g


@given(
    st.integers(0, 2**32),
    st.integers(10, 300),
    st.sampled_from([3, 16, 64, 256]),
    st.sampled_from([0, 3000]),
)
@example(1, 700, 64, 500)
@settings(max_examples=12)
def test_scores_and_sums_equal_dense_ones(tmp_path_factory, seed, n_snps, tile, window):
    tuning = Tuning(tile_snps=tile, shard_snps=70, shard_windows=0)
    store, twin, singles, pairs = scored(
        tmp_path_factory.mktemp("case"), seed, n_snps, tuning, window
    )
    names, scores = [t.name for t in store.manifest.pair_terms], all_scores(store)
    assert set(names) == set(pairs)
    inside = twin.window(window, "bp")
    for name, values in singles.items():
        assert_scores_close(scores[f"ld:{name}"].to_numpy(), twin.ld(values, inside))
    for name in names:
        np.testing.assert_allclose(scores[f"dld:{name}"], twin.dld(pairs[name], inside), 1e-5, 1e-5)
    g = np.array([pairs[name].ravel() for name in names], float)
    np.testing.assert_allclose(store.sums.pair_overlap, g @ g.T, 1e-5, 1e-5)
    np.testing.assert_allclose(pair_overlaps(store.pairs_of("1"), len(g)), g @ g.T, 1e-5, 1e-5)
    np.testing.assert_allclose(store.sums.pair_r[0, 0], g @ twin.r.ravel(), 1e-5, 1e-5)


@pytest.fixture(scope="module")
def exact(tmp_path_factory):
    """A trait whose z^2 is its expectation, and the covariance of effects behind it."""
    tuning = Tuning(shard_snps=500, shard_windows=0)
    store, twin, singles, pairs = scored(tmp_path_factory.mktemp("exact"), 5, 1500, tuning)
    variance = 1e-4 * (1 + singles["flag"] + 0.2 * singles["crowding_0_1kb_common_pos"])
    omega = {"crowding_0_1kb_common_pos": -5e-5, "product": 1e-6, "curve2_common_neg": 1e-5}
    cov, inside = sum(value * pairs[name] for name, value in omega.items()), twin.window(3000, "bp")
    chi2 = 1 + 2000 * (twin.ld(variance, inside) + twin.dld(cov, inside))
    trait = all_scores(store).select("SNP", "A1", "A2", Z=np.sqrt(chi2), N=2000)
    options = {"scores": store.path, "estimator": "chi2", "ld": "in-sample", "blocks": 20}
    return trait, options, twin, pairs, variance, cov


def test_quantities_of_overlapping_terms_equal_the_truth(exact):
    trait, options, twin, pairs, variance, cov = exact
    fit = ldscope.pairs({"t": trait}, **options)
    scv, sds = variance.sum(), np.sqrt(np.outer(variance, variance))
    h2 = scv + (cov * twin.r).sum()
    assert fit.summary.select("h2", "scv", "shrinkage").row(0) == pytest.approx(
        (h2, scv, h2 / scv), 1e-3
    )
    assert set(fit.pair_terms["term"]) == {name for name in pairs if "crowding" not in name}
    assert set(fit.snp_terms["term"]) == {"base", "flag", "level"}
    rest = cov.copy()
    for cell in twin.proximity().values():
        rest[cell] -= cov[cell].sum() / max(cell.sum(), 1)
    rows = fit.pair_terms.filter(~pl.col("term").str.contains("lowfreq"))
    for row in rows.iter_rows(named=True):
        g = 1.0 * pairs[row["term"]]
        scale = (np.abs(g) * sds).sum()
        assert row["n_pairs"] == np.count_nonzero(g)
        assert row["xi"] == pytest.approx((g * cov).sum() / scale, abs=1e-4)
        assert row["xi_excess"] == pytest.approx((g * rest).sum() / scale, abs=1e-4)


def test_the_curve_is_a_least_squares_fit_over_the_pairs(exact, tmp_path):
    trait, options, twin, pairs, variance, cov = exact
    fit = ldscope.pairs({"t": trait}, out=tmp_path / "fit", **options)
    curve = fit.xi_curve.filter(maf_class="common", ld_sign="pos")
    i, j = sum(pairs[f"curve{b + 1}_common_pos"] for b in range(5)).nonzero()
    of_pairs = SPLINES(np.log10(np.abs(twin.bp[i] - twin.bp[j]).clip(10)))
    at = SPLINES(np.log10(curve["distance"].to_numpy()))
    mean_cov, near = at @ np.linalg.lstsq(of_pairs, cov[i, j])[0], at @ of_pairs.T
    mean_scale = near @ np.sqrt(variance[i] * variance[j]) / near.sum(axis=1)
    np.testing.assert_allclose(curve["xi"], mean_cov / mean_scale, atol=2e-4)
    assert "xi_curve" in ldscope.figures(tmp_path / "fit").figures


def test_a_fit_can_leave_crowding_out(exact):
    trait, options, *_ = exact

    def crowding(**more):
        record = ldscope.pairs({"t": trait}, **options, **more).record
        return [name for name in record["fitted_scores"] if "crowding" in name]

    assert crowding(crowding=False) == crowding(submodel="baseline") == []
    one = "crowding_0_1kb_common_pos"
    assert crowding(terms=["0_100bp_common_pos"]) == [
        f"ld:{one}",
        "dld:crowding_0_100bp_common_pos",
        f"dld:{one}",
    ]


def test_simulated_effects_follow_signed_weights(tmp_path):
    panel = random_panel(3, 60, 2000, spacing=5)
    ids, weight = [line.split()[1] for line in panel.bim_lines()], np.tile([1, -0.5], 500)
    pl.DataFrame({"SNP1": ids[::2], "SNP2": ids[1::2], "WEIGHT": weight}).write_csv(
        tmp_path / "w.csv"
    )
    (design := tmp_path / "design.toml").write_text(
        'pair = [{ name = "w", weights = "w.csv" }]\n'
        "[effects]\nscv = 0.3\nblock = 1000\ncorrelation = { w = 0.6 }\n"
    )
    bed = write_bed(tmp_path / "panel", panel)
    made = ldscope.simulate(bed, design=design, replicates=20, seed=1, derived="alt", threads=1)
    expected = 0.6 * (weight**2).sum() / np.abs(weight).sum()
    assert made.truth.pair_terms["xi"].mean() == pytest.approx(expected, abs=0.03)


def test_a_table_gives_each_pair_once(tmp_path):
    (path := tmp_path / "w.csv").write_text("snp_a,snp_b,weight\nb,a,-2\na,b,-2\nc,c,1\n")
    assert read_pair_table(path).rows() == [("a", "b", -2)]
    path.write_text("SNP1 SNP2\na b\n")
    assert read_pair_table(path).rows() == [("a", "b", 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SNP1 SNP2 WEIGHT\na b 1\nb a 2\n", "two weights"),
        ("SNP1 SNP2 HIC\na b 3\n", "no WEIGHT"),
        ("A B WEIGHT\na b 3\n", "no SNP1"),
    ],
)
def test_ambiguous_tables_are_refused(tmp_path, text, message):
    (tmp_path / "w.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_pair_table(tmp_path / "w.txt")
