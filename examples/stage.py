"""What the examples share: their options, a folder with their config, and the program."""

import argparse
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.harness.tools import HEADWATER


@dataclass(frozen=True)
class Stage:
    """`stack` is unwound when the example ends."""

    stack: ExitStack
    folder: Path
    seconds: float

    def headwater(self, *arguments: str, stdin: str = "", output: Path | None = None) -> None:
        print(f"\n$ headwater {arguments[0]}", flush=True)
        with ExitStack() as files:
            stdout = files.enter_context(output.open("w")) if output else None
            command = [str(HEADWATER), *arguments]
            subprocess.run(
                command, cwd=self.folder, input=stdin.encode(), stdout=stdout, check=True
            )

    def keep_running(self) -> None:
        run = self.stack.enter_context(subprocess.Popen([HEADWATER, "run"], cwd=self.folder))
        self.stack.callback(run.send_signal, signal.SIGINT)


@contextmanager
def set_stage(script: str, description: str | None, seconds: float) -> Iterator[Stage]:
    """`script` is the example's own file, and `seconds` the default for how long it edits."""
    example = Path(script).parent
    parser = argparse.ArgumentParser(f"python -m examples.{example.name}", description=description)
    parser.add_argument("--seconds", type=float, default=seconds, help="how long the edits go on")
    parser.add_argument("--folder", type=Path, help="a new folder in which to keep the lake")
    arguments = parser.parse_args()
    if not HEADWATER.exists():
        parser.error(f"{HEADWATER} is missing. Run: make build")
    if arguments.folder and arguments.folder.exists():
        parser.error(f"{arguments.folder} exists. Name a new folder")

    with ExitStack() as stack:
        folder = arguments.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        for file in example / "headwater.yaml", *example.glob("*.sql"):
            shutil.copy(file, folder)
        yield Stage(stack, folder, arguments.seconds)
