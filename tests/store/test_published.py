"""Fits from the reference programs' own score files, round trips, and several sources at once."""

import gzip
import json
import shutil

import numpy as np
import polars as pl
import pytest
from dense_model import DenseModel
from polars.testing import assert_frame_equal

import ldscope
from ldscope import InputError
from ldscope.store import writer
from ldscope.store.reader import ScoreStore
from ldscope.store.sources import open_scores

TERMS = ["base", "genic", "promoter", "score"]


@pytest.fixture(scope="module")
def ref(shared):
    return shared / "reference"


@pytest.fixture(scope="module")
def height(ref):
    return ref / "real-chr22" / "expected" / "height.sumstats.gz"


@pytest.fixture(scope="module")
def ldsc(reference):
    return reference / "ldsc"


@pytest.fixture(scope="module")
def trait(ldsc):
    return ldsc / "first.sumstats.gz"


@pytest.fixture(scope="module")
def panel(reference):
    return reference / "inputs" / "panel.@.bed"


@pytest.fixture(scope="module")
def companions(reference, ldsc):
    return {"weights": ldsc / "plain.", "frq": reference / "inputs" / "panel."}


@pytest.fixture
def annot4(reference, ldsc, tmp_path):
    """A copy of the four-annotation set, with its frequencies beside it."""
    for c in (1, 2):
        for suffix in ("l2.ldscore.gz", "l2.M", "l2.M_5_50", "annot.gz"):
            shutil.copyfile(ldsc / f"baseline.{c}.{suffix}", tmp_path / f"a.{c}.{suffix}")
        shutil.copyfile(reference / "inputs" / f"panel.{c}.frq.gz", tmp_path / f"a.{c}.frq.gz")
    return tmp_path / "a."


def read(file):
    return pl.read_csv(file, separator="\t", null_values="NA")


def read_both(folder, name, suffix):
    return pl.concat(read(folder / f"{name}.{c}.{suffix}") for c in (1, 2))


def rewrite(file, change):
    lines = gzip.decompress(file.read_bytes()).splitlines(keepends=True)
    file.write_bytes(gzip.compress(b"".join(change(lines)), 1))


def check_totals(result, file):
    expected = json.loads(file.read_text())
    ours = result.summary.select("h2", "intercept").row(0)
    assert ours == pytest.approx((expected["tot"], expected["intercept"]), rel=1e-6)


def check_enrichment(result, ldsc, rtol=1e-6):
    ours, theirs = result.snp_terms, read(ldsc / "h2_partitioned.results")
    ours = pl.concat(ours.filter(term=term) for term in TERMS)
    np.testing.assert_allclose(ours["tau"], theirs["Coefficient"], rtol=rtol)
    np.testing.assert_allclose(ours["h2"] / ours["h2"][0], theirs["Prop._h2"], rtol=rtol)
    np.testing.assert_allclose(ours["enrichment"][1:3], theirs["Enrichment"][1:3], rtol=rtol)


def same(a, b, tables=("summary", "snp_terms"), drop=("ld",)):
    for table in tables:
        ours, theirs = (getattr(r, table).drop(drop, strict=False) for r in (a, b))
        assert_frame_equal(
            ours, theirs, rel_tol=1e-3, abs_tol=1e-12 if table != "snp_terms" else 1e-9
        )


@pytest.mark.parametrize("name", ["plain.", "plain.@.l2.ldscore.gz"])
def test_one_ldsc_score(ldsc, trait, name):
    result = ldscope.h2(trait, scores=ldsc / name, weights=ldsc / "plain.")
    check_totals(result, ldsc / "h2_two_step.json")


def test_partitioned_directly_and_imported(ldsc, trait, companions, tmp_path, run):
    baseline, weights, frq = ldsc / "baseline.", companions["weights"], companions["frq"]
    run("import", baseline, "--weights", weights, "--frq", frq, "--out", tmp_path / "s")
    assert "ld:genic" in str(ldscope.inspect(tmp_path / "s"))
    for result in (
        ldscope.h2(trait, scores=baseline, weights=weights, frq=frq, original=True),
        ldscope.h2(trait, scores=tmp_path / "s", original=True),
    ):
        check_totals(result, ldsc / "h2_partitioned.json")
        check_enrichment(result, ldsc)
    with pytest.raises(InputError, match="exists already"):
        ldscope.import_scores(weights, out=tmp_path / "s")


