"""Fetch one file from its publisher or a mirror, hold it to its checksum, and unpack it."""

import bz2
import gzip
import json
import logging
import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pooch
import requests

from ldscope import __version__, progress
from ldscope.store.reference.catalogue import Download, UnusableError

log = logging.getLogger(__name__)
pooch.get_logger().setLevel("WARNING")  # it would announce each download a second time
_TIMEOUT = (15, 120)  # seconds to connect, and of silence
_HEADERS = {"Accept-Encoding": "identity", "User-Agent": f"ldscope/{__version__}"}
_TARS = (".tgz", ".tar.gz", ".tar.bz2")
_BLOCK = 1 << 20


def obtain(download: Download, by_hand: Path, work: Path, data: Path) -> tuple[Path, str | None]:
    """Unpack the user's copy, or else a download in `work`, into `data`.

    Returns that file, and the MD5 that it was found to match.
    """
    md5 = download.md5
    if by_hand.is_file():
        if md5 and pooch.file_hash(str(by_hand), "md5") != md5:
            raise _unlike(md5)
        return unpack(by_hand, data), md5
    if os.environ.get("LDSCOPE_OFFLINE", "0") not in ("", "0"):
        raise UnusableError("is not in the cache, and LDSCOPE_OFFLINE forbids downloads")
    if download.checksums:
        md5 = _listed_md5(download.checksums, download.file_name, work)
    size = f" ({download.megabytes:,} MB)" if download.megabytes else ""
    log.info("Downloading %s%s", _address(download.url), size)
    with progress.task(f"Downloading {download.file_name}", unit="bytes") as downloading:
        file = _retrieve(download.url, work / download.file_name, md5, _DownloadMeter(downloading))
    return unpack(file, data), md5


def _address(url: str) -> str:
    """A mirror holds each file under its host's name and its path, as `wget -x` saves it."""
    mirror = os.environ.get("LDSCOPE_MIRROR")
    return f"{mirror.rstrip('/')}/{url.partition('://')[2]}" if mirror else url


def _retrieve(url: str, file: Path, md5: str | None = None, meter: Any = False) -> Path:
    address = _address(url)
    downloader = pooch.HTTPDownloader(meter, _BLOCK, timeout=_TIMEOUT, headers=_HEADERS)
    try:
        pooch.retrieve(address, md5 and f"md5:{md5}", file.name, file.parent, downloader=downloader)
    except requests.RequestException as error:
        if error.response is not None:
            cause = f"answered {error.response.status_code} {error.response.reason}"
        elif isinstance(error, requests.exceptions.ChunkedEncodingError):
            cause = "broke off before the end"
        else:
            cause = f"could not be reached ({type(error).__name__})"
        raise UnusableError(f"could not be downloaded: {address} {cause}") from error
    except ValueError as error:
        raise _unlike(md5) from error
    return file


def _unlike(md5: str | None) -> Exception:
    return UnusableError(f"has a checksum that is not its publisher's {md5}")


def _listed_md5(url: str, file_name: str, work: Path) -> str:
    """Look a file up in a Zenodo record, or in the output of `md5sum`."""
    text = _retrieve(url, work / "checksums").read_text("utf-8", errors="replace")
    try:
        if text.startswith("{"):
            sums = {f.get("key") or f["filename"]: f["checksum"] for f in json.loads(text)["files"]}
        else:
            rows = [line.split() for line in text.splitlines()]
            sums = {row[1].lstrip("*").removeprefix("./"): row[0] for row in rows if len(row) == 2}
        return str(sums[file_name]).removeprefix("md5:")
    except (KeyError, TypeError, ValueError) as error:
        raise UnusableError(f"has no checksum in the list at {_address(url)}") from error


class _DownloadMeter:
    """The part of tqdm's interface that pooch calls, passed on to a task."""

    def __init__(self, task: progress.Task) -> None:
        self.task, self.total = task, 0

    def update(self, step: int) -> None:
        """pooch counts whole chunks, and at the end the whole file once more."""
        self.task.total = self.total
        self.task.advance(min(step, self.total - self.task.done) if self.total else step)

    def reset(self) -> None:
        pass

    def close(self) -> None:
        pass


def unpack(file: Path, folder: Path) -> Path:
    """Unpack a tar archive into `folder`, or copy any other file there, and return `file`.

    pooch's Untar checks no CRC, and before Python 3.12 writes links and paths outside the folder.
    """
    log.info("Unpacking %s", file.name)
    with file.open("rb") as stream:
        start = stream.read(256).lstrip()
        if not start or start.startswith(b"<"):
            raise UnusableError("is a web page, not data" if start else "is empty")
        stream.seek(0)
        try:
            if file.name.endswith(_TARS):
                _untar(stream, file.name, folder, nested=False)
                return file
            if file.suffix == ".gz":
                _drain(gzip.GzipFile(fileobj=stream))
        except (EOFError, OSError, tarfile.TarError, zlib.error) as error:
            if getattr(error, "errno", None):  # the disk's fault; bad compression has no number
                raise
            raise UnusableError(f"is cut short or damaged ({error})") from error
    shutil.copyfile(file, folder / file.name)
    return file


def _untar(stream: IO[bytes], name: str, folder: Path, *, nested: bool) -> None:
    """Write the plain files, and those of archives one level down. Links are never made."""
    plain = bz2.BZ2File(stream) if name.endswith(".bz2") else gzip.GzipFile(fileobj=stream)
    with tarfile.open(fileobj=plain, mode="r|") as archive:
        for member in archive:
            path = PurePosixPath(member.name)
            if path.is_absolute() or ".." in path.parts:
                raise UnusableError(f"has a member outside its own folder ({member.name!r})")
            is_mac_metadata = path.name.startswith("._")
            if not member.isfile() or is_mac_metadata:
                continue
            content, target = archive.extractfile(member), folder / path
            assert content is not None
            if path.name.endswith(_TARS) and not nested:
                _untar(content, path.name, target.parent, nested=True)
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as out:
                shutil.copyfileobj(content, out, _BLOCK)
    _drain(plain)  # tar stops at its end mark, before the CRC


def _drain(stream: gzip.GzipFile | bz2.BZ2File) -> None:
    while stream.read(_BLOCK):
        pass
