"""Runs clang-tidy on the C++ files named, or on all. A clean verdict is cached by content."""

import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = (ROOT / "build" / "tools").resolve()
VERDICTS = TOOLS / "tidy-verdicts"
FLAGS = [
    "-std=c++23",
    "--target=x86_64-conda-linux-gnu",
    f"--sysroot={TOOLS}/x86_64-conda-linux-gnu/sysroot",
    f"--gcc-toolchain={TOOLS}",
    f"-isystem{TOOLS}/include",
    "-Isrc",
    "-DSPDLOG_COMPILED_LIB",
    "-DSPDLOG_FMT_EXTERNAL",
    '-DHEADWATER_VERSION=""',
]


def with_includes(path: Path, seen: set[Path]) -> set[Path]:
    if path not in seen:
        seen.add(path)
        for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            with_includes((ROOT / "src" if "/" in name else path.parent) / name, seen)
    return seen


def is_clean(path: Path) -> bool:
    inputs = [ROOT / ".clang-tidy", Path(__file__), *sorted(with_includes(path, set()))]
    verdict = VERDICTS / hashlib.sha256(b"\0".join(p.read_bytes() for p in inputs)).hexdigest()
    if verdict.exists():
        return True
    command = [str(TOOLS / "bin" / "clang-tidy"), "--quiet", str(path), "--", *FLAGS]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    verdict.touch()
    return True


def main() -> int:
    named = [Path(argument).resolve() for argument in sys.argv[1:]]
    paths = named or sorted(
        [*ROOT.glob("src/**/*.cc"), *ROOT.glob("bench/*.cc"), *ROOT.glob("fuzz/*.cc")]
    )
    VERDICTS.mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        clean = sum(pool.map(is_clean, paths))
    print(f"clang-tidy: {clean} of {len(paths)} files are clean")
    return 0 if clean == len(paths) else 1


if __name__ == "__main__":
    sys.exit(main())
