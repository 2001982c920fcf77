"""Make rounds of calls to ldscope's functions, and print each call's CPU time as JSON."""

import json
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from pgenlib import PgenReader

import ldscope
from benchmarks.panels import sample_count, snp_table


def frame(path: str) -> pl.DataFrame:
    return pl.read_csv(path, separator="\t", glob=False)


def genotypes(path: str) -> ldscope.Genotypes:
    """A .bed file as people by SNPs, a byte a call."""
    bed = Path(path)
    snps, people = snp_table(bed), sample_count(bed)
    calls = np.empty((len(snps), people), np.int8)
    with PgenReader(bytes(bed), raw_sample_ct=people) as reader:
        reader.read_range(0, len(snps), calls)
    return ldscope.Genotypes(calls.T, snps, counted="A1", missing=-9)


def seconds(function: str, first: object, options: dict, loader: str, folder: str) -> float:
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir(parents=True)
    first = globals()[loader](first) if loader else first
    start = time.process_time()
    getattr(ldscope, function)(*([] if first is None else [first]), **options)
    return time.process_time() - start


if __name__ == "__main__":
    rounds = json.loads(sys.argv[1])
    print(json.dumps([{name: seconds(*call) for name, call in calls.items()} for calls in rounds]))
