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
HEADERS = ROOT / "build" / "tidy.pch"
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


def verdict_of(path: Path) -> Path:
    inputs = [ROOT / ".clang-tidy", Path(__file__), *sorted(with_includes(path, set()))]
    return VERDICTS / hashlib.sha256(b"\0".join(p.read_bytes() for p in inputs)).hexdigest()


def precompile() -> None:
    """The headers that the build precompiles. That saves a third of the time."""
    source = ROOT / "build/CMakeFiles/precompiled.dir/cmake_pch.hxx"
    options = ["-xc++-header", "-fpch-instantiate-templates", "-w", f"-o{HEADERS}", str(source)]
    subprocess.run([TOOLS / "bin" / "clang-22", *FLAGS, *options], cwd=ROOT, check=True)


def is_clean(path: Path) -> bool:
    verdict = verdict_of(path)
    command = [str(TOOLS / "bin" / "clang-tidy"), "--quiet", str(path), "--", *FLAGS]
    command += ["-include-pch", str(HEADERS)]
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
    unknown = [path for path in paths if not verdict_of(path).exists()]
    if unknown:
        precompile()
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        clean = len(paths) - len(unknown) + sum(pool.map(is_clean, unknown))
    print(f"clang-tidy: {clean} of {len(paths)} files are clean")
    return 0 if clean == len(paths) else 1


if __name__ == "__main__":
    sys.exit(main())
