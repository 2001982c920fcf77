"""Every kind of term in a model file, against SNP-by-SNP and pair-by-pair enumeration."""

import tracemalloc
from unittest import mock

import numpy as np
import polars as pl
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from naive_scores import Naive
from panels import all_scores, assert_scores_close, random_panel, write_annot, write_bed

from ldscope.model import pairset
from ldscope.model.model import load_model
from ldscope.model.pairs import PairRule
from ldscope.model.window import Window
from ldscope.scoring import pair_signs
from ldscope.scoring.run import score_panel
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, Tuning

MODEL = """
snp = [
    { name = "peak", bed = "a.bed", flank = 150, split = ["maf"] },
    { name = "height", bed = "a.bed", value = 5, window = 20 },
    { name = "set", genes = "list.txt", gtf = "a.gtf", window = "0.1kb" },
    { name = "by_id", table = "a.tsv", columns = ["x"], absent = -1, split = ["maf"] },
    { table = "a.tsv", columns = "y", by = "position" },
    { name = "old", annot = "a.annot", columns = ["flag"] },
]
pair = [
    { name = "near", distance = [30, 400] },
    { name = "peaks", distance = [0, "1kb"], both_in = "peak", split = ["ld_sign", "maf"] },
    { name = "flanks", distance = [0, 3000], both_in = "peak_flank_common" },
    { name = "gene", same = "a.bed", split = ["maf", "ld_sign"] },
    { name = "all_three", same = "a.bed", distance = [100, 5000], both_in = "old" },
]
"""


def write_inputs(folder, panel, rng):
    """Returns the intervals and the per-SNP columns."""
    starts = rng.choice(panel.bp, 12) - rng.integers(0, 2, 12)
    ends = np.maximum(starts + 1, rng.choice(panel.bp, 12) * rng.integers(0, 2, 12))
    ends = np.minimum(ends, starts + rng.choice([300, 2000, 9000], 12))
    rows = list(zip(starts, ends, rng.integers(0, 5, 12), rng.integers(-8, 9, 12) / 4, strict=True))
    bed = "".join(f"chr1\t{s}\t{e}\tG{name}\t{value}\n" for s, e, name, value in rows)
    (folder / "a.bed").write_text(bed + "chr2\t0\t99999\tG0\t1\n")
    gtf = '1\tx\tgene\t{}\t{}\t.\t+\t.\tgene_id "ENSG{}.3"; gene_name "Abc{}";\n'
    genes = (gtf.format(s + 1, e, i, i) for i, (s, e, _, _) in enumerate(rows))
    (folder / "a.gtf").write_text("".join(genes))
    (folder / "list.txt").write_text("ensg0\nENSG1.9\nABC2\nunknown\n")
    n = len(panel.bp)
    columns = {"x": rng.integers(2, 9, n) / 4, "y": panel.bp % 7 / 2, "flag": np.arange(n) % 3 > 0}
    table = pl.DataFrame({"rsid": panel.ids, "chrom": "chr1", "pos": panel.bp} | columns)
    table[::2].reverse().write_csv(folder / "a.tsv")
    write_annot(folder / "a.annot", panel, {"other": panel.bp, "flag": columns["flag"]})
    (folder / "model.toml").write_text(MODEL)
    return rows, columns


