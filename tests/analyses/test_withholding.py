"""What a small external panel biases is left blank, and nothing else changes."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import ldscope
from ldscope.engine import withholding
from ldscope.engine.scores import ScoreSet
from ldscope.formats.genotypes.bed import SnpBatch, write_bed
from ldscope.scoring import halves

LOW = pl.col("term").str.contains("lowfreq")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("withholding")
    run = ldscope.simulate(people=400, snps=1500, replicates=2, out=folder / "run", threads=1)

    def score(name, **options):
        """Without the half-panel sample, as in format 1, so that the noise is not corrected."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(halves, "MOST_HALVED_PEOPLE", 0)
            return ldscope.score(run.panel, folder / name, derived="alt", threads=1, **options)

    stores = {
        "wide": score("wide"),
        "narrow": score("narrow", window="20kb"),
        "ldspec": score("ldspec", convention="ldspec"),
    }

    def fit(store, traits=run.sumstats, **options):
        path = stores[store].path
        return ldscope.pairs(traits, scores=path, estimator="chi2", threads=1, **options)

    fit.stores, fit.sumstats = stores, run.sumstats
    return fit


def estimates(table):
    return table.select(pl.col(pl.Float64)).drop("mean_chi2", "lambda_gc", strict=False)


def cases(result, code):
    return {said.values["case"] for _, said in result.notices if said.code == code}


def blank(table):
    return len(table) > 0 and np.isnan(estimates(table).to_numpy()).all()


@pytest.mark.parametrize(("store", "totals"), [("narrow", False), ("wide", True)])
def test_only_the_biased_numbers_go(study, tmp_path, store, totals):
    whole, fit = study(store), study(store, ld="external", out=tmp_path)
    assert not blank(whole.pair_terms.filter(LOW))
    for result in (fit, ldscope.load_result(tmp_path)):
        assert blank(result.pair_terms.filter(LOW))
        assert result.pair_terms["withheld"].equals(result.pair_terms.select(LOW).to_series())
        assert result.delete_values.filter(LOW, table="pair_terms").is_empty()
        assert blank(result.summary) == blank(result.snp_terms) == totals
        assert cases(result, "withheld") == {"both" if totals else "terms"}
    assert_frame_equal(fit.pair_terms.filter(~LOW), whole.pair_terms.filter(~LOW))
    if not totals:
        assert_frame_equal(fit.summary.drop("ld"), whole.summary.drop("ld"))


def test_nothing_is_withheld_otherwise(study, monkeypatch):
    fits = [study("wide"), study("wide", n=9000, ld="in-sample"), study("ldspec", ld="external")]
    fits.append(study("wide", ld="external", submodel="baseline"))
    fits.append(study("wide", ld="external", original=True))
    monkeypatch.setattr(withholding, "FEWEST_PEOPLE", 400)
    for fit in [*fits, study("wide", ld="external")]:
        assert not any(table["withheld"].any() for table in fit.tables.values())
        assert fit.summary["scv"].null_count() == 0


def test_each_trait_is_judged_by_its_own_n(study):
    trait = pl.read_csv(study.sumstats["rep0001"], separator="\t")
    fit = study("wide", {"own": trait, "larger": trait.with_columns(N=9000)})
    assert fit.summary["withheld"].to_list() == [False, True]
    assert fit.summary["h2"].is_null().to_list() == [False, True]


def test_window_snps_equal_a_count(study):
    scores = ScoreSet(study.stores["narrow"])
    bp = scores.snps["BP"].to_numpy().astype(int)
    expected = (np.abs(bp[:, None] - bp) <= 20_000).sum(axis=1).mean()
    assert scores.window_snps == pytest.approx(expected)


@pytest.mark.parametrize("largest", [3, 12])
def test_the_noise_share_is_that_of_scores_with_known_truth(tmp_path, largest):
    """In unlinked blocks of identical SNPs, a true score is the size of its block."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, largest + 1, 500)
    calls = np.repeat(rng.binomial(2, 0.4, (500, 300)).astype(np.uint8), sizes, axis=0)
    bp, bed = np.arange(1, len(calls) + 1), tmp_path / "blocks.bed"
    write_bed(bed, [SnpBatch("1", bp, bp / 1e6, calls)], 300)
    scores = ScoreSet(ldscope.score(bed, tmp_path / "store", model="base", threads=1))
    truth = np.repeat(sizes, sizes)
    noise = np.var((ld := scores.total("ld:base")) - truth)
    trait = SimpleNamespace(count=len(bp), n=np.full(len(bp), len(bp)), used=bp > 0, chi2=None)
    floored = np.maximum(ld, 0.1)
    spread = np.cov(ld, aweights=1 / (floored * (floored + 1) ** 2))
    assert withholding.noise_share(scores, trait) == pytest.approx(noise / spread, rel=0.25)


def test_the_format_changes_no_estimate_and_no_blank(study):
    plain, both = (study("wide", ld="external", format=name) for name in ("table", "ldspec"))
    assert plain.summary["withheld"].all()
    for name, table in plain.tables.items():
        assert_frame_equal(both.tables[name], table)
    assert both.ldspec_tables["rep0001.tau"]["h2"].count() == 0


def test_meta_pools_the_rest_and_repeats_the_reason(study):
    fit = study("wide", ld="external")
    unweighted = study("wide")  # traits count as equal where h2 has no error, as if withheld
    unweighted.tables["summary"] = unweighted.summary.with_columns(h2_se=pl.lit(None, pl.Float64))
    pooled, whole = ldscope.meta(fit), ldscope.meta(unweighted)
    assert blank(pooled.summary)
    assert blank(pooled.pair_terms.filter("withheld"))
    assert_frame_equal(
        estimates(pooled.pair_terms.filter(~LOW)), estimates(whole.pair_terms.filter(~LOW))
    )
    assert cases(pooled, "withheld") == {"both"}


def test_the_terminal_and_the_figure_say_withheld(study, run, tmp_path):
    scores, trait, out = ScoreSet(study.stores["wide"]), tmp_path / "strong.tsv", tmp_path / "fit"
    chi2 = scores.total("ld:base") / 20 + np.random.default_rng(0).normal(1, 0.001, 1500)
    scores.snps.select("SNP", "A1", "A2", Z=np.sqrt(chi2)).write_csv(trait, separator="\t")
    process = run("pairs", trait, "--scores", scores.name, "--n", 9000, "--out", out)
    rows = [line for line in process.stdout.splitlines() if "0_100bp" in line]
    assert ["withheld" in row for row in rows] == ["lowfreq" in row for row in rows]
    assert "--ld in-sample" in process.stderr
    figure = ldscope.figures(out).figures["figure2"]
    assert sum(text.get_text() == "withheld" for ax in figure.axes for text in ax.texts) == 6
