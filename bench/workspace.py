"""Where data is kept between runs, and where a run works."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from bench.report import log
from bench.scale import ROWS
from tests.harness.tools import provide

# Raise it when anything that is kept is made differently.
DATA_VERSION = 1

WORKLOAD = Path(__file__).with_name("blocks.sql").read_bytes()
HOME = provide("cache") / "bench"
DATA = HOME / f"v{DATA_VERSION}-{ROWS}-{hashlib.sha256(WORKLOAD).hexdigest()[:10]}"
SCRATCH = HOME / "scratch"


@contextmanager
def exclusive_use() -> Iterator[None]:
    """Waits for any other run, which would share our scratch folder and spoil our figures."""
    os.umask(0o022)  # Postgres may run as another user.
    HOME.mkdir(parents=True, exist_ok=True)
    with (HOME / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def empty(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


@contextmanager
def fresh_scratch() -> Iterator[None]:
    """SCRATCH starts empty. It is left for inspection after a failure."""
    empty(SCRATCH)
    yield
    shutil.rmtree(SCRATCH)


def kept(folder: Path, make: Callable[[Path], None]) -> Path:
    """Returns `folder`, which `make` fills first unless it has done so before."""
    mark = folder / ".complete"
    if not mark.exists():
        log(f"making {folder}")
        make(empty(folder))
        os.sync()
        mark.touch()
    return folder


def clone(original: Path, copy: Path) -> None:
    """Replaces `copy`. Parquet files and index runs never change, so the two share them."""

    def link_or_copy(old: str, new: str) -> None:
        (os.link if old.endswith((".parquet", ".run")) else shutil.copyfile)(old, new)

    shutil.copytree(original, empty(copy), copy_function=link_or_copy, dirs_exist_ok=True)


def warm(*folders: Path, pattern: str = "*") -> None:
    """Brings the files or folders into the page cache, and leaves the disk nothing to write."""
    buffer = bytearray(1 << 20)
    for path in filter(
        Path.is_file, chain(folders, *(folder.rglob(pattern) for folder in folders))
    ):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
    os.sync()
