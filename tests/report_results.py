"""Results of every kind, whose traits and terms have names that try to be more than text."""

from functools import cache

import numpy as np
import polars as pl
from dense_model import DenseModel
from interaction_study import study

import ldscope
from ldscope.results.result import FitResult

HOSTILE = [
    "<script>window.hacked=1</script>",
    "\"'><img src=x onerror=window.hacked=1>",
    "_$x^{$ {{7*7}} {% raw %}",
    "</style></title><!--&amp;",
    "身長 גובה \u202e\x00\x1b\n`",
    "^long" + "W" * 300 + ".*$",
]
KINDS = ("h2", "pairs", "interactions", "fit", "rg", "celltypes", "meta", "one")


@cache
def results(root):
    model = DenseModel.random(sizes={"1": 400, "2": 300}, windows=(5, 50))
    base, coding, age = model.annotations.values()
    model.annotations = {"base": base, HOSTILE[0]: coding, HOSTILE[2]: age}
    model.pairs = dict(
        zip(["near" + HOSTILE[1], "near_neg", HOSTILE[4]], model.pairs.values(), strict=True)
    )
    store = model.write(root / "hostile-store")
    strong = pl.col("Z") * 3
    traits = {n: model.trait(seed, 0.1).with_columns(strong) for seed, n in enumerate(HOSTILE)}
    data = study(root)
    others = data.traits(0, names=HOSTILE[:2])
    shared = {"scores": store, "threads": 1, "blocks": 20}
    made = {
        "h2": ldscope.h2(traits | {"<b>empty</b>": traits[HOSTILE[0]][:2]}, **shared),
        "one": ldscope.pairs({HOSTILE[2]: traits[HOSTILE[2]]}, ld="in-sample", **shared),
        "pairs": ldscope.pairs(traits, ld="in-sample", **shared),
        "rg": ldscope.rg(traits, terms="base", **shared),
        "celltypes": ldscope.celltypes(traits, terms=[HOSTILE[0]], **shared),
        "interactions": ldscope.interactions(others, scores=data.scores, threads=1),
        "fit": ldscope.fit(others, scores=data.scores, threads=1),
    }
    return made | {"meta": ldscope.meta(made["pairs"])}


def widened(result, n_traits, n_terms):
    """The first trait's rows for many traits and terms, with random P values."""
    rng, traits = np.random.default_rng(0), [f"trait {i}" for i in range(n_traits)]
    tables = {"summary": pl.DataFrame({"trait": traits})}
    terms = {}
    for name in ("snp_terms", "pair_terms"):
        names = [f"{name} {i}" for i in range(n_terms // 2)]
        tables[name] = tables["summary"].join(pl.DataFrame({"term": names}), how="cross")
        terms[name] = [result.record["terms"][name][1] | {"name": term} for term in names]
    for name, keys in tables.items():
        row = result.tables[name][int(name != "summary")].drop(keys.columns)
        tables[name] = keys.join(row, how="cross").with_columns(
            pl.Series(c, rng.random(len(keys))) for c in row.columns if row[c].dtype.is_float()
        )
    first = next(iter(result.record["traits"].values()))
    record = result.record | {"terms": terms, "traits": dict.fromkeys(traits, first)}
    return FitResult(tables, result.delete_values.clear(), record)
