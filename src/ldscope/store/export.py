"""Write a store's scores as one text table."""

from io import BytesIO
from pathlib import Path

from xopen import xopen

from ldscope import progress
from ldscope.formats.outputs import whole
from ldscope.formats.tsv import write_tsv
from ldscope.store.reader import Store

TABLE_HEADER = rb"CHR\tSNP\tBP\tA1\tA2\tMAF\t(ld|dld|int):"  # a pattern for how one begins


def export_table(store: Store, out: Path) -> None:
    """A row a scored SNP and a column a score, to 7 digits, compressed if the name says so."""
    scores = store.manifest.score_columns + store.manifest.requested_columns
    columns = ["CHR", "SNP", "BP", "A1", "A2", "MAF", *scores]
    with whole(out) as draft, xopen(draft, "wb", threads=0) as file:
        for shard in progress.track(store.manifest.shards, "Exporting", "shards"):
            text = BytesIO()  # given the file, Polars would write past the compressor
            write_tsv(store.scores_at_alphas(shard, columns), text, header=shard.number == 1)
            file.write(text.getbuffer())
