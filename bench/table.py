"""The table alone, beside delta-rs's MERGE and PyIceberg's upsert."""

import functools
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from bench import files, peers
from bench.checksum import Checksum
from bench.process import run, wrapped
from bench.report import MIB, BenchError, Result, Usage, log, rate
from bench.scale import CHANGES, CHANGES_PER_COMMIT, COMMITS, ROWS
from bench.workspace import SCRATCH, clone, empty, kept, warm
from tests.harness.tools import HEADWATER, ROOT

TABLE_BENCH = HEADWATER.with_name("table_bench")
TARGET = 20

PEER_SECONDS = 60
PEER_TIME_LIMIT_SECONDS = 180
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
PEER_MEMORY_LIMIT = os.sysconf("SC_PHYS_PAGES") * _PAGE_BYTES * 2 // 3


@dataclass(frozen=True)
class PeerRun:
    commits: int
    seconds: float  # Until its last commit, or until it was stopped if it made none.
    failure: str


def prepare() -> None:
    files.prepare()
    for name in peers.PEERS:
        kept(files.FOLDER / name, functools.partial(_make_base, name))


def load(folder: Path, rows: int) -> None:
    run("setting up", [TABLE_BENCH, "load", folder, files.ROWS_FILE, str(rows)])


def measure() -> list[Result]:
    folder = SCRATCH / "ours"
    load(folder, ROWS)
    warm(folder, files.FOLDER)
    ours = run("table", wrapped([TABLE_BENCH, "apply", folder, files.CHANGES_FILE]))
    Checksum.of_iceberg(folder / "table").must_equal(files.checksum_after(COMMITS), "Headwater")
    empty(folder)
    return [_compare(ours, name, _run_peer(name)) for name in peers.PEERS]


def _make_base(name: str, folder: Path) -> None:
    empty(peers.FOLDER)
    peers.PEERS[name].create(pq.read_table(files.ROWS_FILE))
    clone(peers.FOLDER, folder)


def _run_peer(name: str) -> PeerRun:
    clone(files.FOLDER / name, peers.FOLDER)
    warm(peers.FOLDER)
    command = [sys.executable, "-m", peers.__name__, name, str(PEER_SECONDS)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        try:
            failure = _supervise(process)
            ended = time.monotonic()
        finally:
            process.kill()
        times = [float(line) for line in process.communicate()[0].split()]
    if not times:
        raise BenchError(f"{name} {failure} before it began")
    commits = len(times) - 1
    outcome = PeerRun(commits, (times[-1] if commits else ended) - times[0], failure)
    log(f"{name}: {outcome}")
    if commits:
        peers.PEERS[name].checksum().must_equal(files.checksum_after(commits), name)
    return outcome


def _supervise(process: subprocess.Popen[bytes]) -> str:
    """Returns when the process ends or passes a limit, with what went wrong if anything did."""
    deadline = time.monotonic() + PEER_TIME_LIMIT_SECONDS
    while process.poll() is None:
        if time.monotonic() > deadline:
            return f"was stopped after {PEER_TIME_LIMIT_SECONDS} s"
        resident_pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
        if resident_pages * _PAGE_BYTES > PEER_MEMORY_LIMIT:
            return f"was stopped at {PEER_MEMORY_LIMIT // MIB:,} MiB of memory"
        time.sleep(0.1)
    return f"crashed with status {process.returncode}" if process.returncode else ""


def _compare(ours: Usage, name: str, theirs: PeerRun) -> Result:
    """A peer that made no commit is credited with one, which bounds its rate."""
    their_changes = max(theirs.commits, 1) * CHANGES_PER_COMMIT
    ratio = (CHANGES / ours.seconds) / (their_changes / theirs.seconds)
    under, over = ("", "") if theirs.commits else ("under ", "over ")
    note = f"Headwater made {COMMITS} commits and {name} made {theirs.commits}"
    return Result(
        measure="table",
        ours=rate(CHANGES, "changes", ours.seconds),
        baseline=f"{name}: {under}{rate(their_changes, 'changes', theirs.seconds)}",
        ratio=f"{over}{ratio:,.1f}",
        target=f">= {TARGET}",
        met=ratio >= TARGET,
        usage=ours,
        note=f"{note}; it {theirs.failure}." if theirs.failure else f"{note}.",
    )
