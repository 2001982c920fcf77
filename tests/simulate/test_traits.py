"""The simulator against dense NumPy, from the genotypes and the effects that it writes out."""

import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ldscope
from ldscope import progress
from ldscope.errors import InputError
from ldscope.formats.genotypes.bed import MISSING, SnpBatch, write_bed
from ldscope.simulate import outputs
from ldscope.simulate.design_file import presets
from ldscope.simulate.genotypes import StandardisedCalls

N = 403
SIZES = {"1": 601, "2": 330}


class Dense:
    """Two chromosomes with LD, two ancestries and missing calls, and their X, (people, SNPs)."""

    def __init__(self, folder):
        rng, calls, bp = np.random.default_rng(5), [], []
        for name, size in SIZES.items():
            frequency = rng.choice([0.03, 0.2, 0.4, 0.8], size)[:, None]
            frequency = frequency * (1 + 0.24 * rng.choice([-1, 1], (size, 1)) * (np.arange(N) % 2))
            latent = rng.random((size, 2, N))
            for snp in range(1, size):
                copied = latent[snp - 1] if rng.random() < 0.7 else 1 - latent[snp - 1]
                latent[snp] = np.where(rng.random((2, N)) < 0.7, copied, latent[snp])
            counts = (latent < frequency[:, None]).sum(axis=1).astype(np.uint8)
            counts[rng.random(counts.shape) < 0.01] = MISSING
            places = np.cumsum(rng.integers(1, 400, size))
            write_bed(folder / f"c{name}.bed", [SnpBatch(name, places, places / 1e6, counts)], N)
            calls.append(counts)
            bp.append(places)
        self.path, self.bp = folder / "c@.bed", np.concatenate(bp)
        self.chromosome = np.repeat([1, 2], list(SIZES.values()))
        self.ids = [f"{c}:{place}" for c, place in zip(self.chromosome, self.bp, strict=True)]
        self.counts = np.where(np.vstack(calls) == MISSING, np.nan, np.vstack(calls)).T
        self.frequency = np.nanmean(self.counts, axis=0) / 2
        self.maf = np.minimum(self.frequency, 1 - self.frequency).round(12)
        centred = np.nan_to_num(self.counts - 2 * self.frequency)
        self.x = centred / centred.std(axis=0)
        same = self.chromosome[:, None] == self.chromosome
        self.apart = np.where(same, np.abs(self.bp[:, None] - self.bp), np.inf)
        np.fill_diagonal(self.apart, np.inf)


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    return Dense(tmp_path_factory.mktemp("panel"))


@pytest.fixture
def simulate(panel, tmp_path):
    def simulate(design, **options):
        if "\n" in design:
            (tmp_path / "design.toml").write_text(design)
            design = tmp_path / "design.toml"
        options = {"derived": "alt", "details": True, "threads": 1} | options
        return ldscope.simulate(panel.path, design=design, **options)

    return simulate


def table(path):
    return pl.read_csv(path, separator="\t", null_values="NA", schema_overrides={"SNP": pl.String})


def drawn(result, kind, name, trait="rep0001"):
    return result.details[trait][kind][name].to_numpy()


def correlations(x, y):
    x, y = x - x.mean(axis=0), y - y.mean()
    return y @ x / np.sqrt((x**2).sum(axis=0) * (y @ y))