def test_the_european_scores(ref, height):
    folder = ref / "genomewide"
    traits = {name: folder / f"{name}.sumstats.gz" for name in ("bmi2015", "bmi2018")}
    traits |= {"height_chr22": height, "quant": folder / "SYNTHETIC_quant.sumstats.gz"}
    result = ldscope.h2(traits, scores=folder / "eur_w_ld_chr", weights=f"{folder}/eur_w_ld_chr/")
    for row in result.summary.to_dicts():
        expected = json.loads((folder / "expected" / f"h2_{row['trait']}.json").read_text())
        ours, theirs = [row["h2"], row["intercept"]], [expected["tot"], expected["intercept"]]
        assert ours == pytest.approx(theirs, rel=1e-6)
        assert row["h2_all"] is None
    assert any("h2_all is blank" in note for note in result.notes)


@pytest.mark.parametrize(("win", "alpha"), [(100, 0), (100, 0.45), (10, 0)])
def test_ildsc(ref, height, win, alpha):
    folder = ref / "ildsc-chr22"
    result = ldscope.interactions(
        height,
        scores=folder / "fixed" / f"win{win}_alpha{alpha}",
        weights=folder / "fixed" / f"weights_alpha{alpha}",
    )
    expected = json.loads((folder / "expected" / f"fixed_win{win}_alpha{alpha}.json").read_text())
    ours = result.interactions.row(0, named=True)
    assert (ours["window"], result.record["scores"]["alpha"]) == (str(win // 2), -alpha)
    assert ours["theta"] == pytest.approx(expected["coef"][1], rel=1e-6)
    assert ours["theta_se"] == pytest.approx(expected["coef_se"][1], rel=1e-6)
    assert result.summary["h2"][0] == pytest.approx(expected["cat"][0], rel=1e-6)


@pytest.mark.parametrize(
    ("folder", "trait", "base"),
    [
        ("ldspec-toy/expected", "simu.seed_0", "AN:all_common"),
        ("ldspec-chr22/expected/whole-chromosome", "height", "AN:all"),
        ("ldspec-chr22/expected/window-10mb", "height", "AN:all"),
    ],
)
def test_ldspec(ref, folder, trait, base):
    expected = ref / folder
    sumstats = ref / folder.split("/")[0] / f"{trait}.sumstats.gz"
    result = ldscope.pairs(sumstats, scores=expected / "model.c@_score.tsv.gz")
    ours = {row["term"]: row for row in result.snp_terms.to_dicts() + result.pair_terms.to_dicts()}
    ours[base] = ours["base"]
    tables = read(expected / "tau.tsv"), read(expected / "omega.tsv").rename({"pannot": "annot"})
    theirs = {row["annot"]: row for table in tables for row in table.to_dicts()}
    checks = [
        (score.split(":", 1)[1], "tau" if score.startswith("LD") else "omega", value, se)
        for score, value, _, se in read(expected / "coef.tsv")[:-1].iter_rows()
    ]
    names = {"h2_shrink": "shrinkage", "cor": "xi", "ecor": "xi_excess"}
    for term, name, value in (
        read(expected / "uncorrected.tsv").filter(pl.col("quantity") != "ecov").iter_rows()
    ):
        checks.append((term, names.get(name, name), value, theirs[term][f"{name}_se"]))
    for term, name, value, se in checks:
        assert ours[term][name] == pytest.approx(value, abs=0.02 * se), (term, name)
        assert ours[term][f"{name}_se"] == pytest.approx(se, rel=0.01), (term, name)
    assert result.pair_terms["n_pairs"].to_list() == tables[1]["n_pair"].to_list()


@pytest.fixture
def toy(reference, trait, tmp_path):
    """A copy of LDSPEC's scores and their companions, and a trait."""
    folder = tmp_path / "far" / "from" / "others"
    return shutil.copytree(
        reference / "ldspec", folder, ignore=shutil.ignore_patterns("first.*")
    ), trait


@pytest.mark.parametrize(
    ("lost", "blank"),
    [("*.avgr", {"h2"}), ("*.npz", {"h2", "cov", "xi"}), ("*.annot.gz", {"h2", "scv", "xi"})],
)
def test_ldspec_without_a_companion(toy, tmp_path, lost, blank):
    folder, trait = toy

    def estimates(scores):
        result = ldscope.pairs(trait, scores=scores)
        row = result.summary.row(0, named=True) | result.pair_terms.row(0, named=True)
        return {name: row[name] for name in ("h2", "scv", "omega", "cov", "xi")}

    whole = estimates(folder)
    for file in folder.glob(lost):
        file.unlink()
    store = ldscope.import_scores(folder / "model", out=tmp_path / "store")
    assert estimates(store) == pytest.approx(whole | dict.fromkeys(blank))
    assert any(lost[1:].removesuffix(".gz") in note for note in store.manifest.notes_on_totals)
    assert not set(store.manifest.notes) & set(store.manifest.notes_on_totals)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: rewrite(f / "model.c2.annot.gz", lambda lines: lines[:500]), "cut short"),
        (lambda f: (f / "model.c2.annot.gz").unlink(), "chromosome 2"),
        (lambda f: shutil.copy(*sorted(f.glob("*p0_p100*"))), "is for 1,200 SNPs"),
    ],
)
def test_ldspec_with_a_wrong_companion(toy, damage, message):
    damage(toy[0])
    with pytest.raises(InputError, match=message):
        ldscope.inspect(toy[0] / "model")


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        ("annot.gz", lambda lines: lines[:500], "lacks 301 of the scored SNPs"),
        ("frq.gz", lambda lines: lines[:500], "lacks 301"),
        ("annot.gz", lambda lines: [lines[0].replace(b"genic", b"x"), *lines[1:]], "genic"),
        ("l2.M_5_50", "792 392", "should hold 4"),
        ("l2.M_5_50", "792 200 147 391.7", "genic sums to 935"),
    ],
)
def test_ldsc_with_a_wrong_companion(annot4, tmp_path, suffix, change, message):
    file = tmp_path / f"a.2.{suffix}"
    file.write_text(change) if isinstance(change, str) else rewrite(file, change)
    with pytest.raises(InputError, match=message):
        ldscope.import_scores(annot4, out=tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_companions_are_joined_by_snp(annot4, ldsc, trait, tmp_path):
    rewrite(tmp_path / "a.2.frq.gz", lambda lines: [lines[0], *lines[:0:-1]])
    rewrite(tmp_path / "a.2.l2.ldscore.gz", lambda lines: [lines[0], *lines[:0:-1], b"\n"])
    before = set(tmp_path.iterdir())
    result = ldscope.h2(trait, scores=annot4, weights=ldsc / "plain.", original=True)
    check_enrichment(result, ldsc)
    assert set(tmp_path.iterdir()) == before
    assert any("no file for chromosome 3, 4" in note for note in result.notes)


def test_a_lost_chromosome(annot4, tmp_path):
    shutil.copy(tmp_path / "a.2.l2.M_5_50", tmp_path / "a.3.l2.M_5_50")
    with pytest.raises(InputError, match="chromosome 3 are missing"):
        ldscope.inspect(annot4)


@pytest.mark.parametrize("lost", ["annot.gz", "frq.gz"])
def test_unknown_overlaps_leave_enrichment_blank(annot4, ldsc, trait, tmp_path, lost):
    for c in (1, 2):
        (tmp_path / f"a.{c}.{lost}").unlink()
    result = ldscope.h2(trait, scores=annot4, weights=ldsc / "plain.", original=True)
    check_totals(result, ldsc / "h2_partitioned.json")
    assert result.snp_terms["enrichment"][1:].is_null().all()
    assert not any("denominator" in note for note in result.notes)


def test_scores_without_annotations_or_base_do_not_overlap(ldsc, trait, tmp_path):
    table = read_both(ldsc, "baseline", "l2.ldscore.gz")
    table = table.select("CHR", "SNP", "BP", "genicL2", restL2=pl.col("baseL2") - pl.col("genicL2"))
    table.write_csv(tmp_path / "two.l2.ldscore", separator="\t")
    (tmp_path / "two.l2.M_5_50").write_text("935\t1046\n")
    result = ldscope.h2(trait, scores=tmp_path / "two")
    base, genic, rest = result.snp_terms.to_dicts()
    h2 = 935 * genic["tau"] + 1046 * rest["tau"]
    assert (base["tau"], base["h2"]) == (None, pytest.approx(h2))
    assert genic["enrichment"] == pytest.approx(genic["tau"] * 1981 / h2)
    assert any("--weights" in note for note in result.notes)


def part_of_annot4(ldsc, folder, name, terms):
    """Some of the four annotations, as a score set of their own."""
    scores = read_both(ldsc, "baseline", "l2.ldscore.gz")
    scores = scores.select("CHR", "SNP", "BP", *(f"{term}L2" for term in terms))
    scores.write_csv(folder / f"{name}.l2.ldscore", separator="\t")
    annot = read_both(ldsc, "baseline", "annot.gz").select("CHR", "BP", "SNP", "CM", *terms)
    annot.write_csv(folder / f"{name}.annot", separator="\t")
    for suffix in ("M", "M_5_50"):
        m = sum(np.loadtxt(ldsc / f"baseline.{c}.l2.{suffix}") for c in (1, 2))
        np.savetxt(folder / f"{name}.l2.{suffix}", [[m[TERMS.index(term)] for term in terms]])
    return folder / name


def test_two_sources_fit_as_one(panel, ldsc, trait, companions, tmp_path):
    baseline = part_of_annot4(ldsc, tmp_path, "baseline", ["base", "promoter", "score"])
    genic = part_of_annot4(ldsc, tmp_path, "new", ["genic"])
    result = ldscope.h2(trait, scores=[genic, baseline], original=True, **companions)
    check_totals(result, ldsc / "h2_partitioned.json")
    check_enrichment(result, ldsc)

    store = ldscope.score(panel, out=tmp_path / "s", annot=[f"{genic}.annot"], window="100kb")
    check_enrichment(
        ldscope.h2(trait, scores=[baseline, store], original=True, **companions), ldsc, rtol=2e-3
    )
    with pytest.raises(InputError, match=r"collinear.*genic, genic_2"):
        ldscope.h2(trait, scores=[genic, store], **companions)

    (tmp_path / "new.annot").unlink()
    scores = read(tmp_path / "new.l2.ldscore").rename({"genicL2": "L2"})
    scores.write_csv(tmp_path / "new.l2.ldscore", separator="\t")
    result = ldscope.h2(trait, scores=[genic, baseline], original=True, **companions)
    check_totals(result, ldsc / "h2_partitioned.json")
    assert result.snp_terms["term"].to_list() == ["base", "new", "promoter", "score"]
    assert result.snp_terms["enrichment"][1:].is_null().all()

    scores[100:].write_csv(tmp_path / "new.l2.ldscore", separator="\t")
    notes = ldscope.h2(trait, scores=[baseline, genic], **companions).notes
    assert any(f"100 of {baseline}" in note for note in notes)


def test_unlike_sources_are_refused(reference, ldsc, trait):
    plain = ldsc / "plain."
    with pytest.raises(InputError, match="alpha"):
        ldscope.h2(trait, scores=[plain, reference / "ildsc" / "MELD.win_100.1"])
    with pytest.raises(InputError, match="--convention"):
        ldscope.h2(trait, scores=[plain, reference / "ldspec"])
    with pytest.raises(InputError, match="has 4 scores"):
        ldscope.h2(trait, scores=plain, weights=ldsc / "baseline.")


def test_pair_scores_beside_their_baseline(toy):
    folder, trait = toy
    whole = ldscope.pairs(trait, scores=folder / "model")
    for c in (1, 2):
        table = read(folder / f"model.c{c}_score.tsv.gz")
        for name, other in (("singles", "^DLD:.*$"), ("doubles", "^LD:.*$")):
            table.drop(pl.selectors.matches(other)).write_csv(
                folder / f"{name}.c{c}_score.tsv", separator="\t"
            )
    split = ldscope.pairs(trait, scores=[folder / "singles", folder / "doubles"])
    same(whole, split, ("summary", "snp_terms", "pair_terms"))


@pytest.mark.parametrize("share", [1.0, 0.6])
def test_ldsc_round_trip(tmp_path, share):
    model = DenseModel.random(scored_share=share)
    model.write(tmp_path / "store")
    ldscope.export(tmp_path / "store", tmp_path / "out" / "x", format="ldsc")
    ldscope.import_scores(tmp_path / "out", out=tmp_path / "again")
    same(*(ldscope.h2(model.trait(), scores=tmp_path / name) for name in ("store", "again")))
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    with pytest.raises(InputError, match="already there"):
        ldscope.export(tmp_path / "store", tmp_path / "out" / "x", format="ldsc")
    assert {file: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


def test_ldspec_round_trip(toy, tmp_path):
    folder, trait = toy
    ldscope.export(folder / "model", tmp_path / "out" / "x", format="ldspec")
    ours, theirs = (
        read(f) for f in (tmp_path / "out/x.c1_score.tsv.gz", folder / "model.c1_score.tsv.gz")
    )
    assert_frame_equal(ours, theirs, check_column_order=False)
    fits = (ldscope.pairs(trait, scores=scores) for scores in (folder, tmp_path / "out" / "x"))
    same(*fits, ("summary", "snp_terms", "pair_terms"))


def test_a_store_without_frequencies(tmp_path):
    model = DenseModel.random()
    model.write(tmp_path / "store")
    before = ldscope.pairs(model.trait(), scores=tmp_path / "store")
    store = ScoreStore.open(tmp_path / "store")
    for folder in store.path.glob("shard-*"):
        for file in (folder / "scores.parquet", folder / "snps.parquet"):
            table = pl.read_parquet(file.read_bytes())
            table.with_columns(MAF=np.nan, FREQ=np.nan).write_parquet(file)
        writer.seal(folder, store.path)
    writer.finish(store.path, store.manifest)
    same(before, ldscope.pairs(model.trait(), scores=tmp_path / "store"), ("pair_terms",))


def test_a_lone_score_takes_its_name_from_a_thin_annotation(ldsc, trait, companions, tmp_path):
    baseline = part_of_annot4(ldsc, tmp_path, "baseline", ["base", "promoter", "score"])
    for c in (1, 2):
        scores = read(ldsc / f"baseline.{c}.l2.ldscore.gz").select("CHR", "SNP", "BP", L2="genicL2")
        scores.write_csv(tmp_path / f"new.{c}.l2.ldscore", separator="\t")
        read(ldsc / f"baseline.{c}.annot.gz").select("genic").write_csv(tmp_path / f"new.{c}.annot")
    genic = tmp_path / "new."
    check_enrichment(ldscope.h2(trait, scores=[baseline, genic], original=True, **companions), ldsc)


def test_header_in_lower_case(ldsc, trait, tmp_path):
    for c in (1, 2):
        for suffix in ("l2.ldscore.gz", "l2.M_5_50"):
            shutil.copyfile(ldsc / f"plain.{c}.{suffix}", tmp_path / f"x.{c}.{suffix}")
        rewrite(tmp_path / f"x.{c}.l2.ldscore.gz", lambda lines: [lines[0].lower(), *lines[1:]])
    result = ldscope.h2(trait, scores=tmp_path / "x.")
    check_totals(result, ldsc / "h2_two_step.json")
    assert result.snp_terms["term"].to_list() == ["base"]


def test_a_scored_store_comes_back_from_ldspecs_files(panel, trait, companions, tmp_path):
    options = {"window": "200kb", "derived": "alt", "convention": "ldspec"}
    store = ldscope.score(panel, out=tmp_path / "s", model=["maf", "proximity"], **options)
    ldscope.export(store, tmp_path / "out" / "x", format="ldspec")
    again = ldscope.import_scores(
        tmp_path / "out" / "x", out=tmp_path / "again", frq=companions["frq"]
    )
    fits = (ldscope.pairs(trait, scores=scores) for scores in (store, again))
    same(*fits, ("summary", "snp_terms", "pair_terms"), drop=("ld", "term"))


@pytest.mark.parametrize(("m", "is_sound"), [(80, True), (90, True), (100, True), (105, False)])
def test_snps_with_a_maf_of_exactly_5_percent_may_count_as_common(tmp_path, m, is_sound):
    """ldsc's scorer counts those whose frequency is 0.95, as 1 - 0.95 rounds to above 0.05."""
    snps = pl.DataFrame({"CHR": 1, "SNP": [f"rs{i}" for i in range(120)], "BP": range(1, 121)})
    tables = {
        "l2.ldscore": snps.with_columns(baseL2=2.0),
        "annot": snps.with_columns(CM=0, base=1),
        "frq": snps.with_columns(MAF=np.repeat([0.3, 0.05, 0.01], [80, 20, 20])),
    }
    for suffix, table in tables.items():
        table.write_csv(tmp_path / f"ld.{suffix}", separator="\t")
    (tmp_path / "ld.l2.M").write_text("120\n")
    (tmp_path / "ld.l2.M_5_50").write_text(f"{m}\n")
    if is_sound:
        assert open_scores(tmp_path / "ld").sums.sizes[:, 0].tolist() == [120, m]
    else:
        with pytest.raises(InputError, match="base sums to 80"):
            open_scores(tmp_path / "ld")
