"""Fetch one file from its publisher or a mirror, and hold it to the publisher's checksum."""

import json
import logging
import os
from io import BytesIO
from pathlib import Path

import pooch
import requests

from ldscope import __version__, progress
from ldscope.store.reference.archive import UnusableError
from ldscope.store.reference.catalogue import Download

log = logging.getLogger(__name__)
_CHUNK = 1 << 20
_TIMEOUT = (15, 120)  # seconds to connect, and of silence
_HEADERS = {"Accept-Encoding": "identity", "User-Agent": f"ldscope/{__version__}"}


def fetch(download: Download, file: Path) -> str | None:
    """Download to `file`, and return the MD5 that the publisher lists for it, if it lists any."""
    if os.environ.get("LDSCOPE_OFFLINE", "0") not in ("", "0"):
        raise UnusableError("is not in the cache, and LDSCOPE_OFFLINE forbids downloads")
    md5 = _listed_md5(download.checksums, download.file_name) if download.checksums else None
    size = f" ({download.megabytes:,} MB)" if download.megabytes else ""
    log.info("Downloading %s%s", _address(download.url), size)
    with progress.task(f"Downloading {download.file_name}", unit="bytes") as downloading:
        _get(download.url, str(file), _Meter(downloading))
    return md5


def _address(url: str) -> str:
    """A mirror holds each file under its host's name and its path, as `wget -x` saves it."""
    mirror = os.environ.get("LDSCOPE_MIRROR")
    return f"{mirror.rstrip('/')}/{url.partition('://')[2]}" if mirror else url


def _get(url: str, out: str | BytesIO, meter: "_Meter | None" = None) -> None:
    address = _address(url)
    downloader = pooch.HTTPDownloader(meter or False, _CHUNK, timeout=_TIMEOUT, headers=_HEADERS)
    try:
        downloader(address, out, None)
    except requests.RequestException as error:
        if error.response is not None:
            cause = f"answered {error.response.status_code} {error.response.reason}"
        elif isinstance(error, requests.exceptions.ChunkedEncodingError):
            cause = "broke off before the end"
        else:
            cause = f"could not be reached ({type(error).__name__})"
        raise UnusableError(f"could not be downloaded: {address} {cause}") from error


def _listed_md5(url: str, file_name: str) -> str:
    """Look a file up in a Zenodo record, or in the output of `md5sum`."""
    _get(url, body := BytesIO())
    text = body.getvalue().decode(errors="replace")
    try:
        if text.startswith("{"):
            sums = {f.get("key") or f["filename"]: f["checksum"] for f in json.loads(text)["files"]}
        else:
            rows = [line.split() for line in text.splitlines()]
            sums = {row[1].lstrip("*").removeprefix("./"): row[0] for row in rows if len(row) == 2}
        return str(sums[file_name]).removeprefix("md5:")
    except (KeyError, TypeError, ValueError) as error:
        raise UnusableError(f"has no checksum in the list at {_address(url)}") from error


class _Meter:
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
