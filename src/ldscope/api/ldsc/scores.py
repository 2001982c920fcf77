"""The LD scores of `ldsc.py --l2`, and their files."""

import numpy as np
import polars as pl

from ldscope.api.arguments import refuse_inputs
from ldscope.api.ldsc.files import write_files
from ldscope.scoring.as_ldsc import ContinuousBins, LdScores, correlations, describe, ld_scores

__all__ = ["ContinuousBins", "LdScores", "correlations", "describe", "ld_scores", "write_scores"]


def write_scores(
    out: str, result: LdScores, scores: dict[str, np.ndarray], binned: list[str]
) -> None:
    """Write the named `scores` and their M, and the annotations of any files that were `binned`."""
    file = f"{out}.l2.ldscore.gz"
    leading = result.snps.select("CHR", "SNP", "BP").filter(result.printed)
    contents: dict[str, str | pl.DataFrame] = {file: leading.hstack(pl.DataFrame(scores))}
    for suffix, sums in (("M", result.m), ("M_5_50", result.m_common)):
        contents[f"{out}.l2.{suffix}"] = "\t".join(map(str, np.array(sums).tolist())) + "\n"
    if binned:
        refuse_inputs(annot := f"{out}.annot.gz", binned)
        columns = [
            pl.Series(name, values * 1).cast(pl.String)  # as text, to keep every digit
            for name, values in zip(result.names, result.annotations, strict=True)
        ]
        contents[annot] = result.snps.drop("MAF").cast({"CM": pl.String}).hstack(columns)
    write_files(contents)
