"""One run of the program."""

import os
import re
import signal
import subprocess
from pathlib import Path

from tests.harness.tools import HEADWATER
from tests.harness.waiting import PATIENCE_SECONDS, wait_until

ERROR_WITH_REMEDY = re.compile(r"error: \S.*\n +\S")
SIGNS_OF_A_BUG = re.compile(r"terminate called|bug in Headwater|Sanitizer|std::|^ *#\d+ +0x", re.M)


class Process:
    """Its stdout and stderr are kept in files that begin with `output`, or go to a terminal."""

    def __init__(self, arguments, folder, output, environment, terminal=None, stdin=None):
        self.arguments = [str(argument) for argument in arguments]
        self._stdout = output.with_suffix(".out")
        self._stderr = output.with_suffix(".log")
        inherited = {name: value for name, value in os.environ.items() if name[:2] != "PG"}
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self._process = subprocess.Popen(
                [HEADWATER, *self.arguments],
                cwd=folder,
                env=inherited | environment,
                stdin=terminal.device if terminal else stdin or subprocess.DEVNULL,
                stdout=terminal.device if terminal else stdout,
                stderr=terminal.device if terminal else stderr,
            )

    def __str__(self):
        return f"$ headwater {' '.join(self.arguments)}  [{self.status}]\n{self.log[-4000:]}"

    @property
    def status(self):
        """None while it runs, and the negated signal if one ended it."""
        return self._process.poll()

    @property
    def bytes(self):
        return self._stdout.read_bytes()

    @property
    def output(self):
        return self.bytes.decode()

    @property
    def log(self):
        return self._stderr.read_text(errors="replace")

    def assert_peak_memory_under(self, limit):
        """A sanitizer's own memory would count, so this holds only the plain build to the limit."""
        process = Path(f"/proc/{self._process.pid}")
        peak = int(re.search(r"VmHWM:\s+(\d+) kB", (process / "status").read_text())[1]) * 1024
        print(f"peak memory: {peak >> 20} MiB")
        assert peak < limit or "libasan" in (process / "maps").read_text()

    def send(self, number):
        self._process.send_signal(number)

    def freeze(self):
        """Returns once every thread has stopped, which the signal alone does not wait for."""
        self.send(signal.SIGSTOP)
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def wait(self):
        self._process.wait(PATIENCE_SECONDS)
        assert not SIGNS_OF_A_BUG.search(self.log), str(self)
        return self

    def succeeds(self):
        assert self.wait().status == 0, str(self)
        return self

    def fails(self, *words, status=(1,)):
        """It gives a cause and a remedy, and its log holds the words."""
        assert self.wait().status in status, str(self)
        assert ERROR_WITH_REMEDY.search(self.log), str(self)
        for word in words:
            assert word.lower() in self.log.lower(), f"no {word!r} in {self}"
        return self

    def is_killed(self):
        assert self.wait().status == -signal.SIGKILL, str(self)

    def kill(self):
        self.send(signal.SIGKILL)
        self.is_killed()

    def interrupt(self):
        self.send(signal.SIGINT)
        return self.succeeds()

    def reap(self):
        self._process.kill()
        self._process.wait()

    def until(self, condition, what, patience=PATIENCE_SECONDS):
        """Waits for a state, and fails at once if the program ends before it."""

        def reached():
            ended = self.status is not None
            value = condition()
            assert value or not ended, f"it ended before {what}:\n{self}"
            return value

        return wait_until(reached, what, patience)

    def reach(self, gate):
        self.until(gate.is_reached, f"{gate.step} is reached")

    def logs(self, pattern):
        self.until(lambda: re.search(pattern, self.log, re.I), f"the log has {pattern!r}")

    def catch_up(self, *tables):
        """Waits until the tables equal their sources, for every reader."""
        for table in tables:
            try:
                self.until(table.matches_source, f"{table.name} equals its source")
            finally:
                if table.is_live():
                    table.assert_matches_source()

    def acknowledge(self, db):
        """Waits until all that the database has committed is durable in the lake."""
        position = db.position()
        self.until(lambda: db.has_passed(position), f"{position} is acknowledged")
