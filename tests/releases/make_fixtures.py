"""Write `store-N` and `result-N` beside this file, for the current format versions.

Later releases must open them, so a released version's folder is never written again. Before its
release, `--replace` does so. All data are simulated.
"""

import argparse
import json
import logging
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

import ldscope
from ldscope.results import result
from ldscope.simulate.panel import simulate_panel
from ldscope.store import manifest

HERE = Path(__file__).resolve().parent
PEOPLE, SNPS = 400, 520
TRAITS = ["one.sumstats.gz", "other.sumstats.gz"]
MODEL = """
[[snp]]
name = "enhancer"
bed = "enhancers.bed"

[[snp]]
name = "diversity"
panel = "diversity"

[[pair]]
name = "near"
distance = [0, 1000]
split = ["ld_sign"]

[[pair]]
name = "fading"
distance = [1000, 5000]
decay = "2kb"

[interactions]
windows = [5, "5kb"]
by = ["enhancer"]
"""


def write_inputs():
    """Two chromosomes, and the z-scores of two correlated traits in a larger GWAS."""
    for name in "12":
        bed = Path(f"panel{name}.bed")
        size = {"n_samples": PEOPLE, "n_snps": SNPS // 2, "min_maf": 0.02, "missing_rate": 0.01}
        simulate_panel(bed, seed=int(name), stretch_bp=20_000, **size)
        rows = map(str.split, bed.with_suffix(".bim").read_text().splitlines())
        lines = ("\t".join([name, f"s{name}_{row[3]}", *row[2:]]) + "\n" for row in rows)
        bed.with_suffix(".bim").write_text("".join(lines))
    starts = range(0, 400_000, 9_000)
    Path("enhancers.bed").write_text(
        "".join(f"{c}\t{s}\t{s + 3000}\n" for c in "12" for s in starts)
    )
    Path("model.toml").write_text(MODEL)
    Path("design.toml").write_text('extends = "polygenic"\n[second]\nrg = 0.5\n')
    run = ldscope.simulate("panel@.bed", design="design.toml", derived="alt")
    for file, gwas in zip(TRAITS, run.sumstats.values(), strict=True):
        table = gwas.with_columns(pl.col("Z").cast(pl.Float64).round(3))
        table.write_csv(file, separator="\t", compression="gzip")


def write_stores():
    options = {"model": "model.toml", "derived": "alt", "window": "20kb", "alpha": [-1, -0.5]}
    ldscope.score("panel@.bed", "scores", **options)
    ldscope.score("panel@.bed", "plain", model="base", window="20kb")
    ldscope.export("plain", "ldsc/base.", format="ldsc")
    ldscope.import_scores("ldsc/base.", out="imported")


def recorded(name):
    """Numbers of a store, as the release that wrote it reads them."""
    table = pl.read_csv(ldscope.export(name, f"{name}.tsv"), separator="\t")
    sums = {c.name: float(np.arange(1, len(c) + 1) @ c.to_numpy()) for c in table[:, 6:]}
    return {"n_snps": len(table), "last_snp": table["SNP"][-1], "sums_weighted_by_row": sums}


FITS = {
    "h2": ("h2", {}),
    "h2-imported": ("h2", {"scores": "imported"}),
    "pairs": ("pairs", {"estimator": "products"}),
    "interactions": ("interactions", {"alpha": -0.5, "unadjusted": True}),
    "fit": ("fit", {}),
    "rg": ("rg", {"scores": "imported"}),
    "celltypes": ("celltypes", {"terms": "enhancer"}),
}


def write_results():
    """Each fit's call is kept, for later releases to repeat."""
    common = {"sumstats": TRAITS, "scores": "scores", "blocks": 4, "ld": "in-sample"}
    calls = {name: (verb, common | options) for name, (verb, options) in FITS.items()}
    for name, (verb, options) in calls.items():
        getattr(ldscope, verb)(**options, out=f"results/{name}", report=False, threads=1)
    ldscope.meta("results/pairs", out="results/meta", report=False)
    Path("results/calls.json").write_text(json.dumps(calls, indent=1) + "\n")


def main(replace):
    stores = HERE / f"store-{manifest.FORMAT_VERSION}"
    results = HERE / f"result-{result.FORMAT_VERSION}"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):  # so that no path is recorded
        write_inputs()
        write_stores()
        write_results()
        Path("stores").mkdir()
        numbers = {name: recorded(name) for name in ("scores", "imported")}
        Path("stores/recorded.json").write_text(json.dumps(numbers, indent=1) + "\n")
        for name in numbers:
            shutil.move(name, "stores")
        for name in TRAITS:
            shutil.move(name, "results")
        Path("results/store.txt").write_text(f"{stores.name}\n")
        for made, kept in (("stores", stores), ("results", results)):
            if replace or not kept.exists():
                shutil.rmtree(kept, ignore_errors=True)
                shutil.move(made, kept)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="for formats not yet released")
    logging.disable(logging.WARNING)  # so small a panel draws many
    main(parser.parse_args().replace)
