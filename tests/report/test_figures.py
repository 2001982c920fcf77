import subprocess
import sys

import matplotlib
import numpy as np
import polars as pl
import pytest
from panels import all_scores
from pooled_study import study

import ldscope
from ldscope import InputError
from ldscope.store import summary as store_summary
from ldscope.store.reader import ScoreStore


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return study(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def pooled(data):
    return ldscope.meta(data.folder / "pairs")


@pytest.fixture(scope="module")
def gallery(data, pooled):
    return ldscope.figures(pooled, scores=data.scores)


def markers(ax, marker):
    return np.vstack([line.get_xydata() for line in ax.lines if line.get_marker() == marker])


def test_the_points_are_the_tables_values(gallery, pooled):
    terms = {row["term"]: row for row in pooled.pair_terms.iter_rows(named=True)}
    ax = gallery.figures["figure2"].axes[0]
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert (ax.get_title(), labels) == (
        "Positive LD",
        ["0-100 bp", "100 bp-1 kb", "1-10 kb", "same_gene"],
    )
    stems = ["0_100bp", "100bp_1kb", "1_10kb", "same_gene"]
    assert markers(ax, "o")[:, 0].tolist() == [terms[f"{s}_common_pos"]["xi"] for s in stems]

    term = terms["enhancer_1000_lowfreq_neg"]
    ax = gallery.figures["figure3"].axes[3]
    assert (ax.get_title(), markers(ax, "s")[0, 0]) == ("Negative LD, 0-1 kb", term["xi_excess"])
    enrichment = pooled.snp_terms.filter(term="enhancer_lowfreq")["enrichment"].item()
    ax = gallery.figures["figure4"].axes[3]
    assert markers(ax, "s")[0].tolist() == [enrichment, term["xi_excess"]]
    points = markers(gallery.figures["figure5"].axes[0], "o")
    np.testing.assert_array_equal(points, pooled.traits.select("scv", "h2"))


def test_table_1_equals_enumerated_pairs(data, gallery):
    store = ScoreStore.open(data.scores)
    snps = pl.concat(store.snps(shard, ["SNP", "BP", "MAF"]) for shard in store.manifest.shards)
    calls = data.panel.calls[np.isin(data.panel.ids, snps["SNP"].to_list())].astype(int)
    bp, stratum = snps["BP"].to_numpy(), np.digitize(snps["MAF"], [0.005, 0.05])
    gaps = []
    for i in range(len(bp)):
        for j in range(i + 1, np.searchsorted(bp, bp[i] + 100)):
            has_sign = calls.shape[1] * calls[i] @ calls[j] != calls[i].sum() * calls[j].sum()
            gaps += [bp[j] - bp[i]] * bool(has_sign and stratum[i] == stratum[j] > 0)
    row = gallery.tables["table1"].row(0, named=True)
    assert (row["class"], row["n_pairs"]) == ("0-100 bp", len(gaps))
    assert row["mean_distance"] == pytest.approx(np.mean(gaps))
    assert row["pairs_from_0"] == sum(gap < 10 for gap in gaps)


def test_score_correlations_equal_numpy(data, gallery, monkeypatch):
    store = ScoreStore.open(data.scores)
    expected = np.corrcoef(
        all_scores(store)[store.manifest.score_columns].to_numpy().T.astype(float)
    )
    np.testing.assert_allclose(gallery.tables["score_correlations"][:, 1:], expected, atol=1e-10)
    monkeypatch.setattr(store_summary, "_ROWS_AT_ONCE", 700)
    np.testing.assert_allclose(store_summary.score_correlations(store), expected, atol=1e-10)


def test_names_stay_text_and_settings_stay_the_users(gallery, tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        before = dict(matplotlib.rcParams)
        gallery.write(tmp_path, "svg")
        assert dict(matplotlib.rcParams) == before
    assert "$\\broken{$" in (tmp_path / "figure3.svg").read_text()
    assert "$\\nothing$" in (tmp_path / "figure5.svg").read_text()


def test_the_command_draws_what_the_model_has(data, run, tmp_path):
    gwas, out = {"bmi": data.gwas["bmi"]}, tmp_path / "figures"
    ldscope.pairs(
        gwas, scores=data.scores, terms=["0_100bp*"], out=tmp_path / "pairs", ld="in-sample"
    )
    messages = run("figures", tmp_path / "pairs", "--out", out).stderr
    assert "No figure3: the model has no functional pair terms" in messages
    assert "figure2 has no gene-based rows" in messages
    for kind, start in {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}.items():
        assert (out / f"figure2.{kind}").read_bytes().startswith(start)
    (out / "mine.txt").write_text("kept")
    ldscope.figures(tmp_path / "pairs", out=out, format="SVG")
    expected = ["figure2.svg", "figure5.svg", "figures.json", "mine.txt"]
    assert sorted(path.name for path in out.iterdir()) == expected


def test_a_lone_trait_without_h2_is_drawn(data, tmp_path, caplog):
    fit = ldscope.pairs({"null": data.gwas["null"]}, scores=data.scores, blocks=20, ld="in-sample")
    assert fit.summary["h2"].item() < 0
    gallery = ldscope.figures(fit, out=tmp_path, format="svg")
    point = markers(gallery.figures["figure5"].axes[0], "o")
    np.testing.assert_array_equal(point, fit.summary.select("scv", "h2"))
    assert "null is drawn, but its h2 is -" in caplog.text


def test_bad_requests(gallery, pooled, tmp_path):
    (tmp_path / "figure2.png").write_text("mine")
    with pytest.raises(InputError, match=r"figure2\.png, which no figures\.json"):
        gallery.write(tmp_path)
    assert (tmp_path / "figure2.png").read_text() == "mine"
    with pytest.raises(InputError, match="png,svg,pdf"):
        ldscope.figures(pooled, format="jpg")
    with pytest.raises(InputError, match="nothing to draw"):
        ldscope.figures(iter([]))
    with pytest.raises(TypeError, match="Did you mean 'format'"):
        ldscope.figures(pooled, formats="png")
    with pytest.raises(InputError, match="pooled already"):
        ldscope.figures([pooled, pooled])


def test_matplotlib_loads_only_to_draw():
    code = (
        "import sys, ldscope.cli.commands, ldscope.api.meta; sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_lone_unsplit_term_and_wild_estimates(data, tmp_path):
    model = tmp_path / "model.toml"
    model.write_text('[[pair]]\nname = "near"\ndistance = [0, 50]\n')
    options = {"model": model, "derived": "alt", "window": "1kb"}
    ldscope.score(data.folder / "panel.bed", out=tmp_path / "scores", **options)
    fit = ldscope.pairs({"bmi": data.gwas["bmi"]}, scores=tmp_path / "scores", ld="in-sample")
    fit.tables["pair_terms"] = fit.pair_terms.with_columns(cov=-40 * pl.col("xi_denominator"))
    assert ldscope.meta(fit, out=tmp_path / "meta").differences.is_empty()
    ax = ldscope.figures(tmp_path / "meta").figures["figure2"].axes[0]
    assert (ax.get_title(), markers(ax, "<").tolist()) == ("Either LD sign", [[-1.5, 0]])
    fit.tables["pair_terms"] = fit.pair_terms.with_columns(xi=None, xi_denominator=None)
    assert "No figure2: xi is blank for all its terms." in ldscope.figures(fit).notes


def test_a_pair_of_both_signs_counts_once(data):
    store = ScoreStore.open(data.scores)
    store.sums.pair_overlap[:2, :2] = [[20, 4], [4, 10]]  # ordered: 10 and 5 pairs, 2 in both
    assert store_summary.pair_sizes(store, {"class": [0, 1]})["n_pairs"].item() == 13
