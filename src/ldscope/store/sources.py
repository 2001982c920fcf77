"""The one place where a value of --scores, --weights or --frq becomes scores."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ldscope.errors import InputError
from ldscope.formats import score_files
from ldscope.formats.files import PathLike, user_path
from ldscope.formats.score_files import Files, find_files, stem_of
from ldscope.store.combine import combine
from ldscope.store.published.common import Companions
from ldscope.store.published.ldsc import open_ldsc
from ldscope.store.published.ldspec import open_ldspec
from ldscope.store.reader import ScoreStore, is_store

if TYPE_CHECKING:
    from ldscope.store.reference import Located

logger = logging.getLogger(__name__)

Spec = PathLike | ScoreStore


def open_scores(
    spec: Spec | Sequence[Spec],
    weights: Spec | None = None,
    frq: PathLike | None = None,
    companions: Companions | None = None,
) -> ScoreStore:
    """Open stores, published score files or reference sets, as one set of scores.

    Files are read into memory, and nothing is written beside them.
    """
    specs = [spec] if isinstance(spec, str) or not isinstance(spec, Sequence) else list(spec)
    if not specs:
        raise InputError("No scores were given. Give --scores a store or a prefix.")
    named = companions or Companions()
    if frq is not None:
        named = replace(named, frq=_frequencies(frq))
    opened = [_open(one, named) for one in specs]
    parts = [store for store, _ in opened]
    if frq is not None and all(part.is_saved for part in parts):
        logger.warning("--frq is not used: a store keeps its own frequencies and sums.")
    if weights is None:
        weights = next((own for _, own in opened if own is not None), None)
    return combine(parts, None if weights is None else _weights(weights, parts))


def _open(spec: Spec, named: Companions) -> tuple[ScoreStore, str | None]:
    """The scores, and the prefix of any weights that come with them."""
    if isinstance(spec, ScoreStore):
        return spec, None
    if is_store(spec):
        return ScoreStore.open(spec), None
    if files := find_files(spec, score_files.SCORES):
        return open_ldsc(str(spec), files, named), _weights_beside(files)
    if files := find_files(spec, score_files.LDSPEC_SCORES):
        return open_ldspec(str(spec), files, named), None
    located = _locate(spec, "--scores")
    if not named.frq and located.frq:
        named = replace(named, frq=_frequencies(located.frq))
    return _open(located.scores, named)[0], located.weights


def _weights(spec: Spec, parts: Sequence[ScoreStore]) -> ScoreStore:
    """The scores whose `weight_ld` weighs the regression."""
    if isinstance(spec, ScoreStore) or is_store(spec):
        return _open(spec, Companions())[0]
    files = find_files(spec, score_files.SCORES)
    if not files:
        if path := _downloaded(spec, "weights"):
            return _weights(path, parts)
        located = _locate(spec, "--weights")
        return _weights(located.weights or located.scores, parts)
    paths = sorted(str(file.resolve()) for file in files.values())
    read = (part for part in parts if part.manifest.options.get("files") == paths)
    store = next(read, None) or open_ldsc(str(spec), files, None)
    if (count := len(store.manifest.score_columns)) != 1:
        raise InputError(
            f"--weights {spec} has {count} scores. Give files with one: the LD score over the "
            "regression SNPs, as for ldsc's --w-ld."
        )
    return store


def _weights_beside(files: Files) -> str | None:
    """Where `export` puts the weights: PREFIX.weights.1 beside PREFIX.1."""
    chromosome, file = next(iter(files.items()))
    prefix = stem_of(file, score_files.SCORES).removesuffix(chromosome or "") + "weights.@"
    return prefix if find_files(prefix, score_files.SCORES) else None


def _frequencies(spec: PathLike) -> Files:
    if user_path(spec).is_file():
        return {None: user_path(spec)}
    if files := find_files(spec, *score_files.FREQUENCIES):
        return files
    if (prefix := _downloaded(spec, "frq") or _locate(spec, "--frq").frq) is None:
        raise InputError(f"{spec} comes without frequencies. Give --frq the prefix of .frq files.")
    return _frequencies(prefix)


def _downloaded(spec: PathLike, kind: str) -> str | None:
    """The path of reference data of this name and kind, if there is any."""
    from ldscope.store.reference import resolve
    from ldscope.store.reference.catalogue import catalogue

    entry = catalogue().get(str(spec))
    path = resolve(entry.name) if entry and entry.kind == kind else None
    return None if path == str(spec) else path  # something local has the name


def _locate(spec: PathLike, option: str) -> "Located":
    from ldscope.store.reference import locate

    if located := locate(str(spec)):
        return located
    wanted = {
        "--scores": "a store, or the prefix of .l2.ldscore (.gz, .parquet) or _score.tsv.gz files",
        "--weights": "a store, or the prefix of .l2.ldscore.gz files",
        "--frq": "the prefix of PLINK's .frq files",
    }
    exists = user_path(spec).exists()
    cause = "is not a score store or a known kind of file" if exists else "does not exist"
    raise InputError(
        f"{spec} {cause}. Give {option} {wanted[option]}, or a name from `ldscope reference list`."
    )
