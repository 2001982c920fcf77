"""Reference data, from a mirror that each test starts on the loopback address."""

import bz2
import gzip
import hashlib
import io
import json
import socket
import subprocess
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ldscope
from ldscope import InputError, progress
from ldscope.formats.files import expand
from ldscope.formats.genetic_map import read_genetic_map
from ldscope.store.reference import locate, resolve
from ldscope.store.reference.catalogue import KINDS, UnusableError, catalogue, find
from ldscope.store.reference.download import unpack

SCORES = (".l2.ldscore.gz", ".l2.M_5_50")
PLINK = (".bed", ".bim", ".fam")


def by_chromosome(stem, suffixes=("",)):
    names = [stem.replace("@", str(c)) + suffix for c in range(1, 23) for suffix in suffixes]
    return {name: name.encode() for name in names}


def tar(files, compress=gzip.compress):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, Path):
                member.type, member.linkname, content = tarfile.SYMTYPE, str(content), b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return compress(buffer.getvalue())


PANEL = by_chromosome("any folder/1000G.EUR.QC.@", PLINK)
MAPS = by_chromosome("chr@.b37.gmap.gz")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = "https:/" + self.path
        self.server.asked.append(url)
        self.server.agents.add(self.headers["User-Agent"])
        if url not in self.server.bodies:
            return self.send_error(404)
        body = self.server.bodies[url]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.server.proceed.wait(20)
        self.wfile.write(body[: len(body) // 2] if url in self.server.cut_short else body)

    def log_message(self, *arguments):
        pass


class Mirror(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.bodies, self.sums, self.asked, self.cut_short = {}, {}, [], set()
        self.agents, self.proceed = set(), threading.Event()
        self.proceed.set()

    def publish(self, name, body):
        """Serve an entry's file, and list its checksum as its publisher does."""
        download = catalogue()[name].download
        self.bodies[download.url] = body
        if download.checksums:
            sums = self.sums.setdefault(download.checksums, {})
            sums[download.file_name] = hashlib.md5(body).hexdigest()
            record = {"files": [{"key": f, "checksum": f"md5:{md5}"} for f, md5 in sums.items()]}
            lines = "".join(f"{md5}  {f}\n" for f, md5 in sums.items())
            listing = json.dumps(record) if "zenodo" in download.url else lines
            self.bodies[download.checksums] = listing.encode()
        return download.url


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LDSCOPE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


@pytest.fixture
def mirror(cache, monkeypatch):
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("LDSCOPE_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("LDSCOPE_OFFLINE")
        yield server
        server.proceed.set()
        server.shutdown()


def kept(cache):
    return [path.name for path in cache.iterdir() if path.suffix != ".lock"]


def test_get_downloads_once_and_prints_the_path(mirror, cache, run):
    url = mirror.publish("1000g-eur", body := tar(PANEL))
    first, second = (run("reference", "get", "1000g-eur") for _ in range(2))
    path = cache / "sldsc-eur-plink/data/any folder/1000G.EUR.QC.@.bed"
    assert first.stdout == second.stdout == f"{path}\n"
    assert "ldscope score 1000g-eur" in second.stderr
    assert resolve("1000g-eur", "panel") == str(path)
    assert expand(path)["11"].read_bytes() == PANEL["any folder/1000G.EUR.QC.11.bed"]
    assert mirror.asked.count(url) == 1
    receipt = json.loads((cache / "sldsc-eur-plink/receipt.json").read_text())
    assert receipt["sha256"] == hashlib.sha256(body).hexdigest()
    rows = run("reference", "list").stdout.splitlines()
    assert [row.split()[0] for row in rows[1:]] == list(catalogue())
    assert [row.split()[0] for row in rows if " yes " in row] == ["1000g-eur"]


def test_a_score_set_brings_its_weights_and_frequencies_from_nested_archives(mirror, cache):
    inner = {
        "GRCh38/baselineLD_v2.2.tgz": by_chromosome("v2.2/baselineLD.@", SCORES),
        "GRCh38/weights.tgz": by_chromosome("w/weights.hm3_noMHC.@", SCORES[:1]),
        "GRCh38/plink_files.tgz": by_chromosome("p/1000G.EUR.hg38.@", (*PLINK, ".frq")),
    }
    url = mirror.publish("1000g-eur-hg38", tar({name: tar(f) for name, f in inner.items()}))
    found, folder = locate("baseline-ld-eur-hg38"), cache / "sldsc-grch38/data/GRCh38"
    assert found.scores == f"{folder}/v2.2/baselineLD.@"
    assert found.weights == f"{folder}/w/weights.hm3_noMHC.@"
    assert found.frq == f"{folder}/p/1000G.EUR.hg38.@"
    assert resolve("1000g-eur-hg38") == f"{found.frq}.bed"
    assert mirror.asked.count(url) == 1


def test_a_single_file_is_checked_against_md5sums_and_reports_progress(mirror):
    mirror.publish("gencode-hg19", body := gzip.compress(b"genes\n"))
    steps = []
    with progress.listening(lambda task: steps.append((task.done, task.total))):
        found = ldscope.reference_get("gencode-hg19")
    assert Path(found.path).read_bytes() == body
    assert steps[0] == (len(body), len(body))


def test_a_map_can_be_read(mirror):
    text = gzip.compress(b"pos\tchr\tcM\n100\t2\t0\n900\t2\t0.5\n")
    mirror.publish("map-hg19", tar(dict.fromkeys([*MAPS, "chrX_par1.b37.gmap.gz"], text)))
    assert read_genetic_map(resolve("map-hg19"), "2")[1].tolist() == [0, 0.5]


def test_an_ancestral_genome_comes_from_bzip2(mirror):
    files = by_chromosome("e71/homo_sapiens_ancestor_@", (".fa", ".bed"))
    others = {"e71/homo_sapiens_ancestor_GL000191.1.fa": b"", "e71/._x_ancestor_1.fa": b""}
    mirror.publish("ancestral-hg19", tar(files | others, bz2.compress))
    assert resolve("ancestral-hg19").endswith("e71/homo_sapiens_ancestor_@.fa")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("checksum", "not its publisher's"),
        ("unlisted", "has no checksum in the list"),
        ("cut", "broke off"),
        ("404", "answered 404"),
    ],
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(mirror, cache, fault, message):
    url = mirror.publish("1000g-eur", tar(PANEL))
    if fault == "checksum":
        mirror.bodies[url] = tar(PANEL | {"extra": b""})
    elif fault == "unlisted":
        mirror.bodies[catalogue()["1000g-eur"].download.checksums] = b"<html>Busy</html>"
    elif fault == "cut":
        mirror.cut_short.add(url)
    else:
        del mirror.bodies[url]
    with pytest.raises(InputError, match=f"{message}.*by-hand"):
        resolve("1000g-eur")
    assert kept(cache) == []
    mirror.cut_short.clear()
    mirror.publish("1000g-eur", tar(PANEL))
    assert len(expand(resolve("1000g-eur"))) == 22


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"\n<!DOCTYPE html><title>Sign in</title>", "is a web page"),
        (b"", "is empty"),
        (tar(MAPS)[:-4], "cut short"),
        (tar(MAPS)[:-8] + bytes(4) + tar(MAPS)[-4:], "CRC"),
        (tar({"README": b"moved"}), "none among README"),
        (tar(dict(list(MAPS.items())[:-1])), "lacks chr22"),
        (tar(MAPS | by_chromosome("old/chr@.b36.gmap.gz")), "several"),
    ],
    ids=["html", "empty", "short", "crc", "other", "incomplete", "ambiguous"],
)
def test_without_a_checksum_the_archive_itself_is_checked(mirror, cache, body, message):
    mirror.publish("map-hg19", body)
    with pytest.raises(InputError, match=message):
        resolve("map-hg19")
    assert kept(cache) == []


