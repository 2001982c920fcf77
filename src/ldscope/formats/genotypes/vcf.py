"""VCF and BCF, through cyvcf2. GT, DS, HDS and GP become one count or dosage of ALT each."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from io import BytesIO
from itertools import islice
from pathlib import Path

import cyvcf2
import numpy as np
import polars as pl
from cyvcf2.cyvcf2 import set_htslib_log_level
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.genotypes.spool import Record, SpooledFile
from ldscope.formats.lines import byte_blocks, line_chunks
from ldscope.jit import kernel

_CHUNK_BYTES = 1 << 18
_SITE_FIELDS = 9
_SITE = re.compile(rb"([^\s,<>]+)\t\d+\t(?:[^\t]+\t){7}")  # CHROM, POS, and on to FORMAT
_END_OF_CALL = -(2**31) + 1  # BCF's padding after a haploid call
_ROUNDING = 0.02  # of values written with two decimals
_DOSAGE_FIELDS = frozenset({"DS", "HDS", "GP"})
_MAY_BE_HAPLOID = frozenset({"X", "23", "Y", "24", "M", "MT"})
_FEWEST_EXPECTED = 30  # homozygous sites an individual, before their absence says anything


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


class CallError(Exception):
    """A file's genotypes cannot be read. The text follows the file's name and a comma."""


class Decoder:
    """The genotypes of one file's records. `variants` reads the file from its start."""

    def __init__(self, n_samples: int, variants: Callable[[], Iterator[cyvcf2.Variant]]) -> None:
        self._n_samples, self._variants = n_samples, variants
        # By chromosome, where nothing shows the ploidy: each individual's DS over 1, and the number
        # that a diploid would have under Hardy-Weinberg equilibrium.
        self._over_one: dict[str, NDArray] = defaultdict(lambda: np.zeros(n_samples, np.int64))
        self._expected: dict[str, float] = defaultdict(float)

    def genotypes(self, variant: cyvcf2.Variant) -> NDArray:
        """Each individual's DS, else HDS, else GP, else GT. A haploid's counts twice."""
        fields = variant.FORMAT
        calls, ploidy = _calls(variant, self._n_samples)
        if _DOSAGE_FIELDS.isdisjoint(fields):
            return calls
        if "DS" in fields:
            dosages = self._from_ds(variant, ploidy)
        else:
            dosages = np.full(self._n_samples, np.nan, np.float32)
        if "HDS" in fields and (unknown := np.isnan(dosages)).any():
            dosages[unknown] = _from_hds(variant, ploidy)[unknown]
        if "GP" in fields and (unknown := np.isnan(dosages)).any():
            dosages[unknown] = _from_gp(variant, unknown)
        np.copyto(dosages, calls, where=np.isnan(dosages) & (calls >= 0))
        return np.minimum(dosages, 2, out=dosages)

    def refuse_unmarked_haploids(self) -> None:
        """Stop if some individuals' DS only runs to 1, where records do not say who is haploid."""
        for name, expected in self._expected.items():
            n_haploid = np.count_nonzero(self._over_one[name] < expected / 5)
            if expected >= _FEWEST_EXPECTED and n_haploid > self._n_samples / 100:
                raise CallError(
                    f"on chromosome {name}, has {n_haploid:,} people whose DS hardly ever exceeds "
                    "1, and no GT or HDS to say where they are haploid. Export it with GT or HDS."
                )

    def _from_ds(self, variant: cyvcf2.Variant, ploidy: NDArray[np.int8]) -> NDArray[np.float32]:
        dosages, name = _numbers(variant, "DS")[:, 0], variant.CHROM
        haploid = ploidy == 1
        if not ploidy.all():
            ploidy = _with_dosage_ploidy(variant, ploidy)
            haploid, in_doubt = ploidy == 1, (ploidy == 0) & (dosages > 0)
            if in_doubt.any() and "GT" in variant.FORMAT:
                haploid |= in_doubt & self._haploid_if_uncalled[name]
            if not (ploidy.any() or haploid.any()) and in_doubt.any() and _may_be_haploid(name):
                self._over_one[name] += ~(dosages <= 1 + _ROUNDING)  # a missing DS is no evidence
                self._expected[name] += float(np.nanmean(dosages) / 2) ** 2
        dosages = dosages * (1 + haploid.astype(np.float32))
        if np.fmin.reduce(dosages) < 0 or np.fmax.reduce(dosages) > 2 + _ROUNDING:
            raise _error(variant, "a DS outside 0 to 2, or 0 to 1 for a haploid call. Correct it.")
        return dosages

    @cached_property
    def _haploid_if_uncalled(self) -> dict[str, NDArray[np.bool_]]:
        """By chromosome, the individuals whose GT of `.` is haploid. This takes a pass of its own.

        It is haploid by the specification and in plink2's files, but others write it for `./.`.
        """
        seen: dict[str, NDArray] = defaultdict(lambda: np.zeros((4, self._n_samples), np.bool_))
        for variant in self._variants():
            if len(variant.ALT) <= 1 and "DS" in variant.FORMAT:
                calls, ploidy = _calls(variant, self._n_samples)
                dosages = _numbers(variant, "DS")[:, 0]
                spelled_out = (ploidy == 2) & (calls < 0) & (dosages >= 0)
                over_one = (ploidy == 0) & (dosages > 1 + _ROUNDING)
                seen[variant.CHROM] |= np.array([ploidy == 1, ploidy == 2, spelled_out, over_one])
        people = {}
        for name, (haploid, diploid, spelled_out, over_one) in seen.items():
            by_the_book = spelled_out.any() and not over_one.any()
            people[name] = haploid | by_the_book | (haploid.any() & ~diploid & ~over_one)
        return people


