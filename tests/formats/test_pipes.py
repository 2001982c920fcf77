"""Pipes in place of files."""

import gzip
import os
import subprocess
import sys
import tempfile
import threading

import polars as pl
import pytest

import ldscope
from ldscope.errors import InputError
from ldscope.formats.files import digest, keeping_copies
from ldscope.formats.snp_table import read_snp_list

GWAS = "SNP\tA1\tA2\tZ\tN\nrs1\tA\tG\t{}\t1000\nrs2\tC\tT\t-0.5\t1000\n"


@pytest.fixture
def piped(tmp_path):
    os.mkfifo(pipe := tmp_path / "height")

    def piped(content):
        threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
        return pipe

    return piped


def test_each_call_reads_what_the_pipe_brings(piped, tmp_path):
    for z, pack in ((1.5, bytes), (0.25, gzip.compress)):
        munged = ldscope.munge(piped(pack(GWAS.format(z).encode())), tmp_path / "out")
        assert pl.read_csv(munged.path, separator="\t")["Z"].to_list() == [z, -0.5]


def test_ldscs_scripts_read_standard_input(tmp_path):
    script = "from ldscope.cli.ldsc.annot import main; main()"
    (tmp_path / "p.bim").write_text("1 rs1 0 5 A G\n1 rs2 0 50 A G\n")
    flags = ["--bed-file", "/dev/stdin", "--bimfile", "p.bim", "--annot-file", "a.annot"]
    command = [sys.executable, "-c", script, *flags]
    subprocess.run(command, input=b"chr1\t10\t90\n", cwd=tmp_path, check=True)
    assert (tmp_path / "a.annot").read_text().split() == ["ANNOT", "0", "1"]


def test_an_error_names_the_pipe(piped, tmp_path):
    with pytest.raises(InputError, match="height has 'oops' for Z"):
        ldscope.munge(piped(GWAS.format("oops").encode()), tmp_path / "out")


def test_the_copy_has_the_pipes_digest_and_is_removed(piped, tmp_path, monkeypatch):
    (copies := tmp_path / "copies").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(copies))
    (file := tmp_path / "list").write_bytes(b"rs1\nrs2\n")
    with keeping_copies():
        pipe = piped(b"rs1\nrs2\n")
        assert digest(pipe) == digest(file)
        assert read_snp_list(pipe).to_list() == ["rs1", "rs2"]
        assert len(list(copies.iterdir())) == 1
    assert not list(copies.iterdir())
    with pytest.raises(InputError, match="workers cannot read"):
        read_snp_list(pipe)
