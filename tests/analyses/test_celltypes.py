"""Cell types against a naive twin of ldsc's --h2-cts, on score files written here."""

import gzip
import shutil
import tracemalloc

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from naive_rg import equal_blocks
from scipy import stats

import ldscope
from ldscope.analyses.celltypes import analysis
from ldscope.formats.score_files import read_ldcts
from ldscope.regression.border import Border
from ldscope.regression.jackknife import equal_edges
from ldscope.regression.sums import Rows

SNPS, BLOCKS = 4000, 20
IDS = pl.Series([f"rs{i}" for i in range(SNPS)])
CHROMOSOMES = np.repeat([1, 2], SNPS // 2)
CELLS = ["liver", "brain", "blood", "wide", "spiky"]


class Study:
    """`wide` and `spiky` move ldsc's weights far; the others are like real cell types."""

    def __init__(self, home):
        self.home, rng = home, np.random.default_rng(1)
        base = 1 + rng.gamma(2, 10, SNPS)
        shares = {"coding": 1, "open": 3, "genes": 12, "liver": 1, "brain": 2, "blood": 1}
        ld = {name: base * rng.beta(a, 12, SNPS) for name, a in shares.items()}
        ld |= {"base": base, "wide": base * 4 * rng.random(SNPS) ** 3}
        ld |= {"spiky": rng.pareto(1.2, SNPS), "empty": np.zeros(SNPS), "twin": ld["open"]}
        ld["local"] = np.where(np.arange(SNPS) < 50, base, 0)
        self.ld = {name: values.round(3) for name, values in ld.items()}
        self.w, self.n = (base / 4).round(3), rng.integers(8_000, 10_000, SNPS).astype(float)
        self.z = rng.normal(size=SNPS) * np.sqrt(1 + self.n * (2e-6 * base + 8e-5 * ld["liver"]))
        self.z[::97] = 12
        self.z[rng.random(SNPS) < 0.1] = np.nan
        self.trait = pl.DataFrame({"SNP": IDS, "Z": self.z, "N": self.n})
        self.baseline = self.write("baseline", "base", "coding", "open")
        self.ld["weights"] = self.w
        self.prefix = {name: self.write(name, name) for name in self.ld}

    def write(self, stem, *names, rows=True, m=1000):
        headers = ["L2"] if len(names) == 1 else [f"{name}L2" for name in names]
        table = pl.DataFrame({"CHR": CHROMOSOMES, "SNP": IDS, "BP": np.arange(SNPS) + 1})
        table = table.hstack(
            [pl.Series(h, self.ld[n]) for h, n in zip(headers, names, strict=True)]
        )
        for c in (1, 2):
            text = table.filter((c == CHROMOSOMES) & rows).write_csv(separator="\t")
            (self.home / f"{stem}.{c}.l2.ldscore.gz").write_bytes(gzip.compress(text.encode(), 1))
            for suffix in ("M", "M_5_50"):
                (self.home / f"{stem}.{c}.l2.{suffix}").write_text(f"{m} " * len(names))
        return f"{self.home}/{stem}."

    def listed(self, lines):
        path = self.home / "cells.ldcts"
        path.write_text("".join(f"{name}\t{','.join(p)}\n" for name, p in lines.items()))
        return path

    def fit(self, *tested, trait=None, baseline=None, **options):
        return ldscope.celltypes(
            self.trait if trait is None else trait,
            scores=[baseline or self.baseline, *tested],
            weights=self.prefix["weights"],
            blocks=BLOCKS,
            **{"chisq_max": 80} | options,  # ldsc's filter, which drops the trait's spikes
        )

    def twin(self, *names, rows=True, intercept=None, limit=80, m=None):
        """Tau and its error for `names`, which go in front of the baseline."""
        kept = (self.z**2 < limit) & rows
        x = np.column_stack([self.ld[n] for n in (*names, "base", "coding", "open")])[kept]
        y, n, total, m = self.z[kept] ** 2, self.n[kept], x.sum(axis=1), m or 2000 * x.shape[1]
        a = 1 if intercept is None else intercept
        h2 = np.clip(m * (y.mean() - a) / np.mean(n * total), 0, 1)
        root = 1 / (a + h2 * n * total.clip(1) / m) / np.sqrt(self.w[kept].clip(1))
        x = x * n[:, None]
        x, y = (np.column_stack([x, np.ones(len(y))]), y) if intercept is None else (x, y - a)
        full, *deleted = naive_replicates(x, y, root, equal_blocks(SNPS, BLOCKS)[kept])[
            :, : len(names)
        ]
        pseudo = BLOCKS * full - (BLOCKS - 1) * np.array(deleted)
        return full, pseudo.std(axis=0, ddof=1) / np.sqrt(BLOCKS)


def naive_replicates(x, y, root, block):
    x, y, blocks = x * root[:, None], y * root, block.max() + 1
    return np.array([np.linalg.lstsq(x[block != b], y[block != b])[0] for b in range(-1, blocks)])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(tmp_path_factory.mktemp("cells"))


def check(result, term, expected, within=0.003):
    tau, se = result.celltypes.filter(term=term).select("tau", "tau_se").row(0)
    assert (tau, se) == pytest.approx((expected[0][0], expected[1][0]), abs=within * expected[1][0])


@pytest.mark.parametrize(("tau", "weak"), [(0, True), (2e-5, False)])
def test_a_trait_of_noise_is_called_weak(study, tau, weak):
    z = np.random.default_rng(2).normal(size=SNPS) * np.sqrt(1 + tau * study.n * study.ld["base"])
    tested = study.write("sized", "liver", m=1000 // 13)  # M in proportion to the scores
    result = study.fit(tested, trait=study.trait.with_columns(Z=z), baseline=study.prefix["base"])
    codes = {said.code for trait, said in result.notices if trait and said.level == "warning"}
    assert ("weak_signal" in codes) == weak


@pytest.mark.parametrize(("exact", "within"), [(True, 1e-8), (False, 0.003)])
@pytest.mark.parametrize("intercept", [None, 1.05])
def test_a_list_gives_ldscs_fit(study, exact, within, intercept):
    listed = study.listed({c: [study.prefix[c], study.prefix["genes"]] for c in CELLS})
    result = study.fit(ldcts=listed, exact=exact, intercept=intercept)
    for cell in CELLS:
        taus, errors = study.twin(cell, "genes", intercept=intercept)
        check(result, cell, (taus, errors), within)
        control = result.controls.filter(term=cell).select("control", "tau", "tau_se").row(0)
        assert control[:2] == ("genes", pytest.approx(taus[1], abs=10 * within * errors[1]))
        assert control[2] == pytest.approx(errors[1], rel=10 * within)
    table = result.celltypes
    assert table["term"][0] == "liver"
    assert table["tau_p"].is_sorted()
    assert (table["tau_p"] < 0.01).to_list() == [True, False, False, False, False]
    assert table["fdr"].to_numpy() == pytest.approx(stats.false_discovery_control(table["tau_p"]))


def test_the_cap_on_h2_counts_the_candidates_size(study):
    large = study.write("large", "liver", m=500_000)
    result = study.fit(large, exact=True, chisq_max=30)
    check(result, "large", study.twin("liver", limit=30, m=1_006_000), 1e-8)


def test_every_way_to_name_the_terms(study, tmp_path, monkeypatch):
    monkeypatch.setattr(analysis, "_MOST_CANDIDATES", 2)
    cells = study.write("set", "base", "genes", *CELLS)
    ldscope.import_scores(cells, out=tmp_path / "store")
    everything = study.write("everything", "base", "coding", "open", "genes", *CELLS)
    results = [
        study.fit(cells, control="genes"),
        study.fit(tmp_path / "store", control="gen*"),
        study.fit(*(study.prefix[name] for name in [*CELLS, "genes"]), control="genes"),
        study.fit(study.listed({c: [study.prefix[c]] for c in CELLS}), cells, control="genes"),
        study.fit(baseline=everything, terms="liver,b[rl]*,wide,spiky", control="genes"),
    ]
    for cell in CELLS:
        expected = study.twin(cell, "genes")
        for result in results:
            check(result, cell, expected)
    assert [len(result.celltypes) for result in results] == [5, 5, 5, 10, 5]
    assert [len(result.controls) for result in results] == [5, 5, 5, 10, 5]
    assert study.fit(cells, terms="b*").celltypes["term"].sort().to_list() == ["blood", "brain"]


def test_lines_with_different_controls(study):
    both, p = study.write("both", "brain", "blood"), study.prefix
    lines = {"a": [p["liver"], p["genes"]], "b": [both, p["genes"]], "c": [p["liver"]]}
    result = study.fit(study.listed(lines), exact=True)
    check(result, "a", study.twin("liver", "genes"), 1e-8)
    check(result, "b", study.twin("brain", "blood", "genes"), 1e-8)
    check(result, "c", study.twin("liver"), 1e-8)
    assert result.controls.filter(term="b")["control"].to_list() == ["blood", "genes"]


@pytest.mark.parametrize("exact", [False, True])
def test_bad_candidates_do_not_lose_the_others(study, exact):
    rows = np.arange(SNPS) % 5 > 0
    lines = {name: [study.prefix[name]] for name in ("liver", "empty", "twin", "local")}
    lines |= {name: [study.write(name, "brain")] for name in ("cut", "half")}
    lines |= {"gone": ["nowhere."], "sparse": [study.write("sparse", "brain", rows=rows)]}
    lines |= {
        "twice": [study.prefix["brain"], study.prefix["twin"]],
        "last": [study.prefix["blood"]],
    }
    (cut := study.home / "cut.2.l2.ldscore.gz").write_bytes(cut.read_bytes()[:-200])
    (study.home / "half.2.l2.ldscore.gz").unlink()
    result = study.fit(study.listed(lines), exact=exact)

    check(result, "liver", study.twin("liver"))
    check(result, "last", study.twin("blood"))
    check(result, "sparse", study.twin("brain", rows=rows))
    untested = result.celltypes.filter(pl.col("fdr").is_null())
    assert untested["term"].to_list() == ["empty", "twin"] and untested["tau"].is_null().all()
    local = result.celltypes.filter(term="local").row(0, named=True)
    assert local["tau_se"] is None and 0 < local["tau_p"] <= 1
    codes = {said.code for trait, said in result.notices if trait and said.level == "warning"}
    of_candidates = {"empty_term", "collinear_term", "one_block", "missing_scores"}
    assert codes == {"few_snps", "short_genome", *of_candidates}
    causes = {"cut": "truncated", "half": "chromosome 2", "gone": "does not exist"}
    causes["twice for trait"] = "collinear"
    assert result.failures.keys() == causes.keys()
    assert all(cause in result.failures[name] for name, cause in causes.items())


def test_the_command_fits_the_good_traits(study, run, tmp_path):
    study.trait.write_csv(tmp_path / "height.tsv", separator="\t")
    (tmp_path / "bad.tsv").write_text("nothing\n")
    scores = ["--scores", study.baseline, "--scores", study.prefix["liver"]]
    options = ["--weights", study.prefix["weights"], "--blocks", BLOCKS, "--out", tmp_path / "out"]
    traits = tmp_path / "bad.tsv", tmp_path / "height.tsv"
    assert "bad is left out" in run("celltypes", *traits, *scores, *options, status=1).stderr
    table = pl.read_csv(tmp_path / "out/celltypes.tsv", separator="\t")
    assert table.columns[:7] == ["trait", "term", "tau", "tau_se", "tau_p", "tau_log10p", "fdr"]
    unfiltered = study.twin("liver", limit=np.inf)[0][0]
    assert table.row(0)[:3] == ("height", "liver", pytest.approx(unfiltered, 1e-3))


def test_refusals(study):
    with pytest.raises(ldscope.InputError, match="nothing to test"):
        study.fit()
    with pytest.raises(ldscope.InputError, match="no term 'lung'"):
        study.fit(study.prefix["liver"], terms="lung")
    with pytest.raises(ldscope.InputError, match="does not exist"):
        study.fit("nowhere.", terms="lung")
    with pytest.raises(ldscope.InputError, match="too few"):
        study.fit(study.prefix["liver"], trait=study.trait.head(6))


def test_memory_does_not_grow_with_the_candidates(study, monkeypatch):
    monkeypatch.setattr(analysis, "_MOST_CANDIDATES", 4)
    peaks = []
    for count in (4, 4, 44):
        listed = study.listed({f"c{i}": [study.prefix["liver"]] for i in range(count)})
        tracemalloc.start()
        study.fit(listed)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 40 * SNPS * 4 / 2


@pytest.mark.parametrize(
    "text",
    [
        "A\ta.,c.\nB\tb.,c.\n",
        "\ufeffA  a.,c.\r\n\r\nB b., c.",
        '# tissues\nName\tPrefix\nA\t"a.,c."\n\t\nB\tb.,c.\t\n',
        'Tissues\nname,path\nA,"a.,c."\nB;b.,c.\n',
    ],
)
def test_a_list_as_people_save_it(tmp_path, text):
    (tmp_path / "x.ldcts").write_text(text)
    assert read_ldcts(tmp_path / "x.ldcts") == [("A", ["a.", "c."]), ("B", ["b.", "c."])]


def test_a_lists_prefixes_may_start_from_its_folder(study, tmp_path):
    shutil.copy(study.home / "liver.1.l2.ldscore.gz", tmp_path)
    (tmp_path / "x.ldcts").write_text("Liver cells\tliver.\n")
    assert read_ldcts(tmp_path / "x.ldcts") == [("Liver cells", [f"{tmp_path}/liver."])]
    (tmp_path / "x.ldcts").write_text("liver.,genes.\n")
    with pytest.raises(ldscope.InputError, match="lacks a name"):
        read_ldcts(tmp_path / "x.ldcts")


@pytest.mark.parametrize(("exact", "within"), [(True, 1e-6), (False, 0.003)])
def test_a_term_beside_the_others_is_ldscs_partitioned_fit(shared, exact, within):
    home = shared / "reference/real-chr22/expected"
    for row in pl.read_csv(home / "h2_annot4.results", separator="\t")[1:].iter_rows(named=True):
        term = row["Category"].removesuffix("L2_0")
        result = ldscope.celltypes(
            home / "height.sumstats.gz",
            scores=home / "annot4",
            weights=home / "kb1000",
            terms=term,
            exact=exact,
            original=True,
        )
        check(result, term, ([row["Coefficient"]], [row["Coefficient_std_error"]]), within)


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(60, 1500), st.integers(1, 4), st.integers(3, 9))
def test_the_border_is_least_squares_under_shared_weights(seed, n, p, blocks):
    rng = np.random.default_rng(seed)
    x, c, y = rng.normal(size=(p, n)), rng.normal(size=(2, n)), rng.normal(size=n)
    weight, scale = rng.uniform(0.5, 2, (2, n))
    rows = Rows(*(v.__getitem__ for v in (y, weight, scale)), np.ones(n), equal_edges(n, blocks))
    border = Border(rows, lambda: [(0, x[:, :37]), (37, x[:, 37:])], p)
    fits, _ = border.fit(c, lambda k, part: np.tile(weight[part], (len(k), 1)), np.ones(n))
    for candidate, fit in zip(c, fits, strict=True):
        design = np.vstack([candidate * scale, x * scale, np.ones(n)]).T
        expected = naive_replicates(design, y, np.sqrt(weight), equal_blocks(n, blocks))
        assert fit.coefficients == pytest.approx(expected, abs=1e-9)