def _may_be_haploid(chromosome: str) -> bool:
    return chromosome.upper().removeprefix("CHR") in _MAY_BE_HAPLOID


def _error(variant: cyvcf2.Variant, problem: str) -> CallError:
    return CallError(f"at {variant.CHROM}:{variant.POS}, has {problem}")


def _calls(variant: cyvcf2.Variant, n_samples: int) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    """Each individual's count of ALT, and the ploidy: 0 where GT is absent or a lone `.`."""
    fields = variant.FORMAT
    if "GT" not in fields and _DOSAGE_FIELDS.isdisjoint(fields):
        raise _error(variant, "no GT, DS, HDS or GP. It is truncated, or holds no genotypes.")
    calls, ploidy = np.full(n_samples, -1, np.int8), np.zeros(n_samples, np.int8)
    # GT as htslib holds it: `gt_types` and `genotype.array()` take four times as long.
    if "GT" in fields and not _count(variant.format("GT", "Integer"), calls, ploidy):
        raise _error(
            variant,
            "a call with over two alleles, or with one that the site does not list. "
            "Give haploid or diploid calls.",
        )
    return calls, ploidy


def _with_dosage_ploidy(variant: cyvcf2.Variant, ploidy: NDArray[np.int8]) -> NDArray:
    """Where GT does not show the ploidy, HDS has that many values, and GP one more."""
    for field, spare in (("HDS", 0), ("GP", 1)):
        if field in variant.FORMAT:
            shown = np.count_nonzero(~np.isnan(_numbers(variant, field)), axis=1) - spare
            ploidy = np.where(ploidy == 0, np.maximum(shown, 0), ploidy)
    return ploidy


def _numbers(variant: cyvcf2.Variant, field: str) -> NDArray[np.float32]:
    values = variant.format(field)
    if values is None or values.dtype != np.float32:
        raise _error(variant, f"{field}, which its header does not declare as Float. Declare it.")
    return np.where(np.isnan(values), np.float32("nan"), values)  # htslib's NaNs are signalling


def _from_hds(variant: cyvcf2.Variant, ploidy: NDArray[np.int8]) -> NDArray[np.float32]:
    """Add the haplotypes' dosages. One alone is a haploid's, unless GT is diploid."""
    values = _numbers(variant, "HDS")
    if values.shape[1] > 2 or (values < 0).any() or (values > 1 + _ROUNDING).any():
        raise _error(variant, "an HDS that is not one or two values from 0 to 1. Correct it.")
    first, second = values[:, 0], values[:, -1]
    return first + np.where(np.isnan(second) & (ploidy != 2), first, second)


def _from_gp(variant: cyvcf2.Variant, people: NDArray[np.bool_]) -> NDArray[np.float32]:
    """From three probabilities an individual, or two for a haploid. All zeros mean missing."""
    probabilities = _numbers(variant, "GP")[people]
    if probabilities.shape[1] < 2:
        return np.full(len(probabilities), np.nan, np.float32)
    total = np.nansum(probabilities, axis=1)
    if (total > 1 + _ROUNDING).any() or (probabilities < 0).any():
        raise _error(
            variant,
            "GP values that are not probabilities. If they are Phred-scaled, remove them "
            "with `bcftools annotate -x FORMAT/GP`.",
        )
    one = probabilities[:, 1]
    two = probabilities[:, 2] if probabilities.shape[1] > 2 else np.float32("nan")
    return np.where(total > 0, np.where(np.isnan(two), 2 * one, one + 2 * two), np.float32("nan"))


@kernel
def _count(codes: NDArray[np.int32], calls: NDArray[np.int8], ploidies: NDArray[np.int8]) -> bool:
    """Count ALT, from BCF's 2 (allele + 1) + phased. False if a call is not valid."""
    ploidy, valid = codes.shape[1], len(codes) == len(calls)
    if not valid or not 1 <= ploidy <= 2:
        return False
    for sample in range(len(calls)):
        first, second = codes[sample, 0], codes[sample, ploidy - 1]
        alone = (ploidy == 1) | (second == _END_OF_CALL)
        first, second = first >> 1, (first if alone else second) >> 1
        ploidies[sample] = int(first > 0) if alone else 2
        calls[sample] = first + second - 2 if min(first, second) > 0 else -1
        valid &= max(first, second) <= 2
    return valid
