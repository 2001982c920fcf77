"""Array jobs, kills, full disks and flipped bytes end in the right scores or a clear error."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
from fault_runs import SHARDS, contents, finished, score
from genotype_files import write_panel
from hypothesis import given
from hypothesis import strategies as st
from panels import all_scores, random_panel, write_bed

import ldscope
from ldscope import InputError, drafts
from ldscope.formats.genotypes.spool import SpooledFile
from ldscope.scoring.cost import Share
from ldscope.scoring.inputs.genotypes import GenotypeInput
from ldscope.store import checksums, reader
from ldscope.store.reader import ScoreStore

FILES = ["scores", "snps", "pairs", "moments", "r", "local_ld"]
FILES = [*(f"{name}.parquet" for name in FILES), "sums.json", "checksums.json"]


def panels():
    return [random_panel(seed, 40, 70 * seed, chromosome=str(seed)) for seed in (1, 2, 3)]


@pytest.fixture(scope="module")
def bed(tmp_path_factory):
    return write_bed(tmp_path_factory.mktemp("panel") / "panel", *panels())


@pytest.fixture(scope="module")
def original(bed):
    store = score(bed, bed.with_name("store"))
    assert len(store.manifest.shards) == SHARDS
    return store


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original.path, tmp_path / "store")


def fault_run(name, bed, folder, prefix=()):
    script = Path(__file__).parents[1] / "fault_runs.py"
    command = [*prefix, sys.executable, script, name, bed, folder]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def flip(file, at=None):
    data = bytearray(file.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 1
    file.write_bytes(data)


@given(st.lists(st.floats(0, 100), min_size=1, max_size=30), st.integers(1, 40))
def test_shares_are_balanced_and_hold_each_shard_once(costs, count):
    shares = [Share(number, count).of(costs) for number in range(1, count + 1)]
    assert sorted(item for share in shares for item in share) == list(range(len(costs)))
    loads = [sum(costs[item] for item in share) for share in shares]
    assert max(loads) - min(loads) <= max(costs) + 1e-9


@pytest.mark.parametrize("text", ["0/4", "5/4", "3", "1/0", "a/b", "-1/2", "/4", ""])
def test_a_bad_share_is_refused(bed, tmp_path, text):
    with pytest.raises(InputError, match="count from 1"):
        ldscope.score(bed, tmp_path / "store", shard=text)
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("count", [2, 5])
def test_an_array_gives_the_same_bytes_and_reads_the_panel_once(
    bed, original, tmp_path, monkeypatch, count
):
    out = tmp_path / "store"
    for number in range(count, 0, -1):
        score(bed, out, shard=f"{number}/{count}", threads=1 + number % 3)
        monkeypatch.delattr(GenotypeInput, "moments", raising=False)
        with pytest.raises(InputError, match="unfinished"):
            ScoreStore.open(out)
    before = finished(out)
    score(bed, out)
    assert len(before) == SHARDS and finished(out) == before
    assert contents(out) == contents(original.path)


def test_the_command_runs_a_share(bed, tmp_path, run):
    process = run("score", bed, "--out", tmp_path / "s", "--model", "base", "--shard", "2/3")
    assert "Job 2 of 3 is done" in process.stderr
    with pytest.raises(InputError, match="lacks 2 of 3 shards"):
        ldscope.inspect(tmp_path / "s")


def test_a_vcf_is_decoded_once_and_its_kept_copy_is_verified(tmp_path, monkeypatch):
    vcf, out = tmp_path / "panel.vcf.gz", tmp_path / "store"
    write_panel(vcf, panels()[0])
    expected = contents(score(vcf, tmp_path / "plain").path)
    score(vcf, out, shard="2/2")
    flip(next(out.glob("first-pass/*/moments-*")))
    score(vcf, out, shard="2/2")
    flip(next(out.glob("first-pass/*/*.rows")))
    with pytest.raises(InputError, match="damaged"):
        score(vcf, out, shard="1/2")
    score(vcf, out, shard="2/2")
    monkeypatch.delattr(SpooledFile, "variants")
    assert contents(score(vcf, out).path) == expected


@pytest.mark.parametrize("shard", [None, "2/3"])
def test_changed_calls_are_refused_though_size_and_date_are_kept(tmp_path, shard):
    bed, out = write_bed(tmp_path / "panel", *panels()), tmp_path / "store"
    score(bed, out, shard="1/3")
    before, stat = finished(out), bed.stat()
    with pytest.raises(InputError, match="differs in: window"):
        score(bed, out, shard=shard, window="1kb")
    flip(bed)
    os.utime(bed, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    with pytest.raises(InputError, match=r"differs in: .*inputs"):
        score(bed, out, shard=shard)
    assert finished(out) == before


def test_changed_positions_in_a_vcf_are_refused(tmp_path):
    vcf, panel = tmp_path / "panel.vcf.gz", panels()[0]
    write_panel(vcf, panel)
    score(vcf, tmp_path / "store")
    panel.bp[-1] += 1
    write_panel(vcf, panel)
    with pytest.raises(InputError, match="differs in: inputs"):
        score(vcf, tmp_path / "store")


def test_sigkill_at_50_random_moments(bed, tmp_path):
    seen = fault_run("kills", bed, tmp_path)
    assert seen["kills"] == 50 and seen["in_writing"] >= 10 and seen["in_scoring"] >= 10
    assert seen["after_a_shard"] >= 10


def test_jobs_that_start_together_on_the_same_shards(bed, tmp_path):
    assert fault_run("races", bed, tmp_path) == {"passes": 1}


def test_a_file_size_limit(bed, tmp_path):
    assert fault_run("size_limits", bed, tmp_path)["errors"] >= 3


def test_a_full_disk(bed, tmp_path):
    prefix = ["unshare", "--user", "--map-root-user", "--mount"]
    probe = [*prefix, "mount", "-t", "tmpfs", "tmpfs", tmp_path]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted here")
    seen = fault_run("full_disks", bed, tmp_path, prefix)
    assert seen["errors"] >= 3 and seen["after_a_shard"] >= 1


def test_every_file_is_flushed_before_it_has_its_name(bed, tmp_path, monkeypatch):
    out, flushed = tmp_path / "store", set()

    def fsync(descriptor):
        named = [*out.glob("*.json"), *out.glob("shard-*"), *out.glob("shard-*/*")]
        flushed.update({os.fstat(descriptor).st_ino} - {path.stat().st_ino for path in named})

    monkeypatch.setattr(os, "fsync", fsync)
    score(bed, out)
    assert {path.stat().st_ino for path in (out, *out.rglob("*"))} <= flushed


def test_only_dead_drafts_are_cleared(tmp_path):
    elsewhere, silent = (tmp_path / f"{drafts.PREFIX}machine-{n}" for n in (1, 2))
    with drafts.draft(tmp_path) as live:
        for folder in (elsewhere, silent, live.with_name(live.name + "-dead")):
            shutil.copytree(live, folder)
        long_ago = time.time() - drafts.SILENT_SECONDS - 1
        for file in (*silent.iterdir(), *live.iterdir()):
            os.utime(file, (long_ago, long_ago))
        drafts.sweep(tmp_path)
        assert set(tmp_path.iterdir()) == {live, elsewhere}


@pytest.mark.parametrize(
    "name", [*(f"shard-00002/{n}" for n in FILES), "plan.json", "manifest.json"]
)
def test_a_flipped_byte_is_named_and_repaired(bed, original, copy, tmp_path, name):
    flip(copy / name)
    before, part = finished(copy), name.split("/")[0]
    trait = all_scores(original).select("SNP", "A1", "A2", N=1000, Z=1.0)
    for use in (
        lambda: ldscope.inspect(copy),
        lambda: ldscope.export(copy, tmp_path / "out.tsv"),
        lambda: ldscope.h2(trait, scores=copy),
    ):
        with pytest.raises(InputError, match=f"{part} is damaged"):
            use()
    assert not (tmp_path / "out.tsv").exists()
    score(bed, copy)
    assert contents(copy) == contents(original.path)
    assert {folder for folder, _ in before - finished(copy)} <= {part}


def test_damage_after_a_first_read_is_still_found(copy):
    store = ScoreStore.open(copy)
    shard = store.manifest.shards[0]
    store.scores(shard, ["BP"])
    file = copy / shard.folder / "scores.parquet"
    flip(file, file.stat().st_size // 2)
    with pytest.raises(InputError, match="shard-00001 is damaged"):
        store.scores(shard, ["BP"])


def test_a_shard_or_a_plan_of_another_run_is_not_mixed_in(bed, original, copy, tmp_path):
    other = score(bed, tmp_path / "other", window="1kb").path
    shutil.copytree(other / "shard-00002", copy / "shard-00002", dirs_exist_ok=True)
    with pytest.raises(InputError, match="shard-00002 is damaged"):
        ScoreStore.open(copy)
    assert contents(score(bed, copy).path) == contents(original.path)
    (copy / "plan.json").unlink()
    with pytest.raises(InputError, match="made another way"):
        score(bed, copy, window="1kb")


def test_a_large_store_verifies_the_files_that_are_read(original, copy, monkeypatch):
    monkeypatch.setattr(reader, "CHECKED_WHOLE", 0)
    damaged, sound = original.manifest.shards[:2]
    flip(copy / damaged.folder / "scores.parquet", 100)
    store = ScoreStore.open(copy)
    assert store.scores(sound).equals(original.scores(sound))
    with pytest.raises(InputError, match=damaged.folder):
        store.scores(damaged, ["ld:base"])


def test_every_byte_has_its_checksum(tmp_path):
    file = tmp_path / "table.parquet"
    table = pl.DataFrame({"é": ["a", "b", "a"], "x": [1.0, 2, 3], "^l.*$": [[1], [], [2, 3]]})
    table.write_parquet(file, row_group_size=2)
    entry = checksums.of_file(file)
    for at in range(entry["size"]):
        flip(file, at)
        assert not checksums.matches(file, entry)
        flip(file, at)
