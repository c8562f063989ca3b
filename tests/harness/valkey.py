"""A Valkey server of one's own, on loopback."""

import subprocess

from tests.harness.postgres import free_port
from tests.harness.tools import provide
from tests.harness.waiting import wait_until

PASSWORD = "the/secret"


class Valkey:
    def __init__(self):
        self._port = str(free_port())
        self._bin = provide("valkey") / "bin"
        self.url = f"redis://:the%2Fsecret@127.0.0.1:{self._port}/1"
        self.process = subprocess.Popen(
            [self._bin / "valkey-server", "--bind", "127.0.0.1", "--port", self._port]
            + ["--save", "", "--requirepass", PASSWORD],
            stdout=subprocess.DEVNULL,
        )
        wait_until(lambda: self.run("ping") == "PONG", "Valkey answers")

    def run(self, *words):
        command = [self._bin / "valkey-cli", "-p", self._port, "-a", PASSWORD, "-n", "1", *words]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def close(self):
        self.process.kill()
        self.process.wait()
