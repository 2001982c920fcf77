import numpy as np
import pytest
from interaction_study import study

import ldscope


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return study(tmp_path_factory.getbasetemp())


def points(ax, marker):
    (line,) = (line for line in ax.lines if line.get_marker() == marker)
    return line.get_xydata()


def test_cohorts_are_matched_by_trait_name(data, tmp_path):
    names, rows = ("height", "$\\broken{$"), []
    for seed, cohort in enumerate(("_uk", "japan")):
        traits = data.traits(seed, names=names[:: 1 - 2 * seed])
        fit = ldscope.interactions(traits, scores=data.scores, blocks=20, out=tmp_path / cohort)
        rows.append(fit.interactions.filter(window="average"))
    uk, japan = rows[0], rows[1].reverse()
    gallery = ldscope.figures([tmp_path / "_uk", tmp_path / "japan"], out=tmp_path, format="svg")
    methods, totals, tagged = gallery.figures["ildsc_figure4"].axes
    np.testing.assert_allclose(points(methods, "o"), uk.select("h2_ldsc", "h2_total"), 1e-6)
    for ax, marker, name in (
        (totals, "s", "h2_ldsc"),
        (totals, "o", "h2_total"),
        (tagged, "o", "tagged"),
    ):
        np.testing.assert_allclose(points(ax, marker).T, [uk[name], japan[name]], 1e-6)
    bars = np.array(tagged.containers[0][2][1].get_segments())
    np.testing.assert_allclose(np.ptp(bars[:, :, 1], axis=1), 3.92 * japan["tagged_se"], 1e-4)
    assert (tagged.get_xlabel(), tagged.get_ylabel()) == ("_uk", "japan")
    assert "_uk: adjusted" in (tmp_path / "ildsc_figure4.svg").read_text()


def test_a_joint_fit_gives_both_papers_figures(data):
    fit = ldscope.fit(data.traits(0), scores=data.scores, blocks=20, ld="in-sample")
    assert {"figure2", "ildsc_figure4"} <= ldscope.figures(fit).figures.keys()
    assert list(ldscope.figures([fit, fit]).figures) == ["ildsc_figure4"]
