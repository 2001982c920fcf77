"""The PyTorch path against the Numba path and the naive twin, on the CPU and on any GPU."""

import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from genotype_files import blur, write_panel
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from naive_scores import Naive
from panels import all_scores, assert_scores_close, random_panel, write_annot, write_bed
from scipy import sparse

import ldscope
from ldscope.errors import InputError
from ldscope.model.model import Model, load_model
from ldscope.model.pairs import PairFile
from ldscope.model.window import Window
from ldscope.scoring.run import score_panel
from ldscope.scoring.settings import CONVENTIONS, ScoreSettings, Tuning
from ldscope.store.products import LOCAL_LD, MOMENTS, PAIR_R

torch = pytest.importorskip("torch")

from ldscope.scoring.device import tensors  # noqa: E402

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")
DEVICES = ["torch-cpu", pytest.param("cuda", marks=NO_GPU)]
MODEL = """
include = ["proximity"]
snp = [{ annot = "a.annot" }]
pair = [{ name = "decay", distance = [0, 900], decay = 700, split = ["ld_sign"] }]
"""
CASES = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**32),
        "n_people": st.integers(8, 70) | st.sampled_from([256, 257]),
        "n_snps": st.integers(1, 150),
        "missing": st.sampled_from([0, 0.002, 0.3]),
        "window": st.tuples(st.integers(0, 9000), st.just("bp"))
        | st.tuples(st.integers(0, 40), st.just("SNPs")),
        "convention": st.sampled_from(list(CONVENTIONS)),
        "alpha": st.sampled_from([-1.0, -0.4]),
        "tile": st.sampled_from([3, 17, 64, 256]),
        "shard": st.sampled_from([70, 1000]),
        "memory": st.sampled_from([1 << 16, 1 << 22, 1 << 31]),
        "threads": st.sampled_from([1, 3]),
        "kind": st.sampled_from(["calls", "calls", "dosages"]),
        "covariates": st.booleans(),
        "crowding": st.just(False),
    }
)
WIDE = {"seed": 1, "n_people": 90, "n_snps": 600, "missing": 0.02, "window": (15_000, "bp")}
WIDE |= {"convention": "standard", "alpha": -1.0, "tile": 64, "shard": 400, "memory": 1 << 31}
WIDE |= {"threads": 2, "kind": "calls", "covariates": False, "crowding": False}


def write_case(case, folder):
    """The panel, its file, the settings, and the annotation and pairs that the model lists."""
    n_snps, rng = case["n_snps"], np.random.default_rng(case["seed"])
    panel = random_panel(case["seed"], case["n_people"], n_snps, case["missing"], constant=0.05)
    if case["kind"] == "calls":
        path = write_bed(folder / "p", panel)
    else:
        path = write_panel(folder / "p.pgen", panel, blur(panel, case["seed"]))
    level = rng.normal(size=n_snps).round(2)
    write_annot(folder / "a.annot", panel, {"level": level})
    far = np.triu(rng.random((n_snps, n_snps)) < 3 / n_snps, 1)
    sparse.save_npz(folder / "far.npz", sparse.csr_matrix(far | far.T))
    (folder / "m.toml").write_text(MODEL.replace("proximity", "crowding", case["crowding"]))
    covariates = folder / "c.txt" if case["covariates"] and case["kind"] == "calls" else None
    if covariates:  # two people have none, and so are left out
        people = range(2, case["n_people"])
        lines = (f"f{i} p{i} {rng.normal()} {rng.normal()}\n" for i in people)
        covariates.write_text("FID IID PC1 PC2\n" + "".join(lines))
    more = Model(
        pair_files=(PairFile(str(folder / "far.npz")),),
        interaction_windows=(5, "3000bp"),
        interaction_strata=("base",) if n_snps < 9 else ("level",),
    )
    chosen = ScoreSettings(
        load_model(folder / "m.toml") + more,
        CONVENTIONS[case["convention"]],
        Window(*case["window"]),
        case["alpha"],
        derived="minor",
        covariates=covariates,
        tuning=Tuning(case["tile"], case["shard"], shard_windows=0, product_sample=20),
    )
    return panel, path, chosen, level, far | far.T


