"""Every release must open the stores and results that earlier ones wrote. See make_fixtures.py."""

import csv
import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from panels import all_scores, random_panel, write_bed
from polars.testing import assert_frame_equal

import ldscope
from ldscope import InputError
from ldscope.notices import Notice
from ldscope.report.methods_text import methods_paragraph
from ldscope.results import result as results
from ldscope.store import manifest
from ldscope.store.reader import ScoreStore

HERE = Path(__file__).parent
STORES = sorted(file.parent for file in HERE.glob("store-*/*/manifest.json"))
RESULTS = sorted(file.parent for file in HERE.glob("result-*/*/result.json"))
RELEASES = sorted(HERE.glob("result-*"))
# Format 1 counted a negative variance as 0 in xi's denominator.
CHANGED_SINCE_1 = {"xi", "xi_excess", "xi_denominator"}


def each(name, folders):
    return pytest.mark.parametrize(name, folders, ids=[str(f.relative_to(HERE)) for f in folders])


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("kind", "record", "current"),
    [("store", "manifest", manifest.FORMAT_VERSION), ("result", "result", results.FORMAT_VERSION)],
)
def test_every_format_version_has_a_fixture(kind, record, current):
    for version in range(1, current + 1):
        files = HERE.glob(f"{kind}-{version}/*/{record}.json")
        found = {json.loads(file.read_bytes())["format_version"] for file in files}
        assert found == {version}, "Run tests/releases/make_fixtures.py."


def test_the_first_store_has_every_part():
    store = ScoreStore.open(HERE / "store-1/scores")
    made = store.manifest
    assert {term.weighted for term in made.pair_terms} == {False, True}
    assert {"near_pos", "near_neg"} < {term.name for term in made.pair_terms}
    assert made.interaction_strata and made.local_columns and made.requested_columns
    assert made.product_chunk and len(made.shards) == 2
    pooled = ldscope.load_result(HERE / "result-1/pairs")
    assert pooled.summary["estimator"].to_list() == ["products"] * 2


@each("folder", STORES)
def test_a_store_verifies_and_exports_its_recorded_numbers(folder, tmp_path):
    before = contents(folder)
    (store := ScoreStore.open(folder)).verify()
    ldscope.inspect(folder)
    recorded = json.loads((folder.parent / "recorded.json").read_text())[folder.name]
    table = pl.read_csv(ldscope.export(folder, tmp_path / "scores.tsv"), separator="\t")
    assert (len(table), table["SNP"][-1]) == (recorded["n_snps"], recorded["last_snp"])
    for name, total in recorded["sums_weighted_by_row"].items():
        assert np.arange(1, len(table) + 1) @ table[name].to_numpy() == pytest.approx(total), name

    pairs = np.zeros(len(store.manifest.pair_terms))
    for shard in store.manifest.shards:
        assert len(store.snps(shard)) == shard.stop - shard.start
        listed = store.pairs(shard)
        np.add.at(pairs, listed.term, 2 * np.bitwise_count(listed.bits).astype(int))
    assert list(pairs) == list(store.sums.n_pairs(store.manifest.pair_terms))
    assert contents(folder) == before


@each("folder", RESULTS)
def test_a_result_opens_with_every_cell_of_its_files(folder, tmp_path):
    result = ldscope.load_result(folder)
    assert set(result.tables) >= {file.stem for file in folder.glob("*.tsv")}
    for file in folder.glob("*.tsv"):
        with file.open(newline="") as text:
            rows = list(csv.DictReader(text, delimiter="\t"))
        for cells, read in zip(rows, result.tables[file.stem].to_dicts(), strict=True):
            for name, cell in cells.items():
                if isinstance(read[name], float):
                    assert read[name] == float(cell)
                else:
                    assert cell.lower() in (
                        ["", "na"] if read[name] is None else [str(read[name]).lower()]
                    )
    again = ldscope.load_result(result.save(tmp_path / "again", report=False))
    assert_frame_equal(again.delete_values, pl.read_parquet(folder / "delete_values.parquet"))
    assert result.reading


@each("release", RELEASES)
def test_an_old_store_gives_the_old_fits(release, monkeypatch):
    monkeypatch.chdir(HERE / (release / "store.txt").read_text().strip())
    for name, (verb, options) in json.loads((release / "calls.json").read_text()).items():
        traits = [release / file for file in options.pop("sumstats")]
        old, same_blocks = ldscope.load_result(release / name), True
        if old.record["format_version"] == 1:  # each trait had blocks of its own
            same_blocks = options["original"] = verb != "pairs"  # products need shared ones
        new = getattr(ldscope, verb)(traits, **options, threads=1)
        if verb == "rg" and old.record["format_version"] == 1:  # its summary was of one step
            one_step = ldscope.rg(traits, **options, two_step=0, threads=1)
            new.tables["summary"] = one_step.summary
        if "pair_terms" in old.tables:  # enrichment has since gained the pairs across a term's edge
            old.tables["snp_terms"] = old.snp_terms.select(pl.exclude("^enrichment.*$"))
        assert_same_estimates(old, new, same_blocks)


