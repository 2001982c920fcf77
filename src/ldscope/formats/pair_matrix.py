"""SNP-pair annotations: LDSPEC's .pannot_mat.npz, a sparse matrix over one chromosome's SNPs."""

import logging
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ldscope.errors import InputError
from ldscope.formats.files import PathLike, not_a_file, user_path, without_compression

MAX_UNPACKED_BYTES = 8 << 30
_MAX_SNPS = 100_000_000
_ENDINGS = r"(?i)(\.pannot_mat)?(\.(npz|tsv|csv|txt))?$"

logger = logging.getLogger(__name__)


def pair_term_name(pattern: PathLike) -> str:
    """LDSPEC's name for the term in a file, or in a set of files with @ for the chromosome.

    >>> pair_term_name("annot/proxy_0_100.ld_p0_p100.c@.pannot_mat.npz")
    'pAN:proxy_0_100_ld_p0_p100'
    """
    stem = re.sub(_ENDINGS, "", without_compression(Path(pattern).name))
    chromosome = r"(chr|c)?@" if "@" in stem else r"(?<![^._-])(chr|c)(\d+|[XY])(?![^._-])"
    name = re.sub(rf"^(.*?)[._-]?{chromosome}(?!.*{chromosome})", r"\1", stem)
    return "pAN:" + (name.strip(".") or stem).replace(".", "_")


def read_pair_matrix(path: PathLike) -> tuple[int, NDArray[np.int32], NDArray[np.int32]]:
    """As `read_weighted_matrix`, for a matrix that must be binary."""
    size, first, second, weight = read_weighted_matrix(path)
    if weight is not None:
        raise InputError(
            f"{path} is not binary: it holds the value {weight[weight != 1][0]}. Mark each pair "
            "with 1 or True."
        )
    return size, first, second


def read_weighted_matrix(
    path: PathLike,
) -> tuple[int, NDArray[np.int32], NDArray[np.int32], NDArray[np.float64] | None]:
    """The number of SNPs, the rows `first` < `second` of each pair, and weights unless all are 1.

    The matrix is symmetric or holds one triangle; anything between is refused, as a pair has no
    direction. A SNP is no pair with itself, so the diagonal is left out.
    """
    from scipy import sparse

    path = user_path(path)
    matrix = _load(path)
    if n_diagonal := np.count_nonzero(matrix.diagonal()):
        logger.warning("%s pairs %d SNPs with themselves; those are left out.", path, n_diagonal)
    upper, lower = (sparse.triu(half, k=1, format="csr") for half in (matrix, matrix.T))
    if upper.nnz and lower.nnz and (n_lone := (upper != lower).nnz):
        raise InputError(
            f"{path} is not symmetric: {n_lone:,} pairs differ between the two directions. "
            "Save the matrix with both triangles equal, or with one of them empty."
        )
    pairs = (upper if upper.nnz else lower).sorted_indices().tocoo()
    weight = None if (pairs.data == 1).all() else pairs.data
    return matrix.shape[0], pairs.row.astype(np.int32), pairs.col.astype(np.int32), weight


def _load(path: Path) -> Any:
    """The file's matrix as CSR, Boolean if it is binary, with no stored zeros."""
    matrix = _unpack(path)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.shape[0] > _MAX_SNPS:
        raise InputError(
            f"{path} holds a matrix of shape {matrix.shape}. A pair annotation is square, with "
            f"a row and a column for each SNP of one chromosome (at most {_MAX_SNPS:,})."
        )
    if matrix.dtype.kind not in "biuf" or not np.isfinite(matrix.data).all():
        raise InputError(f"{path} holds values that are not finite real numbers. Correct them.")
    is_binary = matrix.dtype == bool or ((matrix.data == 0) | (matrix.data == 1)).all()
    matrix = matrix.astype(bool if is_binary else np.float64).tocsr()
    matrix.eliminate_zeros()
    return matrix


def _unpack(path: Path) -> Any:
    from scipy import sparse

    if not path.is_file():
        raise not_a_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            n_bytes = sum(member.file_size for member in archive.infolist())
        if n_bytes <= MAX_UNPACKED_BYTES:
            matrix = sparse.load_npz(path)  # never unpickles
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)  # SciPy's loops trust the indices
            return matrix
    except Exception as error:  # zipfile, zlib, NumPy and SciPy each raise their own
        raise InputError(
            f"{path} is truncated or damaged, or is not a sparse matrix ({error}). "
            "Fetch it again, or save it with scipy.sparse.save_npz."
        ) from error
    raise InputError(
        f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 30} GB, the limit for a pair annotation. "
        "Split it into several terms."
    )