def assert_same_stores(store, expected):
    assert store.manifest == expected.manifest
    for shard in store.manifest.shards:
        scores, wanted = store.scores(shard), expected.scores(shard)
        assert scores.schema == wanted.schema
        assert_scores_close(*(t.select(pl.col(pl.Float32)).to_numpy() for t in (scores, wanted)))
        assert store.pairs(shard).to_frame().equals(expected.pairs(shard).to_frame())
        for name in (MOMENTS, PAIR_R, LOCAL_LD) if store.manifest.product_chunk else ():
            for ours, theirs in zip(
                *(s.table(shard, name) for s in (store, expected)), strict=True
            ):
                ours, theirs = ours.to_numpy(), theirs.to_numpy()
                assert_scores_close(ours, theirs)
    for name, total in vars(expected.sums).items():
        assert_scores_close(getattr(store.sums, name), total)


@pytest.mark.parametrize("device", DEVICES)
@given(case=CASES)
@example(case=WIDE)
@example(case=WIDE | {"convention": "ldspec", "n_snps": 300, "tile": 17, "memory": 1 << 20})
@example(case=WIDE | {"n_snps": 300, "tile": 256, "covariates": True, "crowding": True})
@example(case=WIDE | {"n_snps": 300, "kind": "dosages", "memory": 1 << 19})
@settings(max_examples=12)
def test_stores_equal_the_numba_paths_and_the_formulas(tmp_path_factory, device, case):
    folder = tmp_path_factory.mktemp("case")
    panel, path, chosen, level, far = write_case(case, folder)
    twin = Naive(panel, case["convention"], "minor", case["alpha"])
    assume(len(twin.kept) > 3 or case["convention"] == "ldspec")
    named = tensors.Device.named
    with pytest.MonkeyPatch.context() as patch:  # little memory: small blocks and full caches
        patch.setattr(tensors.Device, "named", lambda n: replace(named(n), memory=case["memory"]))
        store = score_panel(path, folder / "a", replace(chosen, device=device), case["threads"])
    assert_same_stores(store, score_panel(path, folder / "b", chosen, 1))

    if case["kind"] == "calls" and not case["covariates"]:
        scores, inside = all_scores(store), twin.window(*case["window"])
        assert_scores_close(scores["ld:level"], twin.ld(level[twin.kept], inside))
        pairs = twin.proximity() | {"pAN:far": far[np.ix_(twin.kept, twin.kept)]}
        for name, matrix in pairs.items():
            assert_scores_close(scores[f"dld:{name}"], twin.dld(matrix, inside))
        assert_scores_close(scores["int:5"], twin.interaction(5))
        assert_scores_close(scores["int:3000bp"], twin.interaction(3000, "bp"))


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    """Small tensors only lose time to PyTorch's threads."""
    torch.set_num_threads(1)


@pytest.fixture
def score(tmp_path):
    path = write_bed(tmp_path / "p", random_panel(2, 101, 300, missing=0.05))
    return lambda device: ldscope.score(path, tmp_path / "s", derived="alt", device=device)


def test_integer_products_keep_to_cudas_rules(score, monkeypatch):
    """The CPU accepts any shape and layout, so those that CUDA asks for are checked here."""
    multiply, calls = torch._int_mm, []

    def checked(a, b):
        calls.append(a.shape)
        assert a.dtype == b.dtype == torch.int8 and a.is_contiguous() and b.T.is_contiguous()
        assert len(a) > 16 and not any(size % 16 for size in (*a.shape, *b.shape))
        assert a.data_ptr() % 16 == b.data_ptr() % 16 == 0
        return multiply(a, b)

    monkeypatch.setattr(torch, "_int_mm", checked)
    score("Torch-CPU")
    assert calls


def test_running_out_of_memory_is_explained_and_the_cpu_can_go_on(score, monkeypatch):
    def refuse(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(torch, "_int_mm", refuse)
    with pytest.raises(InputError, match=r"ran out of memory.*--device cpu"):
        score("torch-cpu")
    assert len(all_scores(score("cpu"))) > 200


def test_a_missing_device_is_refused_before_any_work(score, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cpu, cuda, cuda:N"):
        score("gpu")
    with pytest.raises(InputError, match="--device cuda:99 needs"):
        score("cuda:99")
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, tensors.__name__)
    with pytest.raises(InputError, match=r"needs PyTorch.*`gpu` extra"):
        score("cuda")
    assert not (tmp_path / "s").exists()