@pytest.mark.parametrize("name", ["../../../../escaped", "{}/escaped"])
def test_a_member_outside_the_folder_is_refused(mirror, cache, tmp_path, name):
    mirror.publish("map-hg19", tar(MAPS | {name.format(tmp_path): b"x"}))
    with pytest.raises(InputError, match="outside its own folder"):
        resolve("map-hg19")
    assert kept(cache) == []
    assert not list(tmp_path.rglob("escaped"))


def test_links_are_not_made(mirror, cache, tmp_path):
    mirror.publish("map-hg19", tar(MAPS | {"link": tmp_path, "link/escaped": b"x"}))
    resolve("map-hg19")
    assert not (tmp_path / "escaped").exists()
    assert not any(path.is_symlink() for path in cache.rglob("*"))


def test_offline_the_message_says_where_to_put_the_file(mirror, cache, monkeypatch, run):
    by_hand = cache / "by-hand/genetic_maps.b37.tar.gz"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("LDSCOPE_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        message = run("reference", "get", "map-hg19", status=1).stderr
        assert "could not be reached" in message
        assert f"save it as {by_hand}" in message
        by_hand.parent.mkdir()
        by_hand.write_bytes(tar(MAPS))
        assert len(expand(resolve("map-hg19"))) == 22
    assert by_hand.exists()


def test_a_cut_short_list_placed_by_hand_is_refused_and_kept(cache):
    (cache / "by-hand").mkdir(parents=True)
    (by_hand := cache / "by-hand/hm3_no_MHC.list.txt").write_text("rs1\n")
    with pytest.raises(InputError, match=r"not its publisher's.*Remove"):
        resolve("hapmap3")
    assert by_hand.exists()


def test_downloads_can_be_forbidden(mirror, monkeypatch):
    monkeypatch.setenv("LDSCOPE_OFFLINE", "1")
    with pytest.raises(InputError, match="LDSCOPE_OFFLINE"):
        locate("ldsc-eur")
    assert mirror.asked == []


def test_a_damaged_cache_is_mended(mirror):
    mirror.publish("map-hg19", tar(MAPS))
    file = expand(resolve("map-hg19"))["3"]
    original = file.read_bytes()
    file.write_bytes(original[:-1])
    resolve("map-hg19")
    assert file.read_bytes() == original
    file.write_bytes(original[::-1])
    ldscope.reference_get("map-hg19")
    assert file.read_bytes() == original


def test_a_users_folder_in_the_cache_is_left_alone(mirror, cache):
    (cache / "gencode-19").mkdir(parents=True)
    (notes := cache / "gencode-19/notes.txt").write_text("mine")
    with pytest.raises(InputError, match="Move it away"):
        resolve("gencode-hg19")
    assert notes.read_text() == "mine"


def start_get(name):
    command = [Path(sys.executable).with_name("ldscope"), "reference", "get", name]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_second_process_waits_and_survives_the_first_being_killed(mirror, cache):
    url = mirror.publish("map-hg19", tar(MAPS))
    mirror.proceed.clear()
    with start_get("map-hg19") as first:
        while url not in mirror.asked and first.poll() is None:
            time.sleep(0.01)
        with start_get("map-hg19") as second:
            assert "Waiting" in second.stderr.readline()
            first.kill()
            mirror.proceed.set()
            assert len(expand(second.communicate()[0].strip())) == 22
    assert kept(cache) == ["shapeit4-maps-b37"]


def test_callers_at_once_share_one_download(mirror):
    url = mirror.publish("map-hg19", tar(MAPS))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(resolve, ["map-hg19"] * 4))) == 1
    assert mirror.asked == [url]


