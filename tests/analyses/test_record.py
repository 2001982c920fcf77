"""What result.json says of options and inputs, and what a fit of many traits holds."""

import math
import weakref
from pathlib import Path

import polars as pl
import pytest

import ldscope
from ldscope.analyses.interactions.alpha import AlphaEstimate, AlphaProfile
from ldscope.engine.scores import ScoreSet

RELEASES = Path(__file__).parents[1] / "releases"
TRAITS = [RELEASES / "result-1" / f"{name}.sumstats.gz" for name in ("one", "other")]
OPTIONS = {"scores": RELEASES / "store-1" / "scores", "report": False, "threads": 1}


def test_an_infinite_limit_is_saved(tmp_path):
    h2, rg = ldscope.h2(TRAITS, **OPTIONS), ldscope.rg(TRAITS, **OPTIONS)
    term = h2.snp_terms["term"][1]
    ldscope.celltypes(TRAITS, terms=term, chisq_max=math.inf, **OPTIONS).save(tmp_path / "a")
    ldscope.meta(h2, rg=rg, max_rg2=math.inf).save(tmp_path / "b")
    record = ldscope.load_result(tmp_path / "a").record
    assert record["options"]["chisq_max"] == record["traits"]["one"]["chisq_max"] == "inf"
    assert ldscope.load_result(tmp_path / "b").record["options"]["max_rg2"] == "inf"
    assert rg.record["traits"]["one"]["n_scored"] == h2.record["traits"]["one"]["n_scored"]


@pytest.mark.parametrize("bad", [{"blocks": 20.5}, {"intercept": -1}])
@pytest.mark.parametrize("fit", [ldscope.h2, ldscope.celltypes])
def test_impossible_options_are_refused(fit, bad):
    with pytest.raises(ldscope.InputError, match=f"--{next(iter(bad))} must"):
        fit(TRAITS, **bad, **OPTIONS)


def test_a_frames_digest_follows_its_values():
    table = pl.read_csv(TRAITS[0], separator="\t")
    frames = {
        "plain": table,
        "same": pl.concat([table[:7], table[7:]]).cast({"A1": pl.Categorical}),
        "number": table.with_columns(table["Z"].clone().scatter(3, None)),
        "text": table.with_columns(table["SNP"].clone().scatter(3, "other")),
    }
    traits = ldscope.h2(frames, **OPTIONS).record["traits"]
    plain, same, *others = (traits[name]["inputs"]["data frame"] for name in frames)
    assert plain == same
    assert len({plain, *others}) == 3


def test_scores_at_one_traits_alpha_go_before_the_next(monkeypatch):
    alphas, views, alive = iter([-0.9, -0.7, -0.5, -0.3]), [], []
    at_alpha = ScoreSet.at_alpha

    def watched(*arguments, **options):
        alive.append(sum(view() is not None for view in views))
        views.append(weakref.ref(view := at_alpha(*arguments, **options)))
        return view

    monkeypatch.setattr(ScoreSet, "at_alpha", watched)
    monkeypatch.setattr(AlphaProfile, "estimate", lambda *_: AlphaEstimate(next(alphas), -1, 0))
    result = ldscope.interactions(dict.fromkeys("abcd", TRAITS[0]), alpha="estimate", **OPTIONS)
    assert alive == [0, 0, 0, 0]
    monkeypatch.undo()
    alone = ldscope.interactions({"d": TRAITS[0]}, alpha=-0.3, **OPTIONS)
    assert result.interactions.filter(trait="d").equals(alone.interactions)
