"""The estimator from products of z-scores: against dense matrices, and where it falls back."""

import json

import numpy as np
import polars as pl
import pytest
from naive_rg import equal_blocks
from panels import all_scores, random_panel, write_bed
from polars.testing import assert_frame_equal

import ldscope
from ldscope.store.products import read_products
from ldscope.store.reader import ScoreStore

PEOPLE, SIZE, CHUNK = 400, 500, 256
MODEL = ["maf", "proximity"]


class Twin:
    """Two chromosomes that each fit in a window, with every matrix written out."""

    def __init__(self, folder):
        panels = [random_panel(c, PEOPLE, SIZE, chromosome=str(c)) for c in (1, 2)]
        calls = {snp: row for p in panels for snp, row in zip(p.ids, p.calls, strict=True)}
        (folder / "scored").write_text("\n".join(snp for i, snp in enumerate(calls) if i % 9))
        ldscope.score(
            write_bed(folder / "panel", *panels),
            folder / "store",
            model="proximity",
            derived="alt",
            regression_snps=folder / "scored",
        )
        self.store = store = ScoreStore.open(folder / "store")
        shards = store.manifest.shards
        snps = pl.concat(store.snps(shard) for shard in shards)
        x = np.array([calls[snp] for snp in snps["SNP"]], float)
        x = (x - x.mean(1)[:, None]) / x.std(1)[:, None]
        self.chromosome = np.repeat([0, 1], [shard.stop for shard in shards])
        self.r = x @ x.T / PEOPLE * np.equal.outer(self.chromosome, self.chromosome)
        self.chunk = np.concatenate([np.arange(s.stop) // CHUNK + 10 * s.number for s in shards])
        self.g = np.zeros((len(store.manifest.pair_terms), len(x), len(x)))
        for shard, offset in zip(shards, (0, shards[0].stop), strict=True):
            term, i, j = store.pairs(shard).unpack()
            self.g[term, i + offset, j + offset] = self.g[term, j + offset, i + offset] = 1
        self.scored, self.scores = np.flatnonzero(snps["scored"]), all_scores(store)
        self.w = np.concatenate([read_products(store, s).local_ld for s in shards]) ** -0.5
        rng = np.random.default_rng(0)
        y = rng.normal(size=len(x)) @ x / np.sqrt(len(x)) + rng.normal(size=PEOPLE)
        self.z = (x @ y / y.std() / np.sqrt(PEOPLE))[self.scored]
        self.effects = [self._effect(g) for g in (np.eye(len(x)), *self.g)]

    def _effect(self, g):
        """R G R, less what a finite panel adds to it."""
        bias = 1 / (PEOPLE - 2)
        mass = np.bincount(self.chromosome, (g * self.r).sum(1))[self.chromosome]
        whole = (1 + bias) * self.r @ g @ self.r - bias * self.r * mass
        return whole[np.ix_(self.scored, self.scored)]

    def fit(self, present, block, terms, by_squares, intercept):
        """Each block's equations are those of its SNPs i, over the ordered pairs (i, j)."""
        names = [term.name for term in self.store.manifest.pair_terms]
        own, z = np.ix_(self.scored, self.scored), self.z * present
        r, chunk, ld = self.r[own], self.chunk[self.scored], self.scores["ld:base"].to_numpy()
        s = self.scores.select("ld:base", *(f"dld:{t}" for t in terms)).to_numpy().astype(float)
        effects = np.array([self.effects[k] for k in (0, *(1 + names.index(t) for t in terms))])
        x = np.column_stack([PEOPLE * s, np.ones(len(s)), z**2])
        weight = present / (ld * (PEOPLE * ld / present.sum() + 1) ** 2)
        equations = (weight[:, None] * x[:, :-1])[:, :, None] * x[:, None]
        for row, term in enumerate(terms, start=1):
            if term in by_squares:
                continue
            a = self.g[names.index(term)][own] * np.outer(self.w, self.w)
            a *= np.equal.outer(chunk, chunk)
            kept = a * np.outer(present, present)
            share = np.abs(r) * (1 - r**2) * np.minimum.outer(self.w**-2, self.w**-2) + 1e-3
            slopes = (kept * r).sum(1)[:, None] * s
            rest = np.einsum("ij,bij->ib", a, effects) - (a * r).sum(1)[:, None] * s
            slopes[:, row] += (kept * (1 - r**2)).sum(1)
            rest[:, row] -= (a * (1 - r**2)).sum(1)
            for inside in (chunk == c for c in np.unique(chunk[a.any(1)])):
                part = (kept * share)[inside].sum(1) / (a * share)[inside].sum()
                slopes[inside] += np.outer(part, rest[inside].sum(0))
            equations[:, row] = np.column_stack([PEOPLE * slopes, (kept * r).sum(1), kept @ z * z])
        totals = [equations[block != b].sum(0) for b in (-1, *np.unique(block))]
        if intercept is not None:  # its own equation gives way to one that fixes it
            for total in totals:
                total[-1] = [0] * len(s.T) + [1, intercept]
        return np.array([np.linalg.solve(total[:, :-1], total[:, -1]) for total in totals])


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    return Twin(tmp_path_factory.mktemp("twin"))


@pytest.mark.parametrize(
    ("absent", "blocks", "terms", "threads", "intercept"),
    [
        (0, 4, "*common*", 1, None),
        (0.1, 13, "*common*", 2, None),
        (0.1, 8, "*kb_common_pos,0_*_common_neg", 1, None),
        (0.1, 5, "*common*", 1, 0.9),
    ],
)
def test_fit_and_delete_values_equal_dense_matrices(
    twin, absent, blocks, terms, threads, intercept
):
    present = np.random.default_rng(1).random(len(twin.z)) >= absent
    trait = twin.scores.select("SNP", "A1", "A2", Z=twin.z, N=PEOPLE).filter(present)
    options = {"blocks": blocks, "terms": terms, "threads": threads, "intercept": intercept}
    result = ldscope.pairs({"t": trait}, scores=twin.store.path, **options)
    record, names = result.record["traits"]["t"], result.pair_terms["term"].to_list()
    assert record["estimator"] == "products"
    said = (n.values for _, n in result.notices if n.code == "terms_without_products")
    by_squares = next(said, {"terms": []})["terms"]
    assert len(by_squares) < len(names) / 2
    expected = twin.fit(present, equal_blocks(len(present), blocks), names, by_squares, intercept)
    wanted = ("snp_terms", "tau"), ("pair_terms", "omega"), ("summary", "intercept")
    found = np.hstack([result.replicates("t", *name) for name in wanted])
    spread = np.where(np.ptp(expected, axis=0) < 1e-12, 1e-9, expected.std(axis=0))
    np.testing.assert_allclose(found / spread, expected / spread, atol=5e-3)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("products")
    run = ldscope.simulate(people=2000, snps=4000, replicates=60, out=folder / "run", threads=1)
    options = {"model": MODEL, "derived": "alt", "threads": 1}
    ldscope.score(run.panel, folder / "store", **options)

    def fit(traits, scores=folder / "store", **more):
        return ldscope.pairs(traits, scores=scores, threads=1, blocks=20, **more)

    fit.run, fit.folder, fit.options = run, folder, options
    fit.trait = pl.read_csv(min((folder / "run").glob("*.sumstats.gz")), separator="\t")
    return fit


def test_null_estimates_are_unbiased_and_less_noisy_than_by_chi2(study):
    traits, terms = study.run.sumstats, "*common*"
    products, chi2 = (study(traits, estimator=name, terms=terms) for name in ("products", "chi2"))
    assert set(products.summary["estimator"]) == {"products"}
    assert set(chi2.summary["estimator"]) == {"chi2"}
    ours, theirs = (f.pair_terms["omega"].to_numpy().reshape(60, -1) for f in (products, chi2))
    assert np.abs(ours.mean(0) / ours.std(0) * np.sqrt(60)).max() < 3.5
    assert np.median(theirs.std(0) / ours.std(0)) > 1.3


def test_traits_in_one_pass_equal_traits_alone(study):
    traits = {"a": study.trait, "few": study.trait[::3], "b": study.trait.sample(3800, seed=0)}
    together, alone = study(traits), [study({name: t}) for name, t in traits.items()]
    assert together.summary["estimator"].to_list() == ["products", "chi2", "products"]
    assert_frame_equal(together.pair_terms, pl.concat(fit.pair_terms for fit in alone))


def test_blocks_of_a_traits_own_change_no_estimate(study):
    traits = {"a": study.trait, "b": study.trait.sample(3800, seed=0)}
    options = {"original": True, "estimator": "products"}
    shared, own = study(traits), study(traits, **options)
    assert own.summary["estimator"].to_list() == ["products"] * 2
    shifts = (own.pair_terms["omega"] - shared.pair_terms["omega"]) / shared.pair_terms["omega_se"]
    assert shifts.abs().max() < 1e-3
    assert_frame_equal(
        own.pair_terms.filter(trait="b"), study({"b": traits["b"]}, **options).pair_terms
    )


def some_of(trait, share):
    return pl.Series(np.random.default_rng(2).random(len(trait)) < share)


def test_alleles_either_way_round_and_on_either_strand_give_one_result(study):
    trait, other = study.trait, {"A": "T", "G": "C"}
    turned, stranded = some_of(trait, 0.5), pl.int_range(pl.len()) % 3 == 0
    mixed = trait.with_columns(
        A1=pl.when(turned).then("A2").otherwise("A1"),
        A2=pl.when(turned).then("A1").otherwise("A2"),
        Z=pl.when(turned).then(-pl.col("Z")).otherwise("Z"),
    ).with_columns(
        pl.when(stranded).then(pl.col(a).replace(other)).otherwise(a).alias(a) for a in ("A1", "A2")
    )
    fit = study(mixed.reverse())
    assert fit.summary["estimator"][0] == "products"
    assert_frame_equal(fit.pair_terms, study(trait).pair_terms)


def test_palindromes_are_resolved_by_frequency_or_left_out_of_products(study, tmp_path):
    for suffix in (".bed", ".fam"):
        (tmp_path / f"p{suffix}").write_bytes(study.run.panel.with_suffix(suffix).read_bytes())
    bim = pl.read_csv(study.run.panel.with_suffix(".bim"), separator="\t", has_header=False)
    known = all_scores(ScoreStore.open(study.folder / "store"))
    chosen = some_of(bim, 0.15) & (known["MAF"] < 0.39)
    a2 = pl.when(chosen).then(pl.lit("T")).otherwise(pl.lit("G"))
    bim.with_columns(a2.alias(bim.columns[5])).write_csv(
        tmp_path / "p.bim", separator="\t", include_header=False
    )
    store = ldscope.score(tmp_path / "p.bed", tmp_path / "store", **study.options).path
    plain = study.trait.with_columns(A2=a2)
    swapped = plain.with_columns(  # as the other strand lists them
        A1=pl.when(chosen).then("A2").otherwise("A1"), A2=pl.when(chosen).then("A1").otherwise("A2")
    )
    resolved = study(swapped.with_columns(FREQ=known["FREQ"]), store)
    assert_frame_equal(resolved.pair_terms, study(study.trait).pair_terms)
    left_out = study(swapped, store)
    assert left_out.summary.select("estimator", "n_snps").row(0) == ("products", len(plain))
    assert_frame_equal(left_out.pair_terms, study(plain, store).pair_terms)


def flipped(trait, share):
    return trait.with_columns(Z=pl.when(some_of(trait, share)).then(-pl.col("Z")).otherwise("Z"))


FAULTS = {
    "a subset": (lambda t: t[::4], "few_snps"),
    "N varies": (
        lambda t: t.with_columns(N=1000 + pl.int_range(pl.len()) % 1000),
        "few_snps",
    ),
    "no alleles": (lambda t: t.drop("A1", "A2"), "no_signs"),
    "no signs": (lambda t: t.with_columns(CHISQ=pl.col("Z") ** 2).drop("Z"), "no_signs"),
    "magnitudes": (lambda t: t.with_columns(pl.col("Z").abs()), "no_signs"),
    "random signs": (lambda t: flipped(t, 0.5), "signs_lost"),
    "a few flipped": (lambda t: flipped(t, 0.02), "signs_flipped"),
    "other people": (
        lambda t: t.with_columns(pl.col("Z") + 0.2 * some_of(t, 0.02)),
        "other_sample",
    ),
    "no peaks": (  # with the very largest gone too, the file itself is refused
        lambda t: t.filter((pl.col("Z") ** 2 < 40) | (pl.col("Z") == pl.max("Z"))),
        "peaks_removed",
    ),
    "external": (lambda t: t.with_columns(N=5000), "external"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_trait_that_cannot_use_products_gets_chi2_and_the_cause(study, fault):
    change, cause = FAULTS[fault]
    fit, chi2 = (study(change(study.trait), estimator=name) for name in ("products", "chi2"))
    record = fit.record["traits"]["trait"]
    (said,) = (n for _, n in fit.notices if n.code == "no_products")
    assert record["fallback"] == said.values["case"] == cause
    assert said.level == "warning" and "{" not in str(said)
    if fault == "a subset":
        assert said.values["absent"] == 0.75
    if fault == "N varies":
        assert said.values["uneven"] > 0.9
    for name, table in chi2.tables.items():
        assert_frame_equal(fit.tables[name], table, check_exact=True)


def test_a_large_effect_stays_but_its_locus_is_not_in_the_intercept(study):
    spike = pl.int_range(pl.len()) == 100
    fits = [
        study(study.trait.with_columns(Z=pl.when(spike).then(z).otherwise("Z"))) for z in (25, 35)
    ]
    assert [fit.summary["estimator"][0] for fit in fits] == ["products"] * 2
    assert fits[0].summary["n_snps"][0] == len(study.trait)
    assert fits[1].summary["h2"][0] != pytest.approx(fits[0].summary["h2"][0], rel=1e-3)
    assert fits[1].summary["intercept"][0] == pytest.approx(
        fits[0].summary["intercept"][0], rel=1e-3
    )


def test_a_smaller_panel_declared_in_sample_needs_the_estimator_named(study):
    trait = study.trait.with_columns(N=5000)
    fits = (study(trait, ld="in-sample", estimator=name) for name in (None, "products"))
    assert [fit.summary["estimator"][0] for fit in fits] == ["chi2", "products"]


def test_a_panel_without_perfect_pairs_must_be_declared_in_sample(study, tmp_path):
    for suffix in (".bim", ".fam"):
        (tmp_path / f"p{suffix}").write_bytes(study.run.panel.with_suffix(suffix).read_bytes())
    raw = np.fromfile(study.run.panel.with_suffix(".bed"), np.uint8)
    calls = raw[3:]
    calls[np.random.default_rng(4).random(len(calls)) < 0.015] = 0b01010101  # missing
    raw.tofile(tmp_path / "p.bed")
    store = ldscope.score(tmp_path / "p.bed", tmp_path / "store", **study.options).path
    record = study(study.trait, store).record["traits"]["trait"]
    assert record["fallback"] == "unconfirmed"
    for said in ({"ld": "in-sample"}, {"estimator": "products"}):
        assert study(study.trait, store, **said).summary["estimator"][0] == "products"


def test_a_gwas_of_most_of_the_panel_keeps_products(study):
    raw = np.fromfile(study.run.panel.with_suffix(".bed"), np.uint8)[3:].reshape(4000, -1)
    codes = ((raw[..., None] >> np.array([0, 2, 4, 6], np.uint8)) & 3).reshape(4000, -1)
    x = np.array([2.0, 0, 1, 0])[codes[:, :1800]]
    x = (x - x.mean(1)[:, None]) / x.std(1)[:, None]
    rng = np.random.default_rng(3)
    y = rng.normal(size=4000) @ x / 100 + rng.normal(size=1800)
    trait = study.trait.with_columns(Z=x @ y / y.std() / np.sqrt(1800), N=1800)
    assert study(trait).summary["estimator"][0] == "products"


def test_crowding_can_be_left_out_of_fit_and_is_not_pooled_with_its_absence(study, tmp_path):
    options = {"derived": "alt", "crowding": True, "window": "100kb", "threads": 1}
    store = ldscope.score(study.run.panel, tmp_path / "store", **options).path
    for crowding in (True, False):
        record = ldscope.fit(study.trait, scores=store, blocks=20, crowding=crowding).record
        assert any("crowding" in name for name in record["fitted_scores"]) == crowding
    assert "chi2 and products" in str(ldscope.inspect(store))
    first, second = sorted((study.folder / "run").glob("*.sumstats.gz"))[:2]
    crowded = study(first, store)
    assert crowded.summary["estimator"][0] == "products"
    assert len(ldscope.meta([crowded, study(second, store, estimator="chi2")]).pair_terms) == 12
    with pytest.raises(ldscope.InputError, match="differ in their crowding terms"):
        ldscope.meta([crowded, study(second, store, crowding=False)])


def test_snps_of_another_n_stay_out_of_products(study):
    odd = some_of(study.trait, 0.05)
    trait = study.trait.with_columns(N=pl.when(odd).then(900).otherwise("N"))
    turned = trait.with_columns(Z=pl.when(odd).then(-pl.col("Z")).otherwise("Z"))
    assert study(trait).summary["estimator"][0] == "products"
    assert_frame_equal(study(trait).pair_terms, study(turned).pair_terms)


def test_scores_without_products_and_the_papers_rules_give_chi2(study, tmp_path):
    def score(name, **more):
        return ldscope.score(study.run.panel, tmp_path / name, **(study.options | more)).path

    joined = [score("maf", model="maf"), score("pairs", model="proximity")]
    causes = {
        "not_stored": score("bare", products=False),
        "convention": score("ldspec", convention="ldspec"),
        "joined": joined,
    }
    for cause, scores in causes.items():
        record = study(study.trait, scores).record["traits"]["trait"]
        assert record["estimator"] == "chi2" and record["fallback"] == cause
    assert study(study.trait, original=True).summary["estimator"][0] == "chi2"
    assert study(study.trait, format="ldspec").summary["estimator"][0] == "products"
    assert study(study.trait, submodel="baseline").summary["estimator"][0] == "chi2"


def test_the_command_says_which_estimator_ran(study, run, tmp_path):
    study.trait.write_csv(tmp_path / "good.tsv", separator="\t")
    flipped(study.trait, 0.5).write_csv(tmp_path / "bad.tsv", separator="\t")
    files, out = [tmp_path / "good.tsv", tmp_path / "bad.tsv"], tmp_path / "out"
    process = run("pairs", *files, "--scores", study.folder / "store", "--out", out)
    assert "bad: The estimator is chi2, not products" in process.stderr
    summary = pl.read_csv(out / "summary.tsv", separator="\t")
    assert summary["estimator"].to_list() == ["products", "chi2"]
    traits = json.loads((out / "result.json").read_text())["traits"]
    assert [trait["estimator"] for trait in traits.values()] == ["products", "chi2"]
