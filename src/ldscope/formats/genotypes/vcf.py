"""VCF and BCF, through cyvcf2."""

import re
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path

import cyvcf2
import numpy as np
import polars as pl
from cyvcf2.cyvcf2 import set_htslib_log_level

from ldscope.errors import InputError
from ldscope.formats.genotypes.spool import Record, SpooledFile
from ldscope.formats.genotypes.vcf_calls import CallError, Decoder
from ldscope.formats.lines import byte_blocks, line_chunks

_CHUNK_BYTES = 1 << 18
_SITE_FIELDS = 9
_SITE = re.compile(rb"([^\s,<>]+)\t\d+\t(?:[^\t]+\t){7}")  # CHROM, POS, and on to FORMAT


class VcfFile(SpooledFile):
    """A reference panel in a VCF or BCF file."""

    def __init__(self, path: Path, scratch: Path) -> None:
        set_htslib_log_level(0)
        self.paths: tuple[Path, ...] = (path,)
        with self._open() as vcf:
            names = vcf.samples
            self.declares_ancestral = "\n##INFO=<ID=AA," in vcf.raw_header
        if not names:
            raise InputError(f"{path} has no samples. Give a VCF with genotypes.")
        self.samples = pl.DataFrame({"FID": "0", "IID": names})
        super().__init__(path, scratch, len(names))

    def _open(self) -> cyvcf2.VCF:
        try:
            return cyvcf2.VCF(self.paths[0].absolute())
        except Exception as error:  # cyvcf2 raises plain Exceptions
            raise InputError(
                f"{self.paths[0]} is not a VCF or BCF file, is truncated, or names a "
                "sample twice. `bcftools view -h` shows which."
            ) from error

    def _records(self) -> Iterator[Record]:
        count, n_samples = 0, len(self.samples)
        chromosomes, n_records = _survey(self.paths[0], n_samples)

        def variants() -> Iterator[cyvcf2.Variant]:
            with self._open() as vcf:
                # On an undeclared chromosome cyvcf2 passes a damaged record on, and then crashes.
                for name in chromosomes:
                    vcf.add_to_header(f"##contig=<ID={name}>")
                yield from islice(vcf, n_records)

        decoder = Decoder(n_samples, variants)
        try:
            for variant in variants():
                alt = variant.ALT
                ancestral = variant.INFO.get("AA") if self.declares_ancestral else None
                ancestral = ancestral if isinstance(ancestral, str) else None
                site = variant.CHROM, variant.ID, variant.POS, ",".join(alt) or ".", variant.REF
                yield (*site, ancestral), None if len(alt) > 1 else decoder.genotypes(variant)
                count += 1
            if n_records not in (None, count):
                raise EOFError
            decoder.refuse_unmarked_haploids()
        except CallError as error:
            raise InputError(f"{self.paths[0]}, {error}") from error
        except Exception as error:
            raise InputError(
                f"{self.paths[0]} is truncated or damaged at variant {count + 1:,}. "
                "Copy it again, or find the fault with `bcftools view`."
            ) from error


def _survey(path: Path, n_samples: int) -> tuple[set[str], int | None]:
    """A text file's chromosomes and its number of records, which must all be whole.

    htslib accepts a file cut between bgzip blocks or in its last call, and cyvcf2 crashes on a
    line that lacks its alleles.
    """
    if next(byte_blocks(path, 3), b"") == b"BCF":
        return set(), None
    names, count, blank, line = set(), 0, False, b""
    lines = (line for chunk in line_chunks(path, _CHUNK_BYTES) for line in BytesIO(chunk))
    for number, line in enumerate(lines, 1):
        if line.startswith(b"#") and not count:
            continue
        if line.isspace():
            blank = True
            continue
        if blank:
            raise InputError(f"{path} has a blank line above line {number:,}. Remove it.")
        width = 1 + np.count_nonzero(np.frombuffer(line, np.uint8) == ord("\t"))
        if width != _SITE_FIELDS + n_samples or not (site := _SITE.match(line)):
            raise InputError(
                f"{path} is truncated or damaged on line {number:,}, which has {width:,} fields "
                f"and needs {_SITE_FIELDS + n_samples:,}, none empty. Copy it again, or mend it."
            )
        names.add(site[1])
        count += 1
    if not line.endswith(b"\n"):
        raise InputError(
            f"{path} is truncated: its last line has no end. Download or copy it again; "
            "if you wrote it by hand, end it with a line break."
        )
    return {name.decode(errors="replace") for name in names}, count


open_file = VcfFile
