"""Fails on an include that src/layers.txt forbids."""

import re
import sys
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def allowed_folders(table: str) -> dict[str, set[str]]:
    """For each folder, itself and all that it may reach. A row names only earlier rows."""
    allowed: dict[str, set[str]] = {}
    for folder, uses in re.findall(r"^(\w+):(.*)$", table, re.MULTILINE):
        allowed[folder] = {folder}.union(*(allowed[used] for used in uses.split()))
    return allowed


def violations(source: Path) -> list[str]:
    allowed = allowed_folders((source / "layers.txt").read_text())
    found = []
    for path in sorted([*source.rglob("*.h"), *source.rglob("*.cc")]):
        name = path.relative_to(source)
        folder = name.parts[0]
        if folder not in allowed:
            found.append(f"{name}: {folder}/ is not in layers.txt")
            continue
        for included in INCLUDE.findall(path.read_text()):
            parts = included.split("/")
            if ".." in parts:
                found.append(f"{name}: name {included} from the top of src/")
            elif parts[0] in allowed and parts[0] not in allowed[folder]:
                found.append(f"{name}: {folder}/ may not include {included}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).parent.parent / "src")) or 0)
