"""Where the program and the installed tools are."""

import functools
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADWATER = Path(os.environ.get("HEADWATER_BIN", ROOT / "build" / "headwater")).absolute()


@functools.cache
def provide(*what: str) -> Path:
    """The folder of a set of tools, which is installed first if it is missing."""
    folder = subprocess.check_output([ROOT / "tools" / "provide", *what], text=True)
    return Path(folder.strip())
