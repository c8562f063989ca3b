"""Runs each libFuzzer target for a while. A failing input is left in the build's folder."""

import argparse
import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from fuzz import seeds

TARGETS = ["binlog", "json", "pgoutput", "copy", "avro", "yson", "envelope", "records"]


def sow(corpus: Path) -> None:
    servers = seeds.from_mysql(), seeds.from_postgres()
    for target, seed in chain(*servers, seeds.from_pyiceberg(), seeds.of_messages()):
        (corpus / target).mkdir(parents=True, exist_ok=True)
        (corpus / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def survives(build: Path, target: str, seconds: int) -> bool:
    options = [f"-max_total_time={seconds}", "-max_len=8192", "-timeout=10", "-rss_limit_mb=2048"]
    command = [f"{build}/fuzz_{target}", *options, f"-artifact_prefix={build}/{target}-"]
    done = subprocess.run([*command, build / "corpus" / target], stderr=subprocess.PIPE)
    lines = done.stderr.decode(errors="replace").splitlines()
    print(f"{target}:", *lines[-60 if done.returncode else -1 :], sep="\n  ", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the targets")
    parser.add_argument("seconds", type=int, help="for each target")
    parser.add_argument("targets", nargs="*", choices=TARGETS, help="default: all")
    arguments = parser.parse_args()
    if not all((arguments.build / "corpus" / target).exists() for target in TARGETS):
        sow(arguments.build / "corpus")
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        runs = [
            pool.submit(survives, arguments.build, target, arguments.seconds)
            for target in arguments.targets or TARGETS
        ]
    return 0 if all(run.result() for run in runs) else 1


if __name__ == "__main__":
    sys.exit(main())