@each("release", RELEASES)
def test_old_results_pool_alone_and_with_new_ones(release):
    old, fits = (ldscope.load_result(release / name) for name in ("meta", "pairs"))
    if old.record["format_version"] == 1:  # which pooled by the papers' rules
        fits.record["options"]["original"] = True
    assert_same_estimates(old, ldscope.meta(fits))
    verb, options = json.loads((release / "calls.json").read_text())["pairs"]
    options["scores"] = HERE / (release / "store.txt").read_text().strip() / options["scores"]
    gwas = pl.read_csv(release / options.pop("sumstats")[0], separator="\t")
    new = getattr(ldscope, verb)({"third": gwas.with_columns(pl.col("Z") * 1.1)}, **options)
    assert ldscope.meta([release / "pairs", new]).traits["trait"].to_list() == [
        "one",
        "other",
        "third",
    ]


@each("release", RELEASES)
def test_old_results_make_a_report(release, tmp_path):
    folders = [folder for folder in RESULTS if folder.parent == release]
    ldscope.report(folders, out=tmp_path / "all.html")
    page = (tmp_path / "all.html").read_text()
    assert all(text in page for text in ("<figure", "near_pos", "enhancer", "other"))


@each("folder", [folder for folder in RESULTS if folder.parent.name == "result-1"])
def test_the_sentences_of_format_1_become_notices(folder, tmp_path):
    old, result = json.loads((folder / "result.json").read_text()), ldscope.load_result(folder)
    pairs = {f"{pair['trait1']} with {pair['trait2']}": pair for pair in old.get("pairs", ())}
    page = html.unescape(re.sub("</?code>", "`", ldscope.report(result).html))
    for subject, record in ({None: old} | old["traits"] | pairs).items():
        said = [notice for name, notice in result.notices if name == subject]
        coded = {
            diagnosis["message"]: diagnosis["code"] for diagnosis in record.get("diagnoses", ())
        }
        warnings = {*coded, *(record["notes"] if subject is None else record.get("warnings", ()))}
        assert sorted(map(str, said)) == sorted({*record.get("notes", ()), *warnings})
        assert {str(notice) for notice in said if notice.level == "warning"} == warnings
        assert coded.items() <= {str(notice): notice.code for notice in said}.items()
        for text in map(str, said):
            assert text in page and (f"{subject}: {text}" if subject else text) in result.notes
    assert ldscope.load_result(result.save(tmp_path / "again")).notes == result.notes


def test_the_methods_of_format_1_still_say_why_products_were_not_used():
    result = ldscope.load_result(HERE / "result-1/pairs")
    trait, sentence = result.record["traits"]["one"], "The estimator is chi2, not products: why."
    trait |= {"estimator": "chi2", "fallback": "why", "notes": [*trait["notes"], sentence]}
    assert ("one", Notice("no_products", "info", {"text": sentence})) in result.notices
    assert sentence in methods_paragraph(result)


def assert_same_estimates(old, new, same_blocks=True):
    """Each estimate to 0.001 of its standard error, and on the same blocks that error too."""
    compared, changed = 0, set()
    if old.record["format_version"] == 1:
        changed = CHANGED_SINCE_1
    for name, table in old.tables.items():
        for column in (c for c in table.columns if f"{c}_se" in table and c not in changed):
            se = table[f"{column}_se"].fill_null(0).to_numpy()
            for quantity in (column, f"{column}_se") if same_blocks else (column,):
                was, now = (t[quantity].to_numpy() for t in (table, new.tables[name]))
                same = np.isclose(now, was, rtol=1e-6, atol=1e-3 * se + 1e-14, equal_nan=True)
                if changed and name in ("comparison", "differences"):  # it left a noisy xi blank
                    same |= np.isnan(was) & table["quantity"].str.starts_with("xi").to_numpy()
                assert same.all(), (old.record["analysis"], name, quantity, was, now)
                compared += np.isfinite(was).sum()
    assert compared


def test_scoring_again_after_an_upgrade_keeps_a_finished_store(tmp_path, monkeypatch):
    bed, out = write_bed(tmp_path / "panel", random_panel(1, 40, 100)), tmp_path / "scores"
    with monkeypatch.context() as patch:
        patch.setattr("ldscope.scoring.plan.__version__", "0.0.1")
        old = ldscope.score(bed, out, model="base")
    before = contents(out)
    assert_frame_equal(all_scores(ldscope.score(bed, out, model="base")), all_scores(old))
    ldscope.score(bed, out, model="base", shard="1/2")
    with pytest.raises(InputError, match=r"differs in: .*window"):
        ldscope.score(bed, out, model="base", window="1kb")
    assert contents(out) == before

    shutil.rmtree(out / "shard-00001")  # two releases' shards are never mixed
    with pytest.raises(InputError, match=r"begun by ldscope 0\.0\.1"):
        ldscope.score(bed, out, model="base")
