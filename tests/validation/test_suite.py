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
    monkeypatch.setattr(
        studies, "load", lambda n: SimpleNamespace(TITLE=n, METHOD="How.", run=lambda _: cells[n])
    )
    return cells


def test_a_failure_sets_the_status_and_stays_on_the_page(suite, tmp_path):
    assert main([]) == 1
    assert main(["one"]) == 0
    assert page.saved() == suite
    assert "**0.25 ± 0.002 fails**" in (tmp_path / "validation.md").read_text()


def test_a_known_limit_is_shown_with_its_reason(suite, tmp_path):
    suite["other"] = [BIASED.known_limit("It is a ratio.")]
    assert main([]) == 0
    text = (tmp_path / "validation.md").read_text()
    assert "fails** (1)" in text
    assert "1. It is a ratio." in text


def test_a_long_table_is_folded_but_not_its_failures(suite):
    sound = [replace(SOUND, scenario=f"sound {i}") for i in range(20)]
    visible, folded = page.text({"one": [*sound, BIASED]}).split("<details>")
    assert "0.25 ± 0.002 fails" in visible
    assert "sound 0" not in visible
    assert all(f"| {cell.scenario} |" in folded for cell in [*sound, BIASED])


@pytest.mark.parametrize("flags", [["--quick"], ["--explore", "1"]])
def test_only_the_reported_seeds_are_saved(suite, tmp_path, flags):
    assert main(flags) == 1
    assert not list(tmp_path.iterdir())


def test_the_page_is_that_of_the_saved_cells():
    assert page.FOLDER.with_suffix(".md").read_text() == page.text(page.saved())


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
