"""The command, its page and its cache."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from ldscope.simulate.panel import Population
from validation import cohorts, page, studies
from validation.__main__ import main
from validation.marks import Cell

SOUND = Cell("plain", "h2", "Bias", 0.001, 0.002, 100, 0, 0, truth=0.5)
BIASED = replace(SOUND, scenario="strong", value=0.25)


@pytest.fixture
def suite(tmp_path, monkeypatch):
    """Studies that return the cells in this mapping."""
    cells = {"one": [SOUND], "other": [SOUND, BIASED]}
    monkeypatch.setattr(page, "FOLDER", tmp_path / "validation")
    monkeypatch.setattr(studies, "names", lambda: list(cells))
    text = {"VERDICT": "So it is.", "METHOD": "How."}
    monkeypatch.setattr(
        studies, "load", lambda n: SimpleNamespace(TITLE=n, run=lambda _: cells[n], **text)
    )
    return cells


def test_a_failure_sets_the_status_and_stays_on_the_page(suite, tmp_path):
    assert main([]) == 1
    assert main(["one"]) == 0
    assert page.saved() == suite
    assert "**0.25 ± 0.002 fails**" in (tmp_path / "validation/other.md").read_text()
    overview = (tmp_path / "validation.md").read_text()
    assert "| [other](validation/other.md) | So it is. | 1 of 2 |" in overview
    assert "- 1 cell in *strong* (h2). The cause is not known." in overview


def test_a_known_limit_is_shown_with_its_reason(suite, tmp_path):
    suite["other"] = [BIASED.known_limit("It is a [ratio](../model.md#xi).")]
    assert main([]) == 0
    text = (tmp_path / "validation/other.md").read_text()
    assert "fails** (1)" in text
    assert "1. It is a [ratio](../model.md#xi)." in text
    assert "It is a [ratio](model.md#xi)." in (tmp_path / "validation.md").read_text()


def test_the_overview_counts_many_failures_and_the_study_lists_them(suite):
    failures = [replace(BIASED, quantity=f"tau {i}") for i in range(20)]
    overview, study = page.pages({"one": [SOUND, *failures]}).values()
    assert "- 20 cells in *strong*." in overview
    assert "*plain*" not in overview
    assert study.count("0.25 ± 0.002 fails") == 20


@pytest.mark.parametrize("flags", [["--quick"], ["--explore", "1"]])
def test_only_the_reported_seeds_are_saved(suite, tmp_path, flags):
    assert main(flags) == 1
    assert not list(tmp_path.iterdir())


def test_the_pages_are_those_of_the_saved_cells():
    written = [page.FOLDER.with_suffix(".md"), *page.FOLDER.glob("*.md")]
    assert {path: path.read_text() for path in written} == page.pages(page.saved())


def test_panels_are_disjoint_and_stores_follow_their_inputs(tmp_path, monkeypatch):
    monkeypatch.setattr(cohorts, "WORK", tmp_path / "work")
    population = Population(growth=0.02, fst=0.01)
    cohort = cohorts.Cohort("tiny", 40, 200, population, panels=(20,), stretch_bp=100_000)
    gwas, panel = (cohort.bed(n).with_suffix(".fam").read_text().splitlines() for n in (None, 20))
    assert (len(gwas), len(panel), len({*gwas, *panel})) == (40, 20, 60)
    assert replace(cohort, snps=100).bed() != cohort.bed()

    annot = tmp_path / "part.bed"
    annot.write_text("1\t0\t20000\n")
    first = cohort.store(annot=annot)
    assert cohort.store(annot=annot) == first
    annot.write_text("1\t0\t30000\n")
    second = cohort.store(annot=annot)
    monkeypatch.setattr(cohorts, "_scoring_digest", lambda: "edited")
    assert len({first, second, cohort.store(annot=annot), cohort.store(20, annot=annot)}) == 4
