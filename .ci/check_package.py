"""Build the sdist, and the wheel from it, and check that they hold the whole package."""

import subprocess
import sys
import tarfile
import tempfile
import zipfile
from email import message_from_bytes
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def build(folder: Path, source: Path = ROOT) -> tuple[Path, Path]:
    """The sdist and the wheel."""
    subprocess.run(["uv", "build", "--quiet", "--out-dir", folder, source], check=True)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


def faults(sdist: Path, wheel: Path) -> list[str]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    tracked = set(subprocess.check_output(listing, cwd=ROOT, text=True).splitlines())
    package = {name.removeprefix("src/") for name in tracked if name.startswith("src/")}
    with tarfile.open(sdist) as archive:
        in_sdist = {member.name.partition("/")[2] for member in archive if member.isfile()}
    with zipfile.ZipFile(wheel) as archive:
        in_wheel = set(archive.namelist())
        info = next(name for name in in_wheel if name.endswith("/METADATA")).partition("/")[0]
        version = message_from_bytes(archive.read(f"{info}/METADATA"))["Version"]
    code = {name for name in in_wheel if not name.startswith(info)}
    missing = (package - code) | ({f"{info}/licenses/LICENSE"} - in_wheel)
    stray = (code - package) | (in_sdist - tracked - {"PKG-INFO"})
    found = [f"The wheel lacks {name}." for name in sorted(missing)]
    found += [f"{name} is packed, but is no part of the project." for name in sorted(stray)]
    for name, line in (("CITATION.cff", f"version: {version}"), ("CHANGELOG.md", f"## {version}")):
        if line not in (ROOT / name).read_text():
            found.append(f"{name} does not name version {version}.")
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit("\n".join(faults(*build(Path(scratch)))) or 0)
