"""What the report says, and where it is written."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from dense_model import DenseModel
from hypothesis import given
from hypothesis import strategies as st
from report_results import HOSTILE, KINDS, results

import ldscope
from ldscope.report import page, remarks
from ldscope.report.methods_text import methods_paragraph, references
from ldscope.report.parts import of_traits
from ldscope.report.reading import findings
from ldscope.report.tables import result_table
from ldscope.report.text import short
from ldscope.results.cells import number


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return results(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    model = DenseModel.random()
    store = model.write(tmp_path_factory.mktemp("plain") / "store")
    return ldscope.h2({"t": model.trait()}, scores=store, terms="base")


def read(result, topic, table="summary", **cells):
    """The reading of a result whose table has these values."""
    changed = result.tables[table].with_columns(
        pl.Series(name, value, pl.Float64) if isinstance(value, list) else pl.lit(value).alias(name)
        for name, value in cells.items()
    )
    return dict(findings(replace(result, tables=result.tables | {table: changed})))[topic]


def test_a_shrinkage_whose_interval_and_test_disagree_says_so(made):
    cells = {"h2": 0.4, "scv": 0.5, "shrinkage": 0.8, "shrinkage_p": 0.07}
    assert "leaves out 1" in read(made["one"], "Shrinkage", shrinkage_se=0.09, **cells)
    assert "leaves out 1" not in read(made["one"], "Shrinkage", shrinkage_se=0.2, **cells)


@pytest.mark.parametrize(("spacing", "is_short"), [(300, True), (100_000, False)])
def test_a_short_genome_puts_the_intervals_in_doubt(spacing, is_short):
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.3, (200, 400)).repeat(rng.integers(1, 4, 400), axis=1)
    bp = spacing * np.arange(1, calls.shape[1] + 1)
    snps = pl.DataFrame({"BP": bp}).with_columns(CHR=1, REF=pl.lit("G"), ALT=pl.lit("A"))
    cohort = ldscope.Genotypes(calls, snps, counted="ALT")
    scores = ldscope.score(cohort, model="base", window=f"{5 * spacing // 100}kb")
    gwas = ldscope.simulate(cohort, design="two-traits").sumstats
    for result in (ldscope.h2(gwas, scores=scores), ldscope.rg(gwas, scores=scores)):
        assert ("short_genome" in remarks.diagnosed(result)) == is_short
        assert ("too narrow" in result.reading[0]) == is_short


@pytest.mark.parametrize(
    ("h2", "said"),
    [
        (0.3, "is 0.300 (95% CI 0.261 to 0.339), summed over the reference SNPs with MAF above 5%"),
        (0.06, "under 4 standard errors"),
        (0.02, "do not show that the trait is heritable"),
        (-0.02, "noise around a small one"),
        (-0.2, "points to a wrong N"),
        (1.4, "No true heritability is above 1"),
    ],
)
def test_heritability_is_read_with_its_doubts(plain, h2, said):
    assert said in read(plain, "Heritability", h2=h2, h2_se=0.02)


@pytest.mark.parametrize(
    ("value", "said"),
    [(1.2, "does not prove confounding"), (1.02, "up to 12%"), (0.9, "genomic control")],
)
def test_the_intercept_is_not_taken_for_confounding(plain, value, said):
    cells = {"mean_chi2": 1.5, "ratio": (value - 1) / 0.5, "ratio_se": 0.04}
    assert said in read(plain, "Intercept", intercept=value, intercept_se=0.02, **cells)


@pytest.mark.parametrize(
    ("value", "se", "mean", "said"),
    [
        (1.02, 0.005, 1.5, "only slightly above 1"),
        (1.3, 0.02, 4, "small beside the inflation"),
        (1.3, 0.02, 1.5, "much of the inflation is not polygenic"),
        (9.6, 0.5, 60, "Rely on neither"),
        (9.6, 6, 12, "cannot tell confounding from heritability"),
    ],
)
def test_an_intercept_is_read_by_its_size(plain, value, se, mean, said):
    cells = {"mean_chi2": mean, "ratio": (value - 1) / (mean - 1), "ratio_se": se / (mean - 1)}
    assert said in read(plain, "Intercept", intercept=value, intercept_se=se, **cells)


def test_a_nominal_p_is_no_finding_and_a_wild_xi_has_no_size(made):
    def pairs(p, xi):
        cells = {"xi_p": [0.5, p, 0.5], "xi": xi, "xi_se": 0.1, "cov": -1.0}
        cells |= {"xi_low": xi - 0.3, "xi_high": xi + 0.2}
        return read(made["one"], "SNP pairs", "pair_terms", **cells)

    assert "none passes" in pairs(0.02, -0.3) and "strongest" not in pairs(0.02, -0.3)
    assert "near_neg (P = 0.01): xi is -0.30 (95% CI -0.60 to -0.10)" in pairs(0.01, -0.3)
    assert "cov is negative, but xi is too noisy" in pairs(0.01, -3.0)


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ({"theta": 1.0, "theta_p": 0.001}, "no estimate of epistatic heritability"),
        ({"theta": -1.0, "theta_p": 0.999, "misfit_p": 0.001}, "misfit of the additive model"),
        ({"theta": 1.0, "theta_p": 0.04}, "not ruled out"),  # with two traits
        ({"theta": 1.0, "theta_p": 0.001, "test": "unadjusted"}, "no evidence of interactions"),
    ],
)
def test_theta_is_not_overclaimed(made, cells, said):
    assert said in read(made["interactions"], "Interactions", "interactions", **cells)


def test_withheld_values_come_with_their_reason_and_remedy(made):
    result = of_traits(made["fit"], HOSTILE[:1])
    assert "Score the GWAS's own sample" in dict(findings(result))["Withheld"]
    term, xi = (c for c in result_table(result, "pair_terms").columns if c.name in ("term", "xi"))
    hidden = {t for t, cell in zip(term.cells, xi.cells, strict=True) if cell == "withheld"}
    assert hidden == {t for t in term.cells if "lowfreq" in t} != set()


def test_methods_say_what_was_done_and_cite_only_that(made, plain):
    one, pairs = methods_paragraph(plain), methods_paragraph(made["one"])
    assert all(s in one for s in ("two steps", "below 30", "20 blocks", "1 Mb", "as external"))
    assert all(s in pairs for s in ("3 SNP-pair terms", "chi2 estimator", "as in-sample"))
    assert "The estimator is chi2, not products" in pairs
    assert "large effect were kept" in pairs and "max(80" not in pairs
    assert "copies of itself" in pairs and "copies of itself" not in one
    assert [r.cited for r in references([one])] == ["Bulik-Sullivan et al. 2015a"]
    assert [r.cited for r in references([pairs])] == ["Zhang et al. 2023"]


def test_remarks_are_grouped_and_losses_add_up(made):
    said = remarks.diagnosed(made["pairs"])["few_snps"]
    assert sorted(t for traits in said.values() for t in traits) == sorted(HOSTILE)
    assert HOSTILE in remarks.others(made["pairs"], "info").values()
    trait = {"n_snps": 70, "snps_lost": {"a": 20, "b": 0, "c": 10}}
    assert remarks.steps(trait) == [("", 0, 100), ("a", 20, 80), ("c", 10, 70)]


def test_a_table_that_is_too_long_keeps_the_smallest_p(made):
    table = result_table(made["rg"], "rg", most_cells=35)
    (p,) = (column.cells for column in table.columns if column.name == "rg_p")
    assert table.n_left_out == 15 - len(p) > 0
    assert list(map(float, p)) == pytest.approx(
        made["rg"].rg["rg_p"].drop_nulls().sort()[: len(p)], 0.05
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_notebooks_summary_is_text(made, kind):
    html = made[kind]._repr_html_()
    assert "<table" in html and not any(tag in html for tag in ("<script", "<img", "<b>", "\0"))


@given(st.floats(-1e15, 1e15), st.floats(1e-300, 1e15))
def test_a_number_is_rounded_by_little_beside_its_error_or_itself(value, se):
    shown = float(number(value, se).replace(",", ""))
    assert abs(shown - value) <= max(0.051 * se, 6e-4 * abs(value))


@given(st.text(st.characters(), max_size=200))
def test_a_short_name_is_one_short_line(name):
    assert len(short(name)) <= 41 and len(short(name).encode().splitlines()) <= 1


def test_the_reading_loads_no_figures_or_templates():
    code = "import sys, ldscope.report.reading; print({'matplotlib', 'jinja2'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_figure_that_fails_loses_no_result(plain, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(page, "draw_chart", lambda result, name: 1 / 0)
    html = (plain.save(tmp_path / "out") / "report.html").read_text()
    assert "could not be drawn" in html and "ZeroDivisionError" in caplog.text
    monkeypatch.setattr(page, "findings", lambda result: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        plain.save(tmp_path / "other")
    assert len(ldscope.load_result(tmp_path / "other").summary) == 1


@pytest.mark.parametrize("blank", ["^.*_(se|p)$", "^(h2|xi|ratio|theta|rg|tau)(_se|_p)?$"])
def test_blank_cells_stop_nothing(made, caplog, blank):
    for kind in ("one", "meta", "rg", "interactions"):
        cells = pl.when(False).then(pl.col(blank)).name.keep()
        tables = {name: table.with_columns(cells) for name, table in made[kind].tables.items()}
        html = ldscope.report(replace(made[kind], tables=tables)).html
        assert "could not be drawn" not in html, caplog.text


def test_a_later_report_belongs_to_its_result(plain, tmp_path, run):
    out = plain.save(tmp_path / "out", report=False)
    assert str(out / "report.html") in run("report", out).stdout
    assert "report.html" in json.loads((out / "result.json").read_text())["files"]
    assert "χ² against LD score" in (out / "report.html").read_text()
    plain.save(out, report=False)
    assert not (out / "report.html").exists()


def test_only_a_report_is_overwritten(plain, made, tmp_path):
    out, mine = plain.save(tmp_path / "out"), tmp_path / "report.html"
    mine.write_text("mine")
    before = {path: path.read_bytes() for path in (mine, *out.iterdir())}
    for shown, place, options, cause in (
        (out, tmp_path, {}, "not a report"),
        (out, mine, {}, "not a report"),
        (out, out / "summary.tsv", {}, "End it in .html"),
        ([out, made["rg"]], out, {}, "whole result"),
        (made["rg"], out / "report.html", {}, "whole result"),
        (out, out, {"traits": "t"}, "whole result"),
        (out, tmp_path / "a.html", {"traits": "u"}, "Choose from: t"),
        (tmp_path, tmp_path / "a.html", {}, "no result.json"),
    ):
        with pytest.raises(ldscope.InputError, match=cause):
            ldscope.report(shown, out=place, **options)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    for _ in range(2):
        assert ldscope.report(out, out=tmp_path / "new").path == tmp_path / "new" / "report.html"
    assert ldscope.report(plain, out=out).html == ldscope.report(plain).html


def test_chosen_traits_keep_their_pairs(made):
    narrowed = of_traits(made["rg"], HOSTILE[2:3])
    assert len(narrowed.rg) == len(narrowed.record["pairs"]) == len(HOSTILE) - 1
    html = ldscope.report([made["h2"], made["interactions"]], traits=HOSTILE[2]).html
    assert (
        "7*7" in html and "WWW" not in html.partition("<pre>")[0] and "Cis-interactions" not in html
    )
