"""An input that changes, between runs or during one, is never mixed into a store."""

import gzip
import os

import numpy as np
import pytest
from fault_runs import contents, score
from panels import random_panel, write_bed
from scipy.sparse import coo_matrix, save_npz

import ldscope
from ldscope import InputError
from ldscope.scoring import run


@pytest.fixture
def bed(tmp_path):
    panels = (random_panel(seed, 40, 70, chromosome=str(seed)) for seed in (1, 2))
    return write_bed(tmp_path / "panel", *panels)


def rewrite(file, data):
    later = file.stat().st_mtime_ns + 10**9  # some clocks tick too slowly for a test
    file.write_bytes(data)
    os.utime(file, ns=(later, later))


def test_a_shard_is_not_kept_if_its_genotypes_changed(bed, tmp_path, monkeypatch):
    right, out, calls = score(bed, tmp_path / "right").path, tmp_path / "store", bed.read_bytes()
    score_shard = run.score_shard

    def change_second(job, *arguments):
        if job.shard.number == 2:
            rewrite(bed, calls[:-20] + calls[-20:][::-1])
        return score_shard(job, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(run, "score_shard", change_second)
        with pytest.raises(InputError, match=r"panel\.bed changed"):
            score(bed, out)
    assert [folder.name for folder in out.glob("shard-*")] == ["shard-00001"]
    with pytest.raises(InputError, match="made another way"):
        score(bed, out)
    rewrite(bed, calls)
    assert contents(score(bed, out).path) == contents(right)


@pytest.mark.parametrize("name", ["panel.bed", "panel.bim", "keep"])
def test_no_plan_is_made_from_a_file_that_changed(bed, tmp_path, monkeypatch, name):
    (keep := tmp_path / "keep").write_bytes(bed.with_suffix(".fam").read_bytes())
    plan = run.plan

    def change(*arguments):
        rewrite(tmp_path / name, (tmp_path / name).read_bytes())
        return plan(*arguments)

    monkeypatch.setattr(run, "plan", change)
    with pytest.raises(InputError, match=f"{name} changed"):
        score(bed, tmp_path / "store", keep=keep)
    assert not (tmp_path / "store").exists()


def test_ld_matrices_of_one_size_are_told_apart(tmp_path):
    matrix, out = tmp_path / "chr1_1_3000001.npz", tmp_path / "store"
    table = b"rsid chromosome position allele1 allele2\nrs1 1 100 A G\nrs2 1 200 C T\n"
    matrix.with_suffix(".gz").write_bytes(gzip.compress(table))

    def save(r):
        save_npz(matrix, coo_matrix(np.array([[0.5, 0], [r, 0.5]], np.float32)), compressed=False)
        return matrix.stat().st_size

    size = save(0.3)
    ldscope.score(matrix, out, threads=1)
    assert save(0.6) == size
    with pytest.raises(InputError, match="differs in: inputs"):
        ldscope.score(matrix, out, threads=1)
    save(0.3)
    ldscope.score(matrix, out, threads=1)


def test_a_store_that_cannot_be_written_is_explained(bed):
    with pytest.raises(InputError, match="Cannot write in"):
        score(bed, bed / "store")
