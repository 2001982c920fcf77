"""The first pass over a genotype file, made by one job of an array and saved for the others."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from ldscope import __version__, drafts
from ldscope.errors import InputError
from ldscope.formats.files import digest
from ldscope.ld.moments import SnpMoments
from ldscope.ld.source import LDSource
from ldscope.scoring.inputs import SnpRun
from ldscope.scoring.inputs.genotypes import GenotypeInput
from ldscope.scoring.panel import chromosome_runs
from ldscope.scoring.selection import VariantSelection
from ldscope.store import checksums


class SavedInput(GenotypeInput):
    """A genotype file whose variants, moments and digests come from a folder of `kept`.

    The folder's name stands for all that they depend on, so a changed file is read afresh.
    """

    def __init__(self, source: GenotypeInput, selection: VariantSelection, kept: Path) -> None:
        vars(self).update(vars(source))
        files = [(path.absolute(), path.stat()) for path in (self.path, *self._companions)]
        stamps = [(str(path), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in files]
        facts = json.dumps([__version__, stamps, selection.extract and digest(selection.extract)])
        self.folder = kept / xxhash.xxh3_128_hexdigest(facts.encode() + self._used.tobytes())
        self._record: checksums.Record = {}
        self._decoded_is_checked = False

    def load(self) -> bool:
        """Take up the kept pass, if it is there and its tables are undamaged."""
        record = checksums.read_sealed(self.folder / checksums.CHECKSUMS)
        if record is None or any(checksums.damaged_files(self.folder, record["tables"])):
            return False
        self._record, self._scratch = record, self.folder
        return True

    def make(self, selection: VariantSelection, draft: Path, threads: int) -> None:
        """Read the file as `read_panel` does, and keep what is found."""
        source = object.__new__(GenotypeInput)
        vars(source).update(vars(self), _scratch=draft)
        draft.mkdir()
        for number, (_, row, listed) in enumerate(chromosome_runs(source)):
            snps = selection.by_listing(listed.with_row_index("listed_row"), Counter())
            rows = row + snps["listed_row"].to_numpy().astype(np.int64)
            listed.write_ipc(draft / f"variants-{number}.arrow", compression="lz4")
            moments = source.moments(snps, rows, threads).to_frame()
            moments.write_ipc(draft / f"moments-{number}.arrow")
        files = {file.name: checksums.of_file(file) for file in draft.iterdir()}
        tables = {name: files.pop(name) for name in list(files) if name.endswith(".arrow")}
        record = {"digests": list(source.digests().values()), "tables": tables, "decoded": files}
        (draft / checksums.CHECKSUMS).write_bytes(checksums.sealed(record))
        while not self.load():  # without locks, another job may have been first
            if not draft.exists():
                raise self._damaged()
            if not drafts.publish(draft, self.folder) and not self.load():
                drafts.discard(self.folder)

    def variants(self) -> Iterator[pl.DataFrame]:
        for number in range(len(self._record["tables"]) // 2):
            self._batch = number
            yield self._table("variants")

    def moments(self, snps: pl.DataFrame, rows: NDArray, threads: int) -> SnpMoments:
        return SnpMoments.from_frame(self.n_samples, self._table("moments"))

    def digests(self) -> dict[Path, str]:
        return dict(zip((self.path, *self._companions), self._record["digests"], strict=True))

    def ld(self, run: SnpRun) -> LDSource:
        """The decoded calls of a VCF or BGEN file are verified only by jobs that score them."""
        if not self._decoded_is_checked:
            if any(checksums.damaged_files(self.folder, self._record["decoded"])):
                drafts.discard(self.folder)
                raise self._damaged()
            self._decoded_is_checked = True
        return super().ld(run)

    def _table(self, kind: str) -> pl.DataFrame:
        return pl.read_ipc((self.folder / f"{kind}-{self._batch}.arrow").read_bytes())

    def _damaged(self) -> InputError:
        return InputError(
            f"The copy of {self.path} in {self.folder.parent} is damaged or gone. "
            "Run the same command again."
        )


def saved_inputs(
    sources: Sequence[GenotypeInput],
    selection: VariantSelection,
    kept: Path,
    scratch: Path,
    threads: int,
) -> list[SavedInput]:
    """Read the files that no other job is reading, then wait for the rest."""
    inputs = [SavedInput(source, selection, kept) for source in sources]
    waiting = list(inputs)
    kept.mkdir(exist_ok=True)
    for wait, source in product((False, True), inputs):
        if source not in waiting:
            continue
        if source.load():
            waiting.remove(source)
            continue
        with source.folder.with_suffix(".lock").open("ab") as lock, suppress(BlockingIOError):
            drafts.take(lock, wait=wait)
            if not source.load():
                source.make(selection, scratch / source.folder.name, threads)
            waiting.remove(source)
    return inputs