def test_the_files_hold_the_truth_of_the_effects_and_phenotypes(panel, simulate, tmp_path):
    out = tmp_path / "out"
    simulate("ldspec-causal", replicates=2, out=out, derived="minor")
    x = panel.x * np.where(panel.frequency > 0.5, -1, 1)
    effects, people = (table(out / f"rep0002.{kind}.tsv") for kind in ("effects", "phenotypes"))
    b, y, gwas = effects["additive"].to_numpy(), people["phenotype"], out / "rep0002.sumstats.gz"
    g, common, gwas = x @ b, panel.maf > 0.05, table(gwas)
    assert gwas["SNP"].to_list() == panel.ids
    assert_array_equal(gwas["A1"] == "G", panel.frequency > 0.5)
    assert_allclose(gwas["Z"], np.sqrt(N) * correlations(x, y.to_numpy()), atol=1e-4)
    assert set(gwas["N"]) == {N}
    assert_allclose(g + people["noise"].to_numpy(), y, atol=1e-5)
    assert y.var(ddof=0) == pytest.approx(1)
    assert b @ b == pytest.approx(people["noise"].var(ddof=0), 1e-5)  # both are 0.5, then scaled

    truth = table(out / "truth.tsv").row(1, named=True)
    expected = {"h2": g.var(), "h2_common": (x @ (b * common)).var(), "scv": b @ b}
    expected |= {"shrinkage": g.var() / (b @ b), "n_causal": np.count_nonzero(b)}
    assert {name: truth[name] for name in expected} == pytest.approx(expected, 1e-5)

    classes = {"common": panel.maf >= 0.05, "lowfreq": (panel.maf >= 0.005) & (panel.maf < 0.05)}
    enhancer = (panel.bp - 1) % 60_000 < 10_000
    terms = table(out / "truth_snp_terms.tsv").filter(trait="rep0002")
    assert len(terms) == 2
    for row in terms.iter_rows(named=True):
        inside = enhancer & classes[row["term"].split("_")[-1]]
        share = (x @ (b * inside)).var() / g.var()
        found = [row[name] for name in ("n_snps", "h2_share", "scv", "enrichment")]
        assert_allclose(found, [inside.sum(), share, b**2 @ inside, share / inside.mean()], 1e-5)

    limits = {"0_100bp": (0, 100), "100bp_1kb": (100, 1e3), "1_10kb": (1e3, 1e4)}
    r, sd = x.T @ x, np.sqrt(effects["variance"].to_numpy())
    terms = table(out / "truth_pair_terms.tsv").filter(trait="rep0002")
    assert len(terms) == 16
    for row in terms.iter_rows(named=True):
        family, maf_class, sign = row["term"].rsplit("_", 2)
        lower, upper = limits.get(family, (0, 1e3))
        inside = classes[maf_class] & (enhancer | (family in limits))
        pairs = (panel.apart >= lower) & (panel.apart < upper) & np.outer(inside, inside)
        pairs &= r > 0 if sign == "pos" else r < 0
        assert row["n_pairs"] == pairs.sum()
        assert row["cov"] == pytest.approx(b @ pairs @ b, rel=1e-5, abs=1e-8)
        if pairs.any():
            assert row["xi"] == pytest.approx(b @ pairs @ b / (sd @ pairs @ sd), 1e-4, 1e-6)


def test_the_excess_is_over_pairs_in_the_same_proximity_terms(panel, simulate, tmp_path):
    (tmp_path / "genes.bed").write_text("1\t0\t30000\n2\t9000\t40000\n")
    design = """
        snp = [{ name = "gene", bed = "genes.bed" }]
        pair = [
            { name = "near", distance = [0, 900] },
            { name = "farther", distance = [400, 2000], split = ["ld_sign"] },
            { name = "genic", distance = [200, 3000], both_in = "gene" },
        ]
        effects = { h2 = 0.5, block = 50, correlation = { genic = 0.3 } }
    """
    result, apart, r = simulate(design), panel.apart, panel.x.T @ panel.x
    b, sd = drawn(result, "effects", "additive"), drawn(result, "effects", "variance") ** 0.5
    gene = np.where(panel.chromosome == 1, panel.bp <= 30_000, abs(panel.bp - 24_500.5) < 15_500)
    genic = (apart >= 200) & (apart < 3000) & np.outer(gene, gene)
    cell = (apart < 900) + ((apart >= 400) & (apart < 2000)) * np.where(r > 0, 2, 4)
    left = np.outer(b, b)
    for number in range(1, 6):
        left[cell == number] -= left[cell == number].mean()
    truth = result.truth.pair_terms
    assert_allclose(truth["cov_excess"], [0, 0, 0, left[genic].sum()], 1e-6)
    assert_allclose(truth["xi_excess"], [0, 0, 0, left[genic].sum() / (sd @ genic @ sd)], 1e-5)


