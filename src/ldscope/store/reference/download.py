"""Fetch one file from its publisher or a mirror, and hold it to the publisher's checksum."""

import json
import logging
import os
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import pooch
import requests

from ldscope.store.reference.archive import UnusableError
from ldscope.store.reference.catalogue import Download

log = logging.getLogger(__name__)
Progress = Callable[[int, int], None]
_CHUNK = 1 << 20
_TIMEOUT = (15, 120)  # seconds to connect, and of silence


def fetch(download: Download, file: Path, progress: Progress | None) -> str | None:
    """Download to `file`, and return the MD5 that the publisher lists for it, if it lists any."""
    if os.environ.get("LDSCOPE_OFFLINE", "0") not in ("", "0"):
        raise UnusableError("is not in the cache, and LDSCOPE_OFFLINE forbids downloads")
    md5 = _listed_md5(download.checksums, download.file_name) if download.checksums else None
    size = f" ({download.megabytes:,} MB)" if download.megabytes else ""
    log.info("Downloading %s%s", _address(download.url), size)
    _get(download.url, str(file), _Meter(progress or _log_tenths()))
    return md5


def _address(url: str) -> str:
    """A mirror holds each file under its host's name and its path, as `wget -x` saves it."""
    mirror = os.environ.get("LDSCOPE_MIRROR")
    return f"{mirror.rstrip('/')}/{url.partition('://')[2]}" if mirror else url


def _get(url: str, out: str | BytesIO, meter: "_Meter | None" = None) -> None:
    address = _address(url)
    downloader = pooch.HTTPDownloader(
        meter or False, _CHUNK, timeout=_TIMEOUT, headers={"Accept-Encoding": "identity"}
    )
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
    """The part of tqdm's interface that pooch calls, passed on as (bytes done, bytes in all)."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.done, self.total = progress, 0, 0

    def update(self, step: int) -> None:
        self.done += step
        if self.total:
            self.progress(min(self.done, self.total), self.total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass


def _log_tenths() -> Progress:
    """Progress for a caller without a bar: a line for each tenth of a large file."""
    shown = 0

    def show(done: int, total: int) -> None:
        nonlocal shown
        if total > 50 * _CHUNK and 10 * done // total > shown:
            shown = 10 * done // total
            log.info("  %d%% of %.0f MB", 10 * shown, total / 1e6)

    return show
