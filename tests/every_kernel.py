"""Analyses that between them run every kernel.

`python tests/every_kernel.py FOLDER` saves their numbers there, with what the libraries say of the
CPU features in use, and compiles each kernel for Arm as well.
"""

import json
import re
import sys
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import polars as pl
from genotype_files import blur, write_panel
from numba.core.dispatcher import Dispatcher
from panels import all_scores, random_panel, write_annot
from threadpoolctl import threadpool_info

import ldscope

PEOPLE, SNPS, GWAS_PEOPLE = 301, 1_500, 20_000
MODEL = """
include = ["proximity", "interactions"]
[[pair]]
name = "fading"
distance = [0, 2000]
decay = "1kb"
"""


def associations(panel, rng):
    """The z-scores of two correlated traits, in a GWAS with the panel's LD."""
    calls = np.ma.masked_less(panel.calls, 0)
    x = ((calls - calls.mean(1)[:, None]) / calls.std(1)[:, None]).filled(0) / np.sqrt(PEOPLE)
    shared, *own = rng.normal(size=(3, SNPS)) * np.sqrt(0.05 * GWAS_PEOPLE / SNPS)
    return [(x @ ((shared + b) @ x + rng.normal(size=PEOPLE))).round(2) for b in own]


def analyse(folder):
    """All the numbers, by analysis and table."""
    folder.mkdir(exist_ok=True)
    panel, rng = random_panel(1, PEOPLE, SNPS, missing=0.03), np.random.default_rng(2)
    bed, tables = write_panel(folder / "panel.bed", panel), {}

    def score(name, source, **options):
        store = ldscope.score(source, folder / name, window="20kb", threads=1, **options)
        tables[name] = all_scores(store)
        return store

    (model := folder / "model.toml").write_text(MODEL)
    paired = score("paired", bed, model=model, derived="alt")
    by_maf = score("maf", bed, model="maf")
    score("ildsc", bed, model="interactions", convention="ildsc")
    columns = {f"a{i}": rng.random(SNPS).round(3) for i in range(120)}
    score("annotated", bed, annot=write_annot(folder / "wide.annot", panel, columns))
    people = {"IID": [f"p{i}" for i in range(PEOPLE)], "PC1": rng.normal(size=PEOPLE)}
    pl.DataFrame(people).write_csv(covariates := folder / "pcs.tsv", separator="\t")
    score("adjusted", bed, model="base", covariates=covariates)
    small = random_panel(3, 50, 300, missing=0.03)
    score("vcf", write_panel(folder / "small.vcf", small), model="base")
    score("few pairs", write_panel(folder / "small.bed", small), model="proximity", derived="alt")
    score("dosages", write_panel(folder / "small.pgen", small, blur(small, 4)), model="base")

    design = folder / "design.toml"
    design.write_text('extends = "two-traits"\ninclude = ["proximity"]\n')
    run = ldscope.simulate(bed, design=design, derived="alt", out=folder / "traits", threads=1)
    tables["truth"] = run.truth.pair_terms
    traits = sorted((folder / "traits").glob("*.sumstats.gz"))
    tables["simulated"] = pl.read_csv(traits[0], separator="\t")

    # The fits read z-scores made here, as a simulated one may round either way in its file.
    snps = pl.DataFrame({"SNP": panel.ids, "A1": "A", "A2": "G", "N": GWAS_PEOPLE})
    z = associations(panel, rng)
    gwas = {"one": snps.with_columns(Z=z[0]), "other": snps.with_columns(Z=z[1])}
    options = {"scores": paired, "blocks": 5, "ld": "in-sample", "threads": 1}
    fits = {
        "h2": ldscope.h2(gwas, **options),
        "chi2": ldscope.pairs(gwas, estimator="chi2", **options),
        "products": ldscope.pairs(gwas, estimator="products", **options),
        "interactions": ldscope.interactions(gwas, **options),
        "rg": ldscope.rg(gwas, **options),
        "partitioned rg": ldscope.rg(gwas, **options | {"scores": by_maf}),
    }
    assert fits["products"].summary["estimator"].eq("products").all()
    for name, fit in fits.items():
        assert not fit.failures
        tables |= {f"{name}.{table}": values for table, values in fit.tables.items()}

    raw = gwas["one"].with_columns(BETA="Z", P=10 ** (-pl.col("Z").abs() - 0.1)).drop("Z")
    ldscope.munge(raw, munged := folder / "munged.tsv")
    tables["munged"] = pl.read_csv(munged, separator="\t")
    return {name: table.select(pl.selectors.numeric()) for name, table in tables.items()}


def compiled():
    """The LLVM modules of the kernels that have run, by the kernel's full name."""
    return {
        f"{name}.{kernel.__name__}": [
            result.library._get_module_for_linking() for result in kernel.overloads.values()
        ]
        for name, module in list(sys.modules.items())
        if name.startswith("ldscope.")
        for kernel in vars(module).values()
        if isinstance(kernel, Dispatcher) and kernel.__module__ == name and kernel.overloads
    }


def cpu_in_use():
    from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__

    from ldscope.ld.gram import products

    machine = products.targetctx.codegen()._tm
    assembly = machine.emit_assembly(compiled()["ldscope.ld.gram.products"][0].clone())
    return {
        "registers": sorted(set(re.findall(r"%([xyz]mm)", assembly))),
        "numpy": [name for name in __cpu_dispatch__ if __cpu_features__[name]],
        "blas": sorted({p["architecture"] for p in threadpool_info() if "architecture" in p}),
    }


def for_arm(module):
    """Machine code for 64-bit Arm Linux."""
    target = llvm.Target.from_triple("aarch64-unknown-linux-gnu")
    machine, module = target.create_target_machine(features="+neon", opt=1), module.clone()
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    return machine.emit_object(module)


if __name__ == "__main__":
    out = Path(sys.argv[1])
    for name, table in analyse(out).items():
        table.write_parquet(out / f"{name}.parquet")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    headers = {name: for_arm(modules[0])[:20].hex() for name, modules in compiled().items()}
    (out / "machine.json").write_text(json.dumps(cpu_in_use() | {"arm": headers}))