def test_paths_and_local_namesakes_are_not_downloaded(mirror):
    Path("hapmap3").touch()
    Path("ldsc-eur.22.l2.ldscore.gz").touch()
    Path("1000g-eur.bed").touch()
    for text in ("hapmap3", "1000g-eur", "mistyped/chr@.bed"):
        assert resolve(text) == text
    assert locate("ldsc-eur") is locate("mistyped") is None
    with pytest.raises(InputError, match="is a genotype panel, where a score set is needed"):
        locate("1000g-eas")
    with pytest.raises(InputError, match="Did you mean baseline-ld-eur"):
        ldscope.reference_get("baselineLD-EUR")
    assert mirror.asked == []


def test_the_catalogue_is_consistent_and_documented():
    page = (Path(__file__).parents[2] / "docs/formats/reference-data.md").read_text()
    for entry in catalogue().values():
        assert entry.kind in KINDS
        assert entry.download.url.startswith("https://")
        assert f"`{entry.name}`" in page
        for kind, name in (("weights", entry.weights), ("frq", entry.frq)):
            if name:
                assert (catalogue()[name].kind, catalogue()[name].build) == (kind, entry.build)


@given(st.lists(st.text("ab1 .[(+*", min_size=1, max_size=5), max_size=3))
def test_files_are_found_in_any_folder(folders):
    stem = "/".join([*folders, "LDscore.@"])
    assert find(catalogue()["ldsc-eur"], by_chromosome(stem, SCORES)) == stem


@settings(max_examples=30)
@given(st.data())
def test_no_beginning_of_an_archive_passes_for_the_whole(tmp_path_factory, data):
    body, folder = tar(MAPS), tmp_path_factory.mktemp("cut")
    (folder / "a.tgz").write_bytes(body[: data.draw(st.integers(0, len(body) - 1))])
    with pytest.raises(UnusableError):
        unpack(folder / "a.tgz", folder)


