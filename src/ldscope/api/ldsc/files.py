"""Write the files of the ldsc-compatible scripts."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from io import BytesIO

import polars as pl
from xopen import xopen

from ldscope.errors import InputError
from ldscope.formats.files import PathLike, user_path, whole

_ROWS_AT_ONCE = 100_000


def write_files(contents: Mapping[str, str | pl.DataFrame]) -> None:
    """Write all the files or none. A table is tab-separated, with floats to three decimals."""
    with ExitStack() as stack:
        for name, content in contents.items():
            draft = stack.enter_context(whole(name))
            with xopen(draft, "wb", compresslevel=1, threads=0) as file:
                for chunk in [content.encode()] if isinstance(content, str) else _text(content):
                    file.write(chunk)


def _text(table: pl.DataFrame) -> Iterable[bytes]:
    for number, rows in enumerate(table.iter_slices(_ROWS_AT_ONCE)):
        text = BytesIO()  # given the file, Polars would write past the compressor
        rows.write_csv(text, separator="\t", include_header=not number, float_precision=3)
        yield text.getvalue()


def refuse_to_replace(out: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Stop if writing `out` would destroy one of the inputs."""
    out = user_path(out)
    paths = (user_path(given) for given in inputs if given)
    if out.exists() and any(path.exists() and out.samefile(path) for path in paths):
        raise InputError(f"{out} is an input, and would be lost. Give the output another name.")
