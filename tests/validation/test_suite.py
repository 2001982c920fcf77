"""The command, its page and its cache."""

import math
import tomllib
from dataclasses import replace
from types import SimpleNamespace

import pytest

from ldscope.simulate.panel import Population
from validation import cohorts, marks, page, studies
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


@pytest.fixture
def waived(tmp_path, monkeypatch):
    """The biased cell of the study `other` may lie from 0.2 to 0.3."""
    monkeypatch.setattr(marks, "KNOWN_LIMITS", tmp_path / "limits.toml")
    marks.KNOWN_LIMITS.write_text(
        '[[other]]\nreason = "It is a [ratio](../model.md#xi)."\n'
        'cells = [["strong", "h2", "Bias", 0.2, 0.3]]'
    )


def test_a_known_limit_is_shown_with_its_reason_and_bound(suite, waived, tmp_path):
    assert main([]) == 0
    text = (tmp_path / "validation/other.md").read_text()
    assert "fails** (1; bound 0.2 to 0.3)" in text
    assert "1. It is a [ratio](../model.md#xi)." in text
    assert "It is a [ratio](model.md#xi)." in (tmp_path / "validation.md").read_text()


@pytest.mark.parametrize("value", [0.31, 0.19, -0.25, math.nan])
def test_a_cell_beyond_its_bound_fails_the_run(suite, waived, tmp_path, value):
    suite["other"] = [replace(BIASED, value=value)]
    assert main([]) == main(["--quick"]) == 1
    assert "beyond its bound of 0.2 to 0.3" in (tmp_path / "validation/other.md").read_text()
    assert "The cause is not known." in (tmp_path / "validation.md").read_text()


def test_a_cell_that_meets_its_target_needs_no_bound(suite, waived):
    suite["other"] = [replace(BIASED, value=0.001)]
    assert main([]) == 0


def test_each_known_limit_bounds_a_recorded_cell_and_each_recorded_failure_has_one():
    saved = page.saved()
    for study, groups in tomllib.loads(marks.KNOWN_LIMITS.read_text("utf-8")).items():
        listed = [tuple(row[:3]) for group in groups for row in group["cells"]]
        assert sorted(listed) == sorted(c.key for c in saved[study] if c.marked and c.reason)
    cells = [cell for of_study in saved.values() for cell in of_study]
    family = marks.family_size(cells)
    assert [cell for cell in cells if not cell.passes(family) and not cell.reason] == []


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
