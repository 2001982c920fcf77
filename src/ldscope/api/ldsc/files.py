"""Write the files of the ldsc-compatible scripts."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from io import BytesIO

import polars as pl
from xopen import xopen

from ldscope.drafts import turn
from ldscope.formats.files import user_path
from ldscope.formats.outputs import whole

_ROWS_AT_ONCE = 100_000


def write_files(contents: Mapping[str, str | pl.DataFrame]) -> None:
    """Write all the files or none. A table is tab-separated, with floats to three decimals."""
    with ExitStack() as renaming, ExitStack() as stack:
        for name, content in contents.items():
            draft = stack.enter_context(whole(name))
            with xopen(draft, "wb", compresslevel=1, threads=0) as file:
                for chunk in [content.encode()] if isinstance(content, str) else _text(content):
                    file.write(chunk)
        for folder in sorted({user_path(name).resolve().parent for name in contents}):
            renaming.enter_context(turn(folder))  # so that two runs' files cannot mix


def _text(table: pl.DataFrame) -> Iterable[bytes]:
    for number, rows in enumerate(table.iter_slices(_ROWS_AT_ONCE)):
        text = BytesIO()  # given the file, Polars would write past the compressor
        rows.write_csv(text, separator="\t", include_header=not number, float_precision=3)
        yield text.getvalue()
