"""No output destroys an input, a store, another command's result or a user's file."""

import gzip
import shutil
from pathlib import Path

import pytest

import ldscope

RELEASES = Path(__file__).parents[1] / "releases"
TRAITS = [RELEASES / "result-1" / f"{name}.sumstats.gz" for name in ("one", "other")]
STORE = RELEASES / "store-1" / "scores"
WRITERS = {
    "export": lambda out: ldscope.export(STORE, out),
    "munge": lambda out: ldscope.munge(TRAITS[0], out),
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", WRITERS)
def test_a_file_of_another_kind_stays(tmp_path, command):
    shutil.copytree(STORE, tmp_path / "store")
    shutil.copytree(RELEASES / "result-1" / "h2", tmp_path / "h2")
    (tmp_path / "notes.gz").write_bytes(gzip.compress(b"SNP\tA1\tA2\tZ\tN\tmine\n"))
    for name in ("cut.gz", "cut.xz", "cut.bz2", "cut.zst"):
        (tmp_path / name).write_bytes(b"\x1f\x8b\x08 not what its name says")
    (tmp_path / "link.tsv").symlink_to(tmp_path / "store" / "manifest.json")
    before = contents(tmp_path)
    for path in [*before, tmp_path / "store"]:
        with pytest.raises(ldscope.InputError, match=r"would be lost|is a folder"):
            WRITERS[command](path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["out.tsv", "out.gz"])
@pytest.mark.parametrize("command", WRITERS)
def test_an_empty_file_and_an_earlier_output_are_replaced(tmp_path, command, name):
    (out := tmp_path / name).touch()
    WRITERS[command](out)
    first = out.stat()
    WRITERS[command](out)
    assert first.st_size > 0
    assert out.stat().st_ino != first.st_ino


def test_another_commands_result_stays(tmp_path):
    options = {"scores": STORE, "report": False, "threads": 1}
    h2 = ldscope.h2(TRAITS, out=tmp_path, **options)
    before = contents(tmp_path)
    for write in (
        lambda: ldscope.interactions(TRAITS, out=tmp_path, **options),
        lambda: ldscope.rg(TRAITS, out=tmp_path, **options),
        lambda: ldscope.meta(h2).save(tmp_path, report=False),
    ):
        with pytest.raises(ldscope.InputError, match="holds a result of `h2`"):
            write()
    assert contents(tmp_path) == before


def test_a_simulation_keeps_the_list_that_it_reads(tmp_path):
    size = {"people": 50, "snps": 200, "threads": 1}
    snps = ldscope.simulate(out=tmp_path, **size).sumstats["rep0001"]
    with pytest.raises(ldscope.InputError, match="part of the simulation"):
        ldscope.simulate(out=tmp_path, extract=snps, **size)


def test_the_ldsc_scripts_keep_their_inputs_and_the_panel(run, tmp_path):
    for name in ("panel.bed", "panel.bim", "regions.bed", "trait.log"):
        (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    given = ["--bimfile", tmp_path / "panel.bim", "--bed-file", tmp_path / "regions.bed"]
    for program, *arguments in (
        ["make_annot.py", *given, "--annot-file", tmp_path / "panel.bed"],
        ["munge_sumstats.py", "--sumstats", tmp_path / "trait.log", "--out", tmp_path / "trait"],
    ):
        assert "would be lost" in run(*arguments, status=1, program=program).stderr
    assert contents(tmp_path) == before
