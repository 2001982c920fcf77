"""PolyFun's LD files: `chr<c>_<start>_<end>.npz`, a triangle of r, and its `.gz` table of SNPs."""

import re
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.files import PathLike, chromosome_order, user_path
from ldscope.formats.spellings import chromosome_name, every_name
from ldscope.formats.text import Column, open_table

UK_BIOBANK_SAMPLES = 337_545
MOST_SNPS = 50_000  # in one file: 10 GB once dense
# UK Biobank's files for regions of long-range LD end in .npz2, and are otherwise the same.
_NAME = re.compile(r"chr(\w+?)_(\d+)_(\d+)\.(npz2?|gz)")
# Its three files from chr6:28 Mb on were never published. These SNPs would be at home in them.
UNPUBLISHED = ("6", 29_000_001, 32_000_001)
# The first allele is the reference one, so the second is A1 here, as ALT is elsewhere.
_COLUMNS = {
    "SNP": ("rsid", "SNP"),
    "BP": ("position", "BP"),
    "A1": ("allele2", "A2"),
    "A2": ("allele1", "A1"),
}


@dataclass(frozen=True)
class LdFile:
    """The LD among the SNPs from `start` up to `end`."""

    path: Path
    chromosome: str
    start: int
    end: int

    @property
    def table_path(self) -> Path:
        return self.path.with_suffix(".gz")

    def snps(self) -> pl.DataFrame:
        """`SNP BP A1 A2`, in the matrix's order."""
        table = open_table(self.table_path, every_name(_COLUMNS))
        snps = table.read(
            {
                key: Column(table.require(*names), pl.Int64 if key == "BP" else pl.String, True)
                for key, names in _COLUMNS.items()
            }
        )
        if len(snps) > MOST_SNPS:
            raise table.error(f"lists over {MOST_SNPS:,} SNPs. Cut the region into smaller ones.")
        return snps

    def fingerprint(self) -> str:
        """The CRCs in the zip's index, since all of UK Biobank's matrices come to terabytes.

        Loading a matrix checks its bytes against them.
        """
        try:
            with ZipFile(self.path) as archive:
                members = sorted(archive.infolist(), key=lambda member: member.filename)
        except (BadZipFile, NotImplementedError, ValueError) as error:
            raise self._damaged(error) from error
        return "crc32:" + "".join(f"{member.CRC:08x}" for member in members)

    def half_matrix(self, n_snps: int) -> NDArray[np.floating]:
        """S, such that r = S + S'."""
        from scipy.sparse import load_npz

        try:
            with self.path.open("rb") as file:
                stored = load_npz(file)  # it does not unpickle
            half = stored.toarray() if stored.shape == (n_snps, n_snps) else None
        except MemoryError:
            raise
        except Exception as error:  # zipfile, zlib, NumPy and SciPy each have their own
            raise self._damaged(error) from error
        if half is None:
            raise InputError(
                f"{self.path} does not match {self.table_path.name}: it is for {stored.shape[0]:,} "
                f"SNPs, and the table lists {n_snps:,}. Fetch both again."
            )
        if not np.allclose(half.diagonal(), 0.5, atol=0.01) or not np.isfinite(half.sum()):
            raise InputError(
                f"{self.path} is not one of PolyFun's LD files, which hold one triangle of r with "
                "0.5 on the diagonal and no missing values. Check that it is the right file."
            )
        return half

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.path} is truncated or damaged ({error}). Fetch it again.")


def find_ld_files(path: PathLike) -> dict[str, list[LdFile]]:
    """The LD files in a folder, or the one named, by chromosome and position. Empty if none."""
    path = user_path(path)
    found: dict[tuple[str, int, int], LdFile] = {}
    tables: dict[tuple[str, int, int], Path] = {}
    for candidate in sorted(path.iterdir()) if path.is_dir() else [path]:
        if (name := _NAME.fullmatch(candidate.name)) and candidate.is_file():
            place = (chromosome_name(name[1]), int(name[2]), int(name[3]))
            if name[4] == "gz":
                tables[place] = candidate
            else:
                found.setdefault(place, LdFile(candidate, *place))
    files: dict[str, list[LdFile]] = {}
    for place in sorted(found, key=lambda p: (chromosome_order(p[0]), p[1] + p[2])):
        files.setdefault(place[0], []).append(found[place])
    for (chromosome, start, end), table in tables.items():
        centre = (start + end) // 2
        served = any(file.start <= centre < file.end for file in files.get(chromosome, ()))
        unpublished = chromosome == UNPUBLISHED[0] and UNPUBLISHED[1] <= centre < UNPUBLISHED[2]
        if chromosome in files and not (served or unpublished):
            raise InputError(
                f"{table} has no matrix beside it, so its SNPs would be lost. Fetch its .npz, or "
                "its .npz2 in a region of long-range LD. To do without them, remove the table."
            )
    return files