def test_an_annotation_may_hold_every_snp(simulate, tmp_path):
    (tmp_path / "all.bed").write_text("1\t0\t9000000\n2\t0\t9000000\n")
    design = '[[snp]]\nname = "all"\nbed = "all.bed"\n[effects]\nh2 = 0.5\nvariance = { all = 2 }\n'
    assert simulate(design).sumstats["rep0001"].equals(simulate("polygenic").sumstats["rep0001"])


def test_effects_have_the_covariance_of_the_design(panel, simulate):
    design = """
        [[pair]]
        name = "near"
        distance = [0, 600]
        split = ["ld_sign"]
        [effects]
        scv = 0.5
        alpha = -0.4
        block = 50
        correlation = { near_pos = -0.8, near_neg = 0.3 }
    """
    result = simulate(design, replicates=300)
    b = np.array([drawn(result, "effects", "additive", name) for name in result.details])
    b /= np.linalg.norm(b, axis=1, keepdims=True)
    sd, block = (
        (panel.maf * (1 - panel.maf)) ** 0.3,
        np.r_[np.arange(601) // 50, 99 + np.arange(330) // 50],
    )
    together = block[:, None] == block
    wanted = np.where(panel.x.T @ panel.x > 0, -0.8, 0.3) * (panel.apart < 600) * together
    values, vectors = np.linalg.eigh((wanted + np.eye(len(sd))) * np.outer(sd, sd))
    assert values.min() < -0.01
    covariance = vectors * values.clip(0) @ vectors.T
    covariance /= np.trace(covariance)
    variance = drawn(result, "effects", "variance")
    assert_allclose(variance / variance.sum(), np.diag(covariance), 1e-5)
    errors = np.sqrt((np.outer(*[np.diag(covariance)] * 2) + covariance**2) / len(b))
    misses = ((b.T @ b / len(b) - covariance) / errors)[panel.apart < 600]
    assert np.mean(misses**2) == pytest.approx(1, abs=0.15)


def test_variance_follows_annotations_and_ranks(panel, simulate, tmp_path):
    level = np.random.default_rng(1).normal(size=len(panel.ids)).round(4)
    pl.DataFrame({"SNP": panel.ids, "level": level}).write_csv(tmp_path / "a.tsv", separator="\t")
    design = (
        '[[snp]]\ntable = "a.tsv"\n[effects]\nh2 = 0.4\nalpha = 0\nvariance = { level = 0.9 }\n'
    )
    result = simulate(design + 'ranked_by = "level"\nbottom = 0.5\ncausal = 0.25\n')
    wanted = (1 + 0.9 * level).clip(0) * panel.maf * (1 - panel.maf) * (level <= np.median(level))
    variance, b = (drawn(result, "effects", name) for name in ("variance", "additive"))
    assert_allclose(variance / variance.sum(), wanted / wanted.sum(), 1e-6)
    assert np.count_nonzero(b[wanted > 0]) == np.count_nonzero(b) == round(np.sum(wanted > 0) / 4)
    assert (panel.x @ b).var() / drawn(result, "phenotypes", "noise").var() == pytest.approx(2 / 3)


EVERY_PART = """
    effects = { h2 = 0.3 }
    interactions = { share = 0.2, hubs = 0.05, window = "1kb" }
    dominance = { share = 0.1 }
    gxe = { share = 0.1, amplification = 1.5 }
    gxancestry = { share = 0.05, pc = 2 }
    stratification = { share = 0.05 }
    gwas = { pcs = 3 }
    hidden = { hubs = 0.5 }
"""


def test_every_part_of_a_trait_is_what_its_effects_give(panel, simulate):
    result, x = simulate(EVERY_PART, first=7), panel.x
    effects, people, pairs = result.details["rep0007"].values()
    hub, partner = ([panel.ids.index(snp) for snp in pairs[end]] for end in ("hub", "partner"))
    hubs = np.unique(hub)
    assert len(hubs) == round(0.05 * len(panel.ids))
    assert len(pairs) == np.sum(panel.apart[hubs] <= 1000)
    assert panel.apart[hub, partner].max() <= 1000
    d = np.array([c**2 - np.polyval(np.polyfit(c, c**2, 1), c) for c in x.T]).T
    d *= (d.var(axis=0) > 1e-6) / d.std(axis=0)
    pcs = people.select("pc1", "pc2", "pc3").to_numpy()
    of = {name: effects[name].to_numpy() for name in ("additive", "dominance", "gxe", "gxancestry")}
    parts = {
        "additive": (0.3, x @ of["additive"]),
        "interactions": (0.2, x[:, hub] * x[:, partner] @ pairs["theta"].to_numpy()),
        "dominance": (0.1, d @ of["dominance"]),
        "gxe": (0.1, x @ of["gxe"] * np.where(people["exposed"], 1.5, 1)),
        "gxancestry": (0.05, x @ of["gxancestry"] * pcs[:, 1]),
        "stratification": (0.05, pcs[:, 0] * people["stratification"].std(ddof=0)),
    }
    truth, y = result.truth.summary.row(0, named=True), people["noise"].to_numpy()
    for name, (share, values) in parts.items():
        assert_allclose(people[name], values - values.mean(), atol=2e-4)
        assert truth["h2" if name == "additive" else name] == pytest.approx(values.var(), 1e-4)
        assert values.var() / people["noise"].var(ddof=0) == pytest.approx(share / 0.2, 1e-4)
        y = y + values - values.mean()
    assert_allclose(people["phenotype"], y, atol=2e-4)
    assert abs(np.linalg.svd(x, full_matrices=False)[0][:, 0] @ pcs[:, 0]) > 0.999 * np.sqrt(N)

    gwas = result.sumstats["rep0007"]
    shown = np.isin(panel.ids, gwas["SNP"].to_list())
    assert (~shown).sum() == (~shown[hubs]).sum() == round(len(hubs) / 2)
    left_x, left_y = (v - pcs @ np.linalg.lstsq(pcs, v)[0] for v in (x[:, shown], y))
    assert_allclose(gwas["Z"], np.sqrt(N - 3) * correlations(left_x, left_y), atol=1e-3)


@pytest.mark.parametrize(
    ("design", "function", "wanted", "within"),
    [
        ("ildsc-interactions", np.positive, 0, 0.04),
        ("ildsc-correlated", np.positive, 0.6, 0.04),
        ("ildsc-squared", np.square, 1, 1e-6),
    ],
)
def test_interaction_effects_follow_the_additive_ones(simulate, design, function, wanted, within):
    tables = simulate(design).details["rep0001"]
    both = tables["interactions"].join(tables["effects"], left_on="partner", right_on="SNP")
    r = np.corrcoef(both["theta"], function(both["additive"].to_numpy()))[0, 1]
    assert r == pytest.approx(wanted, abs=within)


def test_two_studies_of_cases_and_controls(panel, simulate):
    design = 'extends = "two-traits"\n[cases]\nprevalence = 0.1\nsample_prevalence = 0.4\n'
    result, values, studies = simulate(design), [], []
    for name, gwas in result.sumstats.items():
        people = result.details[name]["phenotypes"]
        values.append(panel.x @ drawn(result, "effects", "additive", name))
        y, liability = people["phenotype"].to_numpy(), values[-1] + people["noise"].to_numpy()
        assert_array_equal(y, liability >= np.sort(liability)[-40])
        studies.append(studied := people["studied"].to_numpy() == 1)
        assert y[studied].mean() == pytest.approx(0.4, abs=0.01)
        assert set(gwas["N"]) == {studied.sum()}
        x = panel.x[studied][:, np.isin(panel.ids, gwas["SNP"].to_list())]
        assert x.shape[1] >= np.sum(np.nanstd(panel.counts[studied], axis=0) > 0)
        assert_allclose(gwas["Z"], np.sqrt(len(x)) * correlations(x, y[studied]), atol=2e-3)
    truth = result.truth.rg.row(0, named=True)
    assert truth["n_shared"] == np.sum(studies[0] & studies[1])
    assert truth["rg"] == pytest.approx(np.corrcoef(values)[0, 1], 1e-5)
    assert truth["gencov"] == pytest.approx(np.cov(values, ddof=0)[0, 1], 1e-5)


def test_two_traits_can_share_interactions(simulate):
    result = simulate('extends = "ildsc-interactions"\n[second]\ninteraction_rg = -0.6\n')
    one, other = (details["interactions"] for details in result.details.values())
    assert one.drop("theta").equals(other.drop("theta"))
    assert np.corrcoef(one["theta"], other["theta"])[0, 1] == pytest.approx(-0.6, abs=0.03)


def test_pairs_of_traits_correlate_and_overlap_as_asked(simulate):
    result = simulate("two-traits", replicates=50, details=False)
    pairs = result.truth.rg
    assert set(result.truth.summary["n"]) == {268} and set(pairs["n_shared"]) == {133}
    for name, wanted in (("rg", 0.5), ("phenotypic_correlation", 0.5 * 0.5 + 0.5 * 0.3)):
        assert pairs[name].mean() == pytest.approx(wanted, abs=4 * pairs[name].std() / 50**0.5)


@pytest.mark.parametrize("design", [EVERY_PART, "ldspec-causal", "case-control"], ids=range(3))
def test_a_replicate_depends_on_its_number_and_the_seed_alone(simulate, design):
    many = simulate(design, first=98, replicates=5, threads=2, details=False)
    for number in (99, 102):
        one, name = simulate(design, first=number, details=False), f"rep{number:04}"
        assert one.sumstats[name].equals(many.sumstats[name])
        assert one.truth.summary.equals(many.truth.summary.filter(trait=name))
    other = simulate(design, first=102, seed=2, details=False)
    assert not other.sumstats["rep0102"].equals(many.sumstats["rep0102"])
    assert many.truth.summary["scv"].n_unique() == 5


def test_dosages_in_a_vcf_give_the_traits_of_their_values(panel, tmp_path):
    dosages = (0.1 + 0.9 * np.nan_to_num(panel.counts[:, :60].T)).round(2)
    lines = [
        "##fileformat=VCFv4.2",
        "##contig=<ID=1>",
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">',
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t" + "\t".join(map(str, range(N))),
    ]
    for snp, row in enumerate(dosages):
        lines.append(f"1\t{snp + 1}\trs{snp}\tG\tA\t.\t.\t.\tDS\t" + "\t".join(map(str, row)))
    (tmp_path / "d.vcf").write_text("\n".join(lines) + "\n")
    result = ldscope.simulate(tmp_path / "d.vcf", details=True)
    x = (dosages.T - dosages.mean(axis=1)) / dosages.std(axis=1)
    g, y = x @ drawn(result, "effects", "additive"), drawn(result, "phenotypes", "phenotype")
    assert result.truth.summary["h2"][0] == pytest.approx(g.var(), 1e-3)
    assert_allclose(result.sumstats["rep0001"]["Z"], np.sqrt(N) * correlations(x, y), atol=2e-3)


@pytest.mark.parametrize("design", presets())
def test_each_preset_gives_traits_of_variance_one(simulate, design):
    people = next(iter(simulate(design).details.values()))["phenotypes"]
    parts = people.select(pl.exclude("FID", "IID", "phenotype", "studied", "exposed", r"^pc\d+$"))
    assert parts.sum_horizontal().var(ddof=0) == pytest.approx(1)


def test_a_coalescent_panel_is_scored_and_fitted_from_files_or_memory(run, tmp_path):
    out, sizes = tmp_path / "out", ("--people", 300, "--snps", 2_500)
    printed = run("simulate", "--design", "ldspec-null", *sizes, "--replicates", 2, "--out", out)
    assert "Wrote 2 GWAS of 2,500 SNPs" in printed.stdout
    assert json.loads((out / "simulation.json").read_text())["files"] == sorted(
        path.name for path in out.iterdir()
    )
    bed, model = out / "panel.bed", out / "stand-ins.toml"
    store = ldscope.score(bed, tmp_path / "scores", model=model, derived="alt")
    again = ldscope.simulate(bed, design="ldspec-null", replicates=2, derived="alt")
    from_files = ldscope.pairs(sorted(out.glob("*.sumstats.gz")), scores=store, blocks=10)
    in_memory = ldscope.pairs(again.sumstats, scores=store, blocks=10)
    assert_allclose(in_memory.summary["scv"], from_files.summary["scv"], atol=5e-3)
    both = in_memory.pair_terms.join(again.truth.pair_terms, on=["trait", "term"])
    assert len(both) == 32
    assert_array_equal(both["n_pairs"], both["n_pairs_right"])
    with pytest.raises(InputError, match="which this one would replace"):
        ldscope.simulate(bed, out=out)


def test_the_demes_of_a_coalescent_panel_differ_as_asked(tmp_path):
    (tmp_path / "d.toml").write_text('extends = "stratified"\n[panel]\nfst = 0.1\n')
    result = ldscope.simulate(
        design=tmp_path / "d.toml", people=200, snps=10_000, out=tmp_path / "out", details=True
    )
    packed = np.fromfile(result.panel, np.uint8)[3:].reshape(-1, 50, 1)
    counts = np.array([2, 0, 1, 0])[packed >> np.arange(0, 8, 2) & 3].reshape(-1, 2, 100)
    p, q = counts.mean(axis=2).T / 2
    between = np.mean(p * (1 - q) + q * (1 - p))
    assert 1 - np.mean(p * (1 - p) + q * (1 - q)) * 200 / 199 / between == pytest.approx(0.1, 0.3)


def test_a_run_replaces_only_its_own_files_and_only_if_it_finishes(simulate, tmp_path):
    out = tmp_path / "out"
    simulate("polygenic", replicates=3, out=out)
    (out / "notes.txt").write_text("mine")
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(InputError, match="the same in everyone"):
        simulate('extends = "ildsc-interactions"\n[interactions]\nwindow = 0\n', out=out)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before
    simulate("polygenic", out=out, details=False)
    names = {"notes.txt", "rep0001.sumstats.gz", "simulation.json", "truth.tsv"}
    assert {path.name for path in out.iterdir()} == names
    (out / "rep0002.sumstats.gz").write_text("mine")
    with pytest.raises(InputError, match=r"rep0002\.sumstats\.gz"):
        simulate("polygenic", replicates=2, out=out)


def test_a_continuation_does_not_delete_the_run_that_it_continues(simulate, tmp_path):
    out = tmp_path / "out"
    simulate("polygenic", replicates=np.int64(2), out=out)
    with pytest.raises(InputError, match="before number 3"):
        simulate("polygenic", first=3, out=out)
    assert (out / "rep0001.sumstats.gz").exists()


@pytest.mark.parametrize("name", ["rep0001.effects.tsv", "truth_pair_terms.tsv", "stand-ins.toml"])
def test_a_users_file_is_refused_before_the_work(simulate, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name), progress.listening(lambda _: pytest.fail("Ran.")):
        simulate("ldspec-null", out=tmp_path)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ("ldspec-casual", "ldspec-causal"),
        ("[effects]\nalpha = 0\n", "give `h2` or `scv`"),
        ("[effects]\nh2 = 0.5\nscv = 0.5\n", "not both"),
        ("[effects]\nh2 = 50\n", "`h2` must be a number from 0 to 1, not 50"),
        ("[effects]\nh2 = 0.5\ncasual = 0.1\n", "no key `casual`.*causal"),
        ("[effects]\nh2 = 0.5\nblock = 2.5\n", "a whole number"),
        ("[effects]\nh2 = 0.7\n[gxe]\nshare = 0.4\n", "add up to 1.1"),
        ("[effects]\nh2 = 0.5\nvariance = { coding = 1 }\n", "no such annotation"),
        ("[effects]\nh2 = 0.5\ncorrelation = { near = 1 }\n", "block = 100"),
        ("[effects]\nh2 = 0.5\nblock = 9\ncorrelation = { near = 1 }\n", "no such pair term"),
        ("[effects]\nh2 = 0.5\n[gxe]\namplification = 3\n", "`share`"),
        ("[effects]\nh2 = 0.5\n[cases]\nprevalence = 0.0001\n", "no cases"),
        ('extends = "two-traits"\n[gwas]\npcs = 2\n', "a GWAS of everyone"),
        ('extends = "design.toml"\n', "extends itself"),
        ("[effects\n", "not a design file"),
        ("h2 = 0.5\n", r"put `h2` under \[effects\]"),
        ('[effects]\nextends = "polygenic"\n', "move `extends` to the top"),
        ("[effects]\nh2 = 0.5\nblock = 9\ncorrelation = { near = -50 }\n", "from -1 to 1"),
        ("[effects]\nh2 = 0.5\n[interactions]\nshare = 0.1\nwindow = inf\n", "at most 1,000,000"),
        ("[effects]\nh2 = 0.5\n[hidden]\ncausal = 1\n", "no SNPs"),
        ('include = ["baseline-sp"]\n', "cannot include baseline-sp"),
    ],
)
def test_a_wrong_design_is_explained(simulate, design, message):
    with pytest.raises(InputError, match=message):
        simulate(design)


