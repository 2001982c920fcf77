"""The `baseline-sp` preset, built from the files in a folder. See docs/scoring/baseline-sp.md."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ldscope.errors import InputError, some
from ldscope.formats.files import PathLike, expand, user_path, without_compression
from ldscope.formats.genes import read_gene_parts
from ldscope.formats.intervals import read_intervals
from ldscope.formats.lines import line_chunks
from ldscope.formats.text import open_table
from ldscope.model import baseline_sp_terms as terms
from ldscope.model.annotations import AnnotationSource, AnnotFile, Diversity, RecombinationRate
from ldscope.model.derived_terms import Chosen, MafSplit, NormalQuantiles, Pick, Picked
from ldscope.model.groups import GeneParts, Groups, LabelGroups, SharedGroups
from ldscope.model.model import PRESETS, Model
from ldscope.model.pairs import PairRule
from ldscope.model.regions import IntervalFile, RegionTerm
from ldscope.model.snp_tables import LabelTable, LabelTerms, SnpTable
from ldscope.model.terms import GENE_CLASSES, MAF_CLASSES
from ldscope.thresholds import MOST_ABSENT

_CHROMOSOME = re.compile(
    r"(?<=[._])(?<!v\d\.)(chr|c)?(?:\d\d?|[XY])(?=\.[A-Za-z]|\.l2\.)", re.IGNORECASE
)
_ANNOT_KEYS = ("CHR", "SNP", "BP", "CM")
log = logging.getLogger(__name__)
_BEDS = "In baselineLD_v2.2_bedfiles.tgz, among the Alkes Price group's LDSC files"
_GTF = (
    "gencode.v41lift37.annotation.gtf.gz, or any .gtf in the panel's build",
    "At https://www.gencodegenes.org/human/release_41.html, whose main files are for GRCh38",
)
_CS2G = ("cS2G.@.SGscore.gz", "At https://alkesgroup.broadinstitute.org/cS2G")
_VEP = ("vep.@.tsv.gz", "The output of Ensembl VEP for the panel's SNPs, with --tab --domains")
_CADD = (
    "CADD.@.tsv.gz",
    "The panel's rows of CADD v1.6 with all annotations, at https://cadd.gs.washington.edu/download",
)
_LD_SCORES = (
    "LLD_AFR.@.l2.ldscore.gz",
    "LD scores in 1000 Genomes' African samples, from `ldscope score` and `ldscope export`",
)
_PUBLISHED = (
    "https://figshare.com/projects/LD_SNP-pair_effect_correlation_regression_LDSPEC_/188052"
)


class AnnotFolder:
    """The folder of --annot-dir, in which baseline-SP's files are looked for."""

    def __init__(self, path: PathLike) -> None:
        self.path = user_path(path)
        if not self.path.is_dir():
            raise InputError(f"--annot-dir {self.path} is not a folder. Check the path.")

    def find(self, *shapes: str) -> str | None:
        """The file, or the files with `@` for the chromosome, of the first shape that is here."""
        for shape in shapes:
            if len(found := self._matching(shape)) > 1:
                raise InputError(
                    f"{self.path} has more than one {shape}: {some(found)}. Keep only the one for "
                    "this panel and its genome build."
                )
            if found:
                return found[0]
        return None

    def annot_columns(self, spellings: Sequence[str]) -> tuple[str, tuple[str, ...]] | None:
        """The `.annot` file that has a feature, and the columns whose sum it is."""
        for pattern, columns in self._annot_headers.items():
            for name in (spelling.lower() for spelling in spellings):
                for ends in (("",), ("_common", "_lf"), ("_common", "_lowfreq")):
                    if all(name + end in columns for end in ends):
                        return pattern, tuple(columns[name + end] for end in ends)
        return None

    @cached_property
    def _annot_headers(self) -> dict[str, dict[str, str]]:
        """LDSPEC's own files come first."""
        headers = {}
        for pattern in sorted(self._matching("*.annot"), key=lambda p: "165annots" not in p):
            names = open_table(next(iter(expand(pattern).values())), _ANNOT_KEYS).names
            headers[pattern] = {name.lower().removeprefix("an:"): name for name in names}
        return headers

    def _matching(self, shape: str) -> list[str]:
        return [path for path, name in self._names.items() if fnmatchcase(name, shape.lower())]

    @cached_property
    def _names(self) -> dict[str, str]:
        """Each path or pattern, and its name in lower case, without the ending for compression."""
        names, seen = {}, set()
        for root, folders, files in os.walk(self.path, followlinks=True):
            if (real := Path(root).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for file in sorted(name for name in files if not name.startswith(".")):
                name = _with_at(file)
                plain = without_compression(name.lower()).removesuffix(".parquet")
                names[str(Path(root, name))] = plain
        return names


def _with_at(name: str) -> str:
    """
    >>> [_with_at(n) for n in ("cS2G.21.SGscore.gz", "a_chr2.annot.gz", "CADD_v1.6.tsv")]
    ['cS2G.@.SGscore.gz', 'a_chr@.annot.gz', 'CADD_v1.6.tsv']
    """
    places = list(_CHROMOSOME.finditer(name))
    if not places or re.search(r"\.(gtf|gff3?)\b", name, re.IGNORECASE):  # a release's number
        return name
    last = places[-1]
    return f"{name[: last.start()]}{last[1] or ''}@{name[last.end() :]}"


def baseline_sp(
    folder: PathLike,
    *,
    min_pairs: int | None = None,
    skip_missing: bool = False,
    most_absent: float = MOST_ABSENT,
) -> Model:
    """The model, or with `skip_missing` the terms whose files are there.

    The functional pair classes are the paper's or, given `min_pairs`, all with that many pairs.
    """
    files = _Files(AnnotFolder(folder), most_absent)
    annotations = [*files.annotations(skip_missing)]
    rules = [PairRule(name, same=groups) for name, groups in files.gene_classes()]
    rules += [
        PairRule(f"{name}_{label}", distance, both_in=name, min_pairs=min_pairs or 0)
        for label, distance in terms.FUNCTIONAL_BINS.items()
        for name in (terms.FUNCTIONAL[label] if min_pairs is None else terms.BINARY)
        if name not in files.lost
    ]
    files.report(skip_missing)
    split = tuple(part for rule in rules for part in rule.split(by_maf=True, by_sign=True))
    own = Model(tuple(annotations), split, aliases=tuple(terms.published_names().items()))
    return PRESETS["maf"] + PRESETS["proximity"] + own


class _Files:
    """Finds each term's source, and keeps a list of what is missing."""

    def __init__(self, folder: AnnotFolder, most_absent: float) -> None:
        self.folder, self.most_absent = folder, most_absent
        self.lost: list[str] = []  # features and pair classes
        self._missing: dict[str, dict[str, None]] = defaultdict(dict)  # files, by their origin
        self._picks: dict[tuple[str, tuple[str, ...]], list[Pick]] = defaultdict(list)
        self._vep = folder.find("*vep*.tsv", "*vep*.txt", "*.vep", "*.vep_annot")

    def annotations(self, skip_missing: bool) -> Iterator[MafSplit]:
        """A feature comes from its own file, or else from a published `.annot` file."""
        yield from self._from_beds()
        yield from map(MafSplit, self._from_tables())
        for term in (
            Diversity(terms.DIVERSITY),
            RecombinationRate(terms.RECOMBINATION, optional=skip_missing),
        ):
            if not self._borrow(term.name):
                yield MafSplit(term)
        for (pattern, classes), picks in self._picks.items():
            yield MafSplit(Picked(AnnotFile(pattern, self.most_absent), tuple(picks)), classes)

    def gene_classes(self) -> list[tuple[str, Groups]]:
        groups: dict[str, Groups] = {}
        if gtf := self.folder.find("*.gtf", "*.gff3"):
            if coding := self.folder.find("Coding_UCSC.bed"):
                require_one_build(gtf, coding)
            genes = GeneParts(gtf, "gene")
            groups |= {"gene": genes, "exon": GeneParts(gtf, "exon")}
            groups["exonic_gene"] = SharedGroups((genes, GeneParts(gtf, "any_exon")))
        else:
            self._lack(["exon", "exonic_gene", "gene", "protein_domain"], *_GTF)
        if not (domains := self.folder.find("*domains*.tsv", "*domains*.txt") or self._vep):
            self._lack(["protein_domain"], *_VEP)
        elif gtf:
            named = LabelGroups(LabelTable(domains, ("DOMAINS", "DOMAIN")))
            groups["protein_domain"] = SharedGroups((groups["gene"], named))
        if links := self.folder.find("cS2G*.SGscore"):
            table = LabelTable(links, ("GENE",), (("cS2G", 0.5),), (("INFO", "Promoter"),))
            groups["cS2G_promoter"] = LabelGroups(table)
        else:
            self._lack(["cS2G_promoter"], *_CS2G)
        return [(name, groups[name]) for name in GENE_CLASSES if name in groups]

    def report(self, skip_missing: bool) -> None:
        if not self._missing:
            return
        listing = "".join(f"\n- {by}: {', '.join(files)}" for by, files in self._missing.items())
        lack = f"{self.folder.path} lacks files for baseline-sp (@ is the chromosome):{listing}\n"
        if not skip_missing:
            raise InputError(
                f"{lack}Add them, or give --skip-missing to score the other terms. The paper's "
                f"baseline_165annots_chr@.annot.gz, at {_PUBLISHED}, can stand in for every "
                "single-SNP feature. Without it, the recombination rate needs cM in the panel, or "
                "--genetic-map."
            )
        log.warning("%sThe terms of %s are left out.", lack, some(list(dict.fromkeys(self.lost))))

    def _from_beds(self) -> Iterator[MafSplit]:
        for name in (*terms.FLANKED, *terms.PEAKS, terms.BACKGROUND_SELECTION, terms.ALLELE_AGE):
            if not (path := self.folder.find(*(f"{x}.bed" for x in _spellings(name)))):
                self._borrow_or_lack([name], f"{name}.bed", _BEDS)
                continue
            bed = IntervalFile(path, value=None if name in terms.BINARY else 4)
            term = RegionTerm(name, bed, flank=terms.FLANK if name in terms.FLANKED else 0)
            adjusted = NormalQuantiles(term, skip_zeros=True) if name == terms.ALLELE_AGE else term
            yield MafSplit(adjusted, _classes(name))

    def _from_tables(self) -> Iterator[AnnotationSource]:
        find = self.folder.find
        if cadd := find("*CADD*.tsv", "*inclAnno*.tsv"):
            picks = tuple(Pick(name, (x,), least) for name, (x, least) in terms.CADD.items())
            columns = tuple(column for column, _ in terms.CADD.values())
            yield Picked(SnpTable(cadd, columns, by_position=True, most_absent=0.5), picks)
        else:
            self._borrow_or_lack(list(terms.CADD), *_CADD)
        if effects := find("*snpeff*.tsv") or self._vep:
            table = LabelTable(effects, ("Consequence", "EFFECT", "ANN[*].EFFECT", "ANN[0].EFFECT"))
            yield LabelTerms(table, tuple(terms.CONSEQUENCES.items()))
        else:
            self._borrow_or_lack(list(terms.CONSEQUENCES), *_VEP)
        if scores := find("*AFR*.l2.ldscore"):
            yield NormalQuantiles(Chosen(SnpTable(scores, ("L2",), absent=1), terms.LD_LEVEL))
        else:
            self._borrow_or_lack([terms.LD_LEVEL], *_LD_SCORES)

    def _borrow_or_lack(self, names: Sequence[str], file: str, origin: str) -> None:
        if lost := [name for name in names if not self._borrow(name)]:
            self._lack(lost, file, origin)

    def _lack(self, names: Sequence[str], file: str, origin: str) -> None:
        self.lost += names
        self._missing[origin][file] = None

    def _borrow(self, name: str) -> bool:
        """Take a feature, and its flank if it has one, from an `.annot` file."""
        wanted = {name: _spellings(name)}
        if name in terms.FLANKED:
            wanted[f"{name}_flank"] = [f"{x}.flanking.{terms.FLANK}" for x in wanted[name]]
        if name == terms.ALLELE_AGE:
            wanted[name] += [f"{x}_common" for x in wanted[name]]
        found = {term: at for term, x in wanted.items() if (at := self.folder.annot_columns(x))}
        if len(found) < len(wanted):
            return False
        for term, (pattern, columns) in found.items():
            self._picks[pattern, _classes(name)].append(Pick(term, columns))
        return True


def _spellings(name: str) -> list[str]:
    return list(dict.fromkeys([name, terms.BASELINE_LD_NAMES.get(name, name)]))


def _classes(name: str) -> tuple[str, ...]:
    return ("common",) if name == terms.ALLELE_AGE else tuple(MAF_CLASSES)


def require_one_build(gtf: str, coding_bed: str) -> None:
    """Refuse a GTF that names a human build, if its exons miss most coding intervals in genes."""
    path = next(iter(expand(gtf).values()))
    if b"GRCh3" not in next(line_chunks(path, 1 << 12), b""):
        return
    parts = read_gene_parts(path)
    coding = pl.concat(map(read_intervals, expand(coding_bed).values()))
    genic = exonic = 0
    for (name,), rows in coding.group_by("CHR"):
        middle = ((rows["START"] + 1 + rows["END"]) // 2).to_numpy()
        genic += _n_covered(parts.filter(CHR=name, PART="gene"), middle)
        exonic += _n_covered(parts.filter(CHR=name, PART="exon"), middle)
    if exonic < genic / 2 and (parts["PART"] == "exon").any():
        raise InputError(
            f"{gtf} and {coding_bed} are in different genome builds: of {genic:,} coding intervals "
            f"in genes, only {exonic:,} are in exons. Give both in the panel's build. For GRCh37, "
            "GENCODE's files have lift37 in their names."
        )


def _n_covered(intervals: pl.DataFrame, position: NDArray) -> int:
    begun, ended = (np.searchsorted(intervals[x].sort(), position) for x in ("START", "END"))
    return int((begun > ended).sum())
