"""Rows for `ldscope score` on VCF, BCF, BGEN and dosages."""

import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from pgenlib import PgenReader, PgenWriter

from benchmarks.harness import (
    LDSCOPE,
    PROGRAMS,
    Bench,
    BenchmarkError,
    Cost,
    Figure,
    note,
    run,
)
from benchmarks.panels import SEED, Panel, pair_count, sample_count, snp_table
from ldscope.formats.outputs import whole

PANEL, WARM_UP = Panel(5_000, 20_000), Panel(500, 2_000)
WINDOW_BP = 1_000_000
UNCERTAIN_SHARE = 0.2  # of the calls, whose dosages are not whole numbers


@dataclass(frozen=True)
class Format:
    """A format, with plink2's words for writing it and, around the path, for reading it."""

    label: str
    ending: str
    write: str
    read: str
    dosages: bool = False


_BGEN = (".bgen", "--export bgen-1.2 bits=8 ref-first", "--bgen {}.bgen ref-first")
BED = Format(".bed", ".bed", "--make-bed", "--bfile {}")
VCF = Format("VCF.gz", ".vcf.gz", "--export vcf bgz", "--vcf {}.vcf.gz")
BCF = Format("BCF", ".bcf", "--export bcf", "--bcf {}.bcf")
BGEN = Format("BGEN, hard calls", *_BGEN)
BGEN_DOSAGES = Format("BGEN, dosages", *_BGEN, dosages=True)
PGEN_DOSAGES = Format(".pgen, dosages", ".pgen", "--make-pgen", "--pfile {}", dosages=True)


def formats(bench: Bench) -> Iterator[Figure]:
    """LD scores from hard calls in each format, 5,000 people, 20,000 SNPs, +-1 Mb"""
    for kind in (BED, VCF, BCF, BGEN):
        yield from _figures(bench, kind)
    worst = max(_difference(bench, kind, BED) for kind in (VCF, BCF, BGEN))
    yield Figure("largest difference from the .bed", worst, "", at_most=0, any_size=True)


def dosages(bench: Bench) -> Iterator[Figure]:
    """LD scores from imputed dosages, 5,000 people, 20,000 SNPs, +-1 Mb"""
    for kind in (BGEN_DOSAGES, PGEN_DOSAGES):
        yield from _figures(bench, kind)
    difference = _difference(bench, BGEN_DOSAGES, PGEN_DOSAGES)
    detail = "over 1 + |score|; the BGEN rounds to 8 bits"
    yield Figure("largest difference between them", difference, "", detail=detail)


ROWS = {row.__name__: row for row in (formats, dosages)}


def _figures(bench: Bench, kind: Format) -> Iterator[Figure]:
    _time_ldscope(bench, WARM_UP, kind)  # compiles the kernels
    ours, plink, bed = _time_ldscope(bench, PANEL, kind), _time_plink(bench, kind), PANEL.bed(bench)
    pairs = pair_count(snp_table(bed)["BP"].to_numpy(), WINDOW_BP)
    sgemm = pairs / float(run([sys.executable, PROGRAMS / "blas.py", sample_count(bed)]))
    detail = f"ldscope {ours}; sgemm {sgemm:.2f} s, for {pairs:,} unordered pairs"
    yield Figure(f"{kind.label}: speed over bare sgemm", sgemm / ours.cpu, detail=detail)
    detail = f"plink2 {plink}, only to read the file"
    yield Figure(f"{kind.label}: time over plink2 --freq", ours.cpu / plink.cpu, detail=detail)


def _time_ldscope(bench: Bench, panel: Panel, kind: Format) -> Cost:
    path, out = _prefix(bench, panel, kind).with_suffix(kind.ending), _output(bench, panel, kind)
    options = ["--model", "base", "--window", f"{WINDOW_BP // 1000}kb", "--threads", 1]
    return bench.time([LDSCOPE, "score", path, "--out", out / "store", *options], outputs=[out])


def _time_plink(bench: Bench, kind: Format) -> Cost:
    prefix, out = _prefix(bench, PANEL, kind), bench.output("plink2-freq")
    source = [word.format(prefix) for word in kind.read.split()]
    command = [_plink2(), *source, "--freq", "--threads", 1, "--out", out / "counts"]
    return bench.time(command, outputs=[out])


def _difference(bench: Bench, one: Format, other: Format) -> float:
    scores = []
    for kind in (one, other):
        out = _output(bench, PANEL, kind)
        run([LDSCOPE, "export", out / "store", "--out", out / "scores.tsv", "--format", "table"])
        table = pl.read_csv(out / "scores.tsv", separator="\t", columns=["ld:base"], glob=False)
        scores.append(table.to_numpy())
    return float(np.max(np.abs(np.subtract(*scores)) / (1 + np.abs(scores[1]))))


def _name(bench: Bench, panel: Panel, kind: Format) -> str:
    return f"{panel.bed(bench).stem}{kind.ending.replace('.', '-')}{'-dosages' * kind.dosages}"


def _output(bench: Bench, panel: Panel, kind: Format) -> Path:
    return bench.output(f"ldscope-{_name(bench, panel, kind)}")


def _prefix(bench: Bench, panel: Panel, kind: Format) -> Path:
    """The panel in a format, made on first use."""
    bed = panel.bed(bench)
    folder = bed.with_name(_name(bench, panel, kind))
    if not folder.exists():
        note(f"writing {folder.name}")
        with whole(folder) as draft:
            draft.mkdir()
            calls = _imputed(bed, draft / "source.pgen") if kind.dosages else bed
            source = ["--pgen", calls, "--pvar", bed.with_suffix(".bim")]
            source += ["--psam", bed.with_suffix(".fam")]
            run([_plink2(), *source, *kind.write.split(), "--out", draft / "panel"])
            (draft / "source.pgen").unlink(missing_ok=True)
    return folder / "panel"


def _imputed(bed: Path, path: Path) -> Path:
    """The panel's calls, a share of them moved by up to 0.3."""
    rng, n_samples = np.random.default_rng(SEED), sample_count(bed)
    row = np.empty(n_samples, np.float32)
    with PgenReader(bytes(bed), raw_sample_ct=n_samples) as reader:
        n_snps = reader.get_variant_ct()
        with PgenWriter(bytes(path), n_samples, n_snps, True, dosage_present=True) as writer:
            for snp in range(n_snps):
                reader.read_dosages(snp, row)
                noise = rng.uniform(-0.3, 0.3, n_samples) * (
                    rng.random(n_samples) < UNCERTAIN_SHARE
                )
                writer.append_dosages(2 - np.abs(2 - np.abs(row + noise)))
    return path


def _plink2() -> str:
    if not (plink2 := shutil.which("plink2")):
        raise BenchmarkError(
            "plink2 is not on PATH. It writes these rows' inputs, and is the peer."
        )
    return plink2
