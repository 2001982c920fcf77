"""The store gives back what was written, and is never taken for whole when it is not."""

import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import all_scores, random_panel, write_bed

import ldscope
from ldscope import InputError
from ldscope.model.pairset import PairSet
from ldscope.store.checksums import sealed
from ldscope.store.reader import ScoreStore


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    panels = [random_panel(seed, 40, 120, chromosome=str(seed)) for seed in (1, 2, 3)]
    return write_bed(tmp_path_factory.mktemp("panel") / "panel", *panels)


@pytest.fixture(scope="module")
def original(bed):
    return ldscope.score(bed, bed.with_name("store"), derived="alt")


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original.path, tmp_path / "store")


def test_a_store_opens_as_it_was_written(original, copy):
    opened = ScoreStore.open(copy)
    assert opened.manifest == original.manifest
    assert opened.sums.to_json() == original.sums.to_json()
    assert sorted(p.name for p in copy.iterdir())[:3] == [
        "manifest.json",
        "plan.json",
        "shard-00001",
    ]


@given(st.sets(st.tuples(st.integers(0, 300), st.integers(1, 300))))
def test_packed_pairs_come_back(steps):
    pairs = sorted((first, first + step) for first, step in steps)
    first, second = np.array(pairs, np.int32).reshape(-1, 2).T
    packed = PairSet.from_frame(PairSet.pack(4, first, second).to_frame())
    assert list(zip(*packed.unpack(), strict=True)) == [(4, *pair) for pair in pairs]


@given(data=st.data())
def test_any_cut_short_file_is_refused(original, tmp_path_factory, data):
    copy = shutil.copytree(original.path, tmp_path_factory.mktemp("cut") / "store")
    file = data.draw(st.sampled_from([copy / "manifest.json", *sorted(copy.glob("*/*.parquet"))]))
    whole = file.read_bytes()
    file.write_bytes(whole[: int(data.draw(st.floats(0, 0.999)) * len(whole))])
    with pytest.raises(InputError, match="damaged"):
        ScoreStore.open(copy)


def test_repeating_the_command_computes_only_what_is_missing(bed, original, copy):
    shutil.rmtree(copy / "shard-00002")
    (copy / "manifest.json").unlink()
    written = (copy / "shard-00001/scores.parquet").stat().st_mtime_ns
    with pytest.raises(InputError, match="unfinished"):
        ldscope.inspect(copy)
    assert all_scores(ldscope.score(bed, copy, derived="alt")).equals(all_scores(original))
    assert (copy / "shard-00001/scores.parquet").stat().st_mtime_ns == written


def test_another_command_into_the_same_store_is_refused(bed, original, copy):
    with pytest.raises(InputError, match="differs in: window"):
        ldscope.score(bed, copy, derived="alt", window="1Mb")
    assert all_scores(ScoreStore.open(copy)).equals(all_scores(original))


def test_a_folder_of_other_files_is_left_alone(bed, tmp_path):
    (tmp_path / "thesis.txt").write_text("draft")
    with pytest.raises(InputError, match="not a score store"):
        ldscope.score(bed, tmp_path)
    assert [p.name for p in tmp_path.iterdir()] == ["thesis.txt"]


def test_a_newer_format_asks_for_an_upgrade(copy):
    record = json.loads((copy / "manifest.json").read_text())
    (copy / "manifest.json").write_bytes(sealed(record | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        ScoreStore.open(copy)


def test_keys_that_a_later_release_adds_are_passed_over(original, copy):
    record = json.loads((copy / "manifest.json").read_text())
    for part in (record, record["sums"], record["alpha_grid"], *record["shards"]):
        part["later"] = 1
    record["snp_terms"][0]["later"] = record["pair_terms"][0]["later"] = 1
    (copy / "manifest.json").write_bytes(sealed(record))
    assert ScoreStore.open(copy).manifest == original.manifest


def test_the_one_list_of_notes_of_release_0_1_0_is_split(copy):
    on_totals = ("x has no .l2.M files, so h2_all is blank.", "Its terms are taken not to overlap.")
    other = ("The name of x has no win_<SNPs>, so the window is left blank.",)
    record = json.loads((copy / "manifest.json").read_text())
    (copy / "manifest.json").write_bytes(sealed(record | {"notes": on_totals + other}))
    manifest = ScoreStore.open(copy).manifest
    assert (manifest.notes, manifest.notes_on_totals) == (other, on_totals)
    assert manifest.to_json()["notes"] == other + on_totals


@pytest.mark.parametrize("name", ["manifest.json", "plan.json"])
def test_another_programs_record_does_not_make_a_store(original, tmp_path, name):
    (tmp_path / name).write_text('{"files": []}')
    with pytest.raises(InputError, match="is not a score store"):
        ldscope.inspect(tmp_path)
    ldscope.export(original, tmp_path / "x", format="ldsc")
    assert ldscope.inspect(tmp_path).store.manifest.n_scored == original.manifest.n_scored


@pytest.mark.parametrize(("option", "name"), [("weights", "weights-eur"), ("frq", "frq-eur")])
def test_an_empty_folder_named_like_reference_data(original, tmp_path, monkeypatch, option, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()
    with pytest.raises(InputError, match="is not a score store or a known kind of file"):
        ldscope.import_scores(original.path, out=tmp_path / "out", **{option: name})


@pytest.mark.parametrize("name", ["scores.parquet", "pairs.parquet", "sums.json"])
@pytest.mark.parametrize("share", [None, 0, 0.5])
def test_repeating_the_command_mends_a_damaged_shard(bed, original, copy, name, share):
    file = copy / "shard-00002" / name
    whole = file.read_bytes()
    file.unlink()
    if share is not None:
        file.write_bytes(whole[: int(share * len(whole))])
    ldscope.score(bed, copy, derived="alt")
    assert file.read_bytes() == whole
    assert all_scores(ScoreStore.open(copy)).equals(all_scores(original))


def test_export_follows_a_link_and_leaves_a_pipe_alone(original, tmp_path):
    (tmp_path / "link.tsv").symlink_to(tmp_path / "table.tsv")
    ldscope.export(original, tmp_path / "link.tsv")
    assert (tmp_path / "table.tsv").read_text().startswith("CHR")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="pipe or a device"):
        ldscope.export(original, tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()
