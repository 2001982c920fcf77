"""Rows for `ldscope score --model baseline-sp`, and a simulated folder of its annotation files."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmarks.harness import LDSCOPE, Bench, Cost, Figure, note
from benchmarks.panels import SEED, Panel, panel_maf, snp_table
from benchmarks.scoring import LARGE, Job, against_sgemm, time_ldscope
from ldscope.formats.outputs import whole
from ldscope.model import baseline_sp_terms as terms
from ldscope.model.terms import MAF_CLASSES, in_maf_class
from ldscope.store.manifest import ALL
from ldscope.store.reader import ScoreStore

ONE_GENE = Panel(5_000, 20_000)
GENE_PAIRS_A_SNP = 130  # unordered, within a MAF class, as in the paper's Table 1
GENE_SHARE, EXON_SHARE = 0.6, 0.05
WIDESPREAD, COMMON, SCARCE = (0.17, 0.45), (0.04, 0.17), (0.005, 0.04)  # shares of the genome


def baseline_sp(bench: Bench) -> Iterator[Figure]:
    """All 301 terms of baseline-sp, 20,000 people, 30,000 SNPs, +-1 Mb"""
    for panel in (replace(LARGE, n_snps=2_000), LARGE):  # the first compiles the kernels
        bed = panel.bed(bench)
        cost, store = _time(bench, bed, "baseline-sp", preset_options(bed))
    yield against_sgemm(bench, Job(LARGE), cost, at_least=3)
    yield Figure("peak memory", cost.peak_mb, " MB")
    manifest = store.manifest
    n_terms = len(manifest.snp_terms) + len(manifest.pair_terms)
    yield Figure("terms", n_terms, "", at_least=301, at_most=301, any_size=True)
    counts = store.sums.pair_counts[ALL, 0] / 2 / manifest.n_snps
    near = counts[[term.proximity for term in manifest.pair_terms]].sum()
    genic = counts[[term.name.startswith("gene_") for term in manifest.pair_terms]].sum()
    yield Figure("proximity pairs a SNP", near, "", detail="unordered; the paper has 19")
    yield Figure("same-gene pairs a SNP", genic, "", detail="unordered; the paper has 130")


def one_gene(bench: Bench) -> Iterator[Figure]:
    """One gene of 20,000 SNPs, split by MAF and LD sign, 5,000 people, +-1 Mb"""
    for panel in (replace(ONE_GENE, n_snps=2_000), ONE_GENE):
        bed = panel.bed(bench)
        snps, model = snp_table(bed), bed.with_suffix(".gene.toml")
        gene = model.with_suffix(".intervals")
        gene.write_text(f"{snps['CHR'][0]}\t0\t{snps['BP'][-1]}\tGENE\n")
        model.write_text(f'[[pair]]\nname="gene"\nsame="{gene.name}"\nsplit=["maf", "ld_sign"]\n')
        cost, store = _time(bench, bed, "one-gene", ["--model", model])
    plain = time_ldscope(bench, Job(ONE_GENE))
    pairs = store.sums.pair_counts[ALL, 0].sum() / 2
    detail = f"{pairs:,.0f} unordered pairs; LD scores alone take {plain}"
    yield Figure("time", cost.cpu, " s", detail=detail)
    yield Figure("peak memory", cost.peak_mb, " MB")


ROWS = {"baseline-sp": baseline_sp, "one-gene": one_gene}


def _time(bench: Bench, bed: Path, label: str, options: list[object]) -> tuple[Cost, ScoreStore]:
    out = bench.output(f"ldscope-{bed.stem}-{label}")
    command = [LDSCOPE, "score", bed, "--out", out / "store", "--window", "1Mb", *options]
    cost = bench.time([*command, "--derived", "alt", "--threads", 1], outputs=[out])
    return cost, ScoreStore.open(out / "store")


def preset_options(bed: Path) -> list[object]:
    """The options that score a panel with baseline-sp. Its folder is made on first use."""
    folder = bed.with_suffix(".baseline-sp")
    if not folder.exists():
        note(f"simulating {folder.name}")
        with whole(folder) as draft:
            draft.mkdir(exist_ok=True)
            _simulate_folder(draft, bed, np.random.default_rng(SEED))
    return ["--model", "baseline-sp", "--annot-dir", folder, "--genetic-map", folder / "map.txt"]


def _simulate_folder(folder: Path, bed: Path, rng: np.random.Generator) -> None:
    snps = snp_table(bed)
    name, bp, n = snps["CHR"][0], snps["BP"].to_numpy(), len(snps)

    def write(file: str, header: bool = True, **columns: object) -> None:
        pl.DataFrame(columns).write_csv(folder / file, separator="\t", include_header=header)

    for feature in (*terms.FLANKED, *terms.PEAKS):
        shares = COMMON if feature in terms.FUNCTIONAL["0_1kb"] else SCARCE
        shares = WIDESPREAD if feature in terms.FUNCTIONAL["0_100bp"] else shares
        length = 3_000 if shares == WIDESPREAD else 400
        start, end = _intervals(bp[-1], rng.uniform(*shares), length, rng)
        write(f"{feature}.bed", False, chrom=name, start=start, end=end)
    knots = np.arange(0, bp[-1] + 20_000, 10_000)
    level = rng.random(len(knots))
    write("Backgrd_Selection_Stat.bed", False, c=name, start=knots, end=knots + 10_000, x=level)
    write("map.txt", CHR=name, BP=knots, CM=np.cumsum(rng.exponential(0.01, len(knots))))
    write("alleleage.bed", False, c=name, start=bp - 1, end=bp, x=rng.exponential(1e4, n))
    write("LLD_AFR.l2.ldscore", SNP=snps["SNP"], L2=rng.gamma(2, 20, n))
    scores = {"CpG": rng.beta(1, 40, n), "GerpN": rng.gamma(3, 1, n)}
    scores |= {"GerpRS": rng.normal(0, 1.7, n), "PHRED": rng.exponential(4.3, n)}
    write("CADD.tsv", Chrom=name, Pos=bp, Ref=snps["A2"], Alt=snps["A1"], **scores)

    genes = _genes(bed, bp, rng)
    gene = np.searchsorted(genes[0], bp, "right") - 1
    genic = (gene >= 0) & (bp <= genes[1][gene])
    exons = _intervals(bp[-1], EXON_SHARE / GENE_SHARE, 400, rng)
    owner = np.searchsorted(genes[0], exons[0], "right") - 1
    exons = exons[:, (owner >= 0) & (exons[1] <= genes[1][owner])]
    with (folder / "genes.gtf").open("w") as gtf:
        for kind, spans in (("gene", genes), ("exon", exons)):
            gtf.writelines(f"{name}\t.\t{kind}\t{s}\t{e}\t.\t+\t.\t.\n" for s, e in spans.T)
    coding = genic & (np.searchsorted(exons.T.ravel(), bp) % 2 == 1) & (rng.random(n) < 0.4)
    effect = rng.choice(["missense_variant", "synonymous_variant"], n)
    write(
        "vep.tsv",
        Uploaded_variation=snps["SNP"],
        Consequence=np.where(coding, effect, "intron_variant"),
        DOMAINS=np.where(coding, "PANTHER:1,Pfam:" + (bp // 20_000).astype(str), "-"),
    )
    promoter = genic & (bp < genes[0][gene] + 3_000)
    evidence = np.where(promoter, "|Promoter=1", "|ABC=1")
    write("cS2G.SGscore", SNP=snps["SNP"], GENE=gene, cS2G=rng.uniform(0.4, 1, n), INFO=evidence)


def _intervals(end: int, share: float, length: float, rng: np.random.Generator) -> NDArray:
    """(2, intervals): gaps and intervals in turn, of exponential lengths."""
    n_intervals = int(end * share / length * 1.2) + 20
    lengths = rng.exponential([length * (1 / share - 1), length], (n_intervals, 2))
    return np.ceil(lengths).astype(np.int64).cumsum().reshape(-1, 2).T


def _genes(bed: Path, bp: NDArray, rng: np.random.Generator) -> NDArray:
    """Genes of exponential lengths, stretched until they hold the paper's pairs for each SNP."""
    maf, shape = panel_maf(bed), _intervals(bp[-1], GENE_SHARE, 10_000, rng)
    classes = [bp[in_maf_class(maf, name)] for name in MAF_CLASSES]

    def miss(genes: NDArray) -> float:
        sizes = np.array([np.diff(np.searchsorted(inside, genes), axis=0) for inside in classes])
        return abs((sizes * (sizes - 1) / 2).sum() / len(bp) - GENE_PAIRS_A_SNP)

    genes = min(((shape * x).astype(np.int64) for x in np.geomspace(1, 50, 400)), key=miss)
    return genes[:, genes[0] < bp[-1]]