def test_wrong_options_are_explained(panel, simulate):
    for options, message in (
        ({"replicates": 0}, "--replicates must be at least 1"),
        ({"replicates": 10**12}, "--replicates must be at most 100,000"),
        ({"first": 10**30}, "--first must be at most"),
        ({"snps": 10**9}, "--snps must be at most"),
        ({"people": 1e4}, "a whole number"),
        ({"people": 100}, "With PANEL"),
        ({"derived": None}, "derived allele"),
    ):
        with pytest.raises(InputError, match=message):
            simulate("ldspec-null", **options)


@settings(max_examples=25)
@given(st.integers(1, 4_200), st.integers(0, 99))
def test_tiles_decode_any_number_of_people(n_people, seed):
    rng = np.random.default_rng(seed)
    raw, (mean, scale) = rng.integers(256, size=(3, -(-n_people // 4))), rng.normal(size=(2, 3))
    mean = np.array([0.01, 1 + mean[1] / 10, 1.95])  # the first and last count as rare
    counts = np.array([2, np.nan, 1, 0])[raw[..., None] >> np.arange(0, 8, 2) & 3].reshape(3, -1)
    wanted = np.nan_to_num((counts[:, :n_people] - mean[:, None]) * scale[:, None])
    calls = StandardisedCalls(raw.astype(np.uint8), mean, scale, n_people)
    assert_allclose(calls.dense(), wanted, atol=1e-5)
    b, y = (rng.normal(size=(size, 100)).astype(np.float32) for size in (3, n_people))
    total = np.zeros((n_people, 100), np.float32)
    calls.add_values(b, total)
    assert_allclose(total, wanted.T @ b, atol=1e-4)
    for power in (1, 2):
        assert_allclose(calls.products(y, y.sum(axis=0), power == 2), wanted**power @ y, atol=5e-3)


@settings(max_examples=50)
@given(st.lists(st.floats(-9_999, 9_999, width=32) | st.just(np.nan), min_size=1, max_size=9))
def test_z_scores_are_written_to_four_decimals(scores):
    snps = pl.DataFrame({"CHR": "1", "SNP": ".", "BP": range(len(scores)), "A1": "é", "A2": "G"})
    layout, z = outputs.SumstatsWriter(snps), np.array(scores, np.float32)
    with tempfile.TemporaryDirectory() as folder:
        layout.write(Path(folder, "z.gz"), z, 12)
        header, *rows = gzip.decompress(Path(folder, "z.gz").read_bytes()).decode().splitlines()
    assert header.split() == ["SNP", "CHR", "BP", "A1", "A2", "Z", "N"]
    for row, snp in zip(rows, np.flatnonzero(~np.isnan(z)), strict=True):
        *start, score, n = row.split("\t")
        assert (start, n) == ([".", "1", str(snp), "é", "G"], "12")
        assert float(score) == pytest.approx(float(z[snp]), abs=5.001e-5, rel=0)