def test_a_fit_by_name_gives_ldscs_estimate(mirror, shared, run):
    folder = shared / "reference/genomewide"
    files = {path.name: path.read_bytes() for path in (folder / "eur_w_ld_chr").glob("*.l2.*")}
    for name, prefix in (("ldsc-eur", "LDscore/LDscore."), ("weights-eur", "w/weights.hm3_noMHC.")):
        named = {prefix + file: content for file, content in files.items()}
        mirror.publish(name, tar(named, lambda plain: gzip.compress(plain, 0)))
    run("h2", folder / "bmi2015.sumstats.gz", "--scores", "ldsc-eur", "--out", "fit")
    expected = json.loads((folder / "expected/h2_bmi2015.json").read_text())
    summary = pl.read_csv("fit/summary.tsv", separator="\t")
    assert summary["h2"].item() == pytest.approx(expected["tot"], rel=1e-5)


def test_a_panel_and_a_map_by_name_give_the_scores_of_their_formula(mirror, run):
    """Two SNPs a chromosome in perfect LD score 2 if the map puts them within 1 cM, else 1."""
    panel, maps = {}, {}
    for c in range(1, 23):
        stem = f"plink/1000G.EUR.QC.{c}"
        panel[f"{stem}.bed"] = b"\x6c\x1b\x01" + bytes([0b11101000] * 10) * 2
        panel[f"{stem}.bim"] = f"{c} rs{c}1 0 100 A G\n{c} rs{c}2 0 900 A G\n".encode()
        panel[f"{stem}.fam"] = "".join(f"f{i} i{i} 0 0 0 -9\n" for i in range(40)).encode()
        text = f"pos\tchr\tcM\n100\t{c}\t0\n900\t{c}\t{0.5 if c % 2 else 3}\n"
        maps[f"chr{c}.b37.gmap.gz"] = gzip.compress(text.encode())
    mirror.publish("1000g-eur", tar(panel))
    mirror.publish("map-hg19", tar(maps))
    run("score", "1000g-eur", "--genetic-map", "map-hg19", "--model", "base", "--out", "store")
    scores = pl.read_csv(ldscope.export("store", "scores.tsv"), separator="\t")
    assert scores["ld:base"].to_list() == pytest.approx([2, 2, 1, 1] * 11, abs=1e-5)


def test_requests_name_ldscope_and_its_version(mirror):
    mirror.publish("1000g-eur", tar(PANEL))
    resolve("1000g-eur")
    assert len(mirror.asked) == 2  # the checksums and the file
    assert mirror.agents == {f"ldscope/{ldscope.__version__}"}


def test_no_address_follows_the_current_release():
    assert not [name for name, entry in catalogue().items() if "current" in entry.download.url]


def test_the_copy_of_eur_w_ld_chr_is_held_to_its_md5_and_serves_both_names(mirror, monkeypatch):
    files = {"eur_w_ld_chr/w_hm3.snplist": b"SNP\tA1\tA2\nrs1\tA\tG\n", "eur_w_ld_chr/README": b"."}
    for stem, chromosome in [*((c, c) for c in range(1, 23)), ("6_old", 6)]:
        rows = f"CHR\tSNP\tBP\tCM\tMAF\tL2\n{chromosome}\trs{stem}\t5\t0\t0.2\t3.5\n"
        files[f"eur_w_ld_chr/{stem}.l2.ldscore.gz"] = gzip.compress(rows.encode())
        files[f"eur_w_ld_chr/{stem}.l2.M_5_50"] = b"10\n"
    url = mirror.publish("eur_w_ld_chr", body := tar(files))
    with pytest.raises(InputError, match="e2f16343c4cfaa76caa7d0c03d26b489"):
        resolve("eur_w_ld_chr")
    for name in ("eur_w_ld_chr", "w_hm3.snplist"):
        entry = catalogue()[name]
        assert "third party" in entry.title
        download = replace(entry.download, md5=hashlib.md5(body).hexdigest())
        monkeypatch.setitem(catalogue(), name, replace(entry, download=download))
    store = ldscope.import_scores("eur_w_ld_chr", out="store")
    assert store.to_polars()["SNP"].to_list() == [f"rs{c}" for c in range(1, 23)]
    assert Path(resolve("w_hm3.snplist", "snps")).read_text().endswith("rs1\tA\tG\n")
    assert mirror.asked == [url, url]
