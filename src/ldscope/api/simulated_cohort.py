"""Open a panel for simulation, with the SNPs, annotations and pairs that `score` would give it."""

from functools import partial
from itertools import groupby
from pathlib import Path

import polars as pl

from ldscope.errors import InputError
from ldscope.formats.files import PathLike
from ldscope.formats.genotypes import find_genotypes, open_genotypes
from ldscope.ld.threads import ordered_map
from ldscope.model.pairset import PairSet
from ldscope.scoring.pair_signs import settle_terms
from ldscope.scoring.plan import ShardJob
from ldscope.scoring.run import prepare
from ldscope.scoring.settings import ScoreSettings
from ldscope.scoring.shard import open_source
from ldscope.simulate.cohort import Cohort, CohortChromosome


def open_cohort(panel: PathLike, settings: ScoreSettings, scratch: Path, threads: int) -> Cohort:
    paths = find_genotypes(panel)
    jobs = prepare(panel, settings, scratch, threads)
    files = {path: open_genotypes(path, scratch) for path in paths}
    people = files[paths[0]].samples.select("FID", "IID")
    for path, file in files.items():
        if not file.samples["IID"].equals(people["IID"]):
            raise InputError(
                f"{path} and {paths[0]} list other people, or in another order. A trait adds up "
                "over chromosomes, so give them all the same list."
            )
    chromosomes, pairs, start = [], [], 0
    for _, group in groupby(jobs, lambda job: job.shard.chromosome):
        shards = list(group)
        stop, file = start + shards[-1].shard.stop, files[shards[0].origin.input.path]
        chromosomes.append(CohortChromosome(slice(start, stop), file.read))
        pairs += [_pairs(job, threads).shifted(start + job.run.start) for job in shards]
        start = stop
    snps, manifest = pl.concat(map(_own_snps, jobs)), jobs[0].manifest
    annotations = pl.concat(job.annotations()[job.own] for job in jobs)
    base, *terms = (term for term in manifest.snp_terms if not term.crowding)
    return Cohort(
        people=people,
        snps=snps.select("CHR", "SNP", "BP", "A1", "A2", "MAF"),
        chromosomes=tuple(chromosomes),
        rows=snps["row"].to_numpy(),
        mean=snps["mean"].to_numpy(),
        scale=snps["scale"].to_numpy(),
        annotations={t.name: annotations.get_column(f"annot:{t.name}").to_numpy() for t in terms},
        pair_terms=manifest.pair_terms,
        pairs=PairSet.concatenate(pairs),
        map=partial(ordered_map, threads=threads),
        universal=tuple(filter(None, (base.name, base.alias))),
    )


def _own_snps(job: ShardJob) -> pl.DataFrame:
    snps = job.snps[job.own].collect()
    return snps.select(
        "SNP",
        "BP",
        "A1",
        "A2",
        "MAF",
        CHR=pl.lit(job.shard.chromosome),
        row=job.origin.rows(snps),
        mean=pl.col("total") / pl.col("called"),
        scale=pl.when("flipped").then(-1).otherwise(1) / pl.col("variance").sqrt(),
    )


def _pairs(job: ShardJob, threads: int) -> PairSet:
    """The pairs that start in a shard, numbered within its run."""
    if not job.manifest.pair_terms:
        return PairSet.concatenate([])
    snps = job.snps.collect()
    settled, _ = settle_terms(job, open_source(job, snps, threads)[0], snps, threads)
    return settled.starting_in(job.own).pairs