def brute_force(panel, twin, rows, columns):
    def holding(bp, margin=0):
        return [i for i, (s, e, _, _) in enumerate(rows) if s - margin < bp <= e + margin]

    def each(function):
        return np.array([function(bp) for bp in twin.bp])

    def by_maf(name, values):
        return {f"{name}_{c}": values * member for c, member in classes.items()}

    def split(name, pairs):
        return {
            f"{name}_{c}_{sign}": pairs & np.outer(member, member) & signed
            for c, member in classes.items()
            for sign, signed in (("pos", twin.r > 0), ("neg", twin.r < 0))
        }

    classes = {"common": twin.maf >= 0.05, "lowfreq": (twin.maf >= 0.005) & (twin.maf < 0.05)}
    peak = each(lambda bp: bool(holding(bp)))
    flank = each(lambda bp: bool(holding(bp, 150))) & ~peak
    snp_terms = {
        **by_maf("peak", peak),
        **by_maf("peak_flank", flank),
        "height": each(lambda bp: max((rows[i][3] for i in holding(bp, 20)), default=0)),
        "set": each(lambda bp: any(i < 3 for i in holding(bp, 100))),
        **by_maf("by_id", np.where(twin.kept % 2, -1, columns["x"][twin.kept])),
        "y": each(lambda bp: bp % 7 / 2 if bp in panel.bp[::2] else 0),
        "old": columns["flag"][twin.kept],
    }
    names = [{rows[i][2] for i in holding(bp)} for bp in twin.bp]
    same = np.array([[bool(a & b) for a in names] for b in names])
    apart, flank, old = (
        np.abs(twin.bp[:, None] - twin.bp),
        flank & classes["common"],
        snp_terms["old"],
    )
    pair_terms = {
        "near": (apart >= 30) & (apart < 400),
        **split("peaks", (apart < 1000) & np.outer(peak, peak)),
        "flanks": (apart < 3000) & np.outer(flank, flank),
        **split("gene", same),
        "all_three": same & (apart >= 100) & (apart < 5000) & np.outer(old, old),
    }
    return snp_terms, {k: g & ~np.eye(len(g), dtype=bool) for k, g in pair_terms.items()}


@given(
    seed=st.integers(0, 2**32),
    n_snps=st.integers(20, 330),
    window=st.integers(0, 9000),
    tile=st.sampled_from([7, 16, 64, 256]),
    held=st.sampled_from([0, 3000, 1 << 26]),
    batch=st.sampled_from([5, 1 << 17]),
    threads=st.sampled_from([1, 3]),
)
@settings(max_examples=15)
def test_terms_pairs_and_scores(tmp_path_factory, seed, n_snps, window, tile, held, batch, threads):
    folder, panel = tmp_path_factory.mktemp("case"), random_panel(seed, 90, n_snps)
    twin = Naive(panel)
    assume((twin.kept % 2 == 0).any())
    inputs = write_inputs(folder, panel, np.random.default_rng(seed))
    snp_terms, pair_terms = brute_force(panel, twin, *inputs)
    chosen = ScoreSettings(
        model=load_model(folder / "model.toml"),
        convention=CONVENTIONS["standard"],
        window=Window(window, "bp"),
        derived="alt",
        tuning=Tuning(tile_snps=tile, shard_snps=100, shard_windows=0),
    )
    with (
        mock.patch.object(pair_signs, "HELD_BYTES", held),
        mock.patch.object(pair_signs, "_FEW_PAIRS", seed % 2 * 4096),
        mock.patch.object(pairset, "_BATCH_WORDS", batch),
    ):
        store = score_panel(write_bed(folder / "p", panel), folder / "store", chosen, threads)

    manifest, scores, inside = store.manifest, all_scores(store), twin.window(window, "bp")
    snp_terms = {name: values for name, values in snp_terms.items() if not (values == 1).all()}
    assert [term.name for term in manifest.snp_terms] == ["base", *snp_terms]
    assert [term.name for term in manifest.pair_terms] == list(pair_terms)
    assert [term.name for term in manifest.pair_terms if term.proximity] == ["near"]
    snps = pl.concat(map(store.snps, manifest.shards))
    for name, values in snp_terms.items():
        assert snps[f"annot:{name}"].to_list() == values.tolist()
        assert_scores_close(scores[f"ld:{name}"], twin.ld(values, inside))
    for name, matrix in pair_terms.items():
        assert_scores_close(scores[f"dld:{name}"], twin.dld(matrix, inside))
    g = np.array(list(pair_terms.values()))
    stored = np.zeros_like(g)
    for shard in manifest.shards:
        term, first, second = store.pairs(shard).unpack()
        stored[term, first, second] = stored[term, second, first] = True
    assert (stored == g).all()
    assert (store.sums.pair_counts[0, 0] == g.sum(axis=(1, 2))).all()
    assert_scores_close(store.sums.pair_r[0, 0], (g * twin.r).sum(axis=(1, 2)))


def test_a_gene_of_20000_snps_is_never_a_list_of_pairs():
    snp = np.arange(20_000)
    tracemalloc.start()
    pairs = PairRule("gene").candidates(0, snp * 50, snp * 0, snp)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.bitwise_count(pairs.bits).sum() == 20_000 * 19_999 // 2
    assert sum(column.nbytes for column in pairs.columns) < 64 << 20
    assert peak < 150 << 20
