"""Write a PLINK 1 fileset (.bed, .bim, .fam) a batch of SNPs at a time."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ldscope.formats.outputs import whole

MISSING = 3
_SNP_MAJOR_HEADER = b"\x6c\x1b\x01"
_CODES = bytes.maketrans(bytes([0, 1, 2, MISSING]), bytes([0b11, 0b10, 0b00, 0b01]))


@dataclass(frozen=True)
class SnpBatch:
    """Consecutive SNPs of one chromosome, with the same two alleles."""

    chromosome: str
    bp: NDArray[np.int64]
    cm: NDArray[np.float64]
    calls: NDArray[np.uint8]  # (SNPs, people): copies of `a1`, or MISSING
    a1: str = "A"  # column 5 of the .bim
    a2: str = "G"

    @property
    def names(self) -> list[str]:
        return [f"{self.chromosome}:{bp}" for bp in self.bp.tolist()]


def write_bed(path: Path, batches: Iterable[SnpBatch], n_samples: int) -> None:
    """Write `path` and, beside it, the .bim and .fam. One batch is in memory at a time."""
    with ExitStack() as stack:  # unwinds in reverse, so the .bed is the last to appear
        drafts = [stack.enter_context(whole(path.with_suffix(s))) for s in (".bed", ".bim", ".fam")]
        bed, bim, fam = (stack.enter_context(draft.open("wb")) for draft in drafts)
        fam.writelines(f"{i}\t{i}\t0\t0\t0\t-9\n".encode() for i in range(1, n_samples + 1))
        bed.write(_SNP_MAJOR_HEADER)
        for batch in batches:
            bed.write(_pack(batch.calls, n_samples))
            bim.write(_bim_lines(batch).encode())


def _pack(calls: NDArray[np.uint8], n_samples: int) -> bytes:
    """Four people a byte, the first in the lowest bits; a SNP's last byte is padded with zeros."""
    codes = np.zeros((len(calls), -(-n_samples // 4) * 4), np.uint8)
    translated = np.frombuffer(calls.tobytes().translate(_CODES), np.uint8)
    codes[:, :n_samples] = translated.reshape(len(calls), n_samples)
    fours = codes.view("<u4")
    return (fours | fours >> 6 | fours >> 12 | fours >> 18).astype(np.uint8).tobytes()


def _bim_lines(batch: SnpBatch) -> str:
    return "".join(
        f"{batch.chromosome}\t{name}\t{cm:.6f}\t{bp}\t{batch.a1}\t{batch.a2}\n"
        for name, cm, bp in zip(batch.names, batch.cm.tolist(), batch.bp.tolist(), strict=True)
    )
