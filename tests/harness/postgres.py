"""A Postgres server of one's own, on loopback."""

import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import psycopg

from tests.harness.tools import provide

VERSION = int(os.environ.get("HEADWATER_TEST_POSTGRES", "18"))

DEFAULT_SETTINGS: Mapping[str, object] = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "wal_level": "logical",
    "max_replication_slots": 64,
    "max_wal_senders": 64,
    "max_prepared_transactions": 8,
    "timezone": "UTC",
}


def free_port() -> int:
    """Below the ephemeral range, so that no client takes it while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def _owner() -> dict[str, Any]:
    """Arguments for `subprocess`. Postgres refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _hand_over(path: Path) -> None:
    if owner := _owner():
        os.chown(path, owner["user"], owner["group"])


class Postgres:
    """A server that trusts every local client. Its superuser is `postgres`.

    As a context manager it starts, then closes. A given `folder` is initialised if need be and is
    kept; when we are root, the user `nobody` must be able to reach it. `settings` are laid over
    DEFAULT_SETTINGS, and are read at each start. With `copy_of`, it begins as a base backup of that
    running server.
    """

    def __init__(
        self,
        folder: Path | None = None,
        settings: Mapping[str, object] | None = None,
        version: int | str = VERSION,
        copy_of: "Postgres | None" = None,
    ) -> None:
        self.version = version
        self.bin = provide("postgres", str(version)) / "bin"
        self.settings = {**DEFAULT_SETTINGS, **(settings or {})}
        self.port = free_port()
        self._temporary = folder is None
        self.folder = (folder or Path(tempfile.mkdtemp(prefix="headwater-postgres-"))).absolute()
        self.data = self.folder / "data"
        self.log = self.folder / "postgres.log"
        self._process: subprocess.Popen[bytes] | None = None

        self.folder.mkdir(parents=True, exist_ok=True)
        _hand_over(self.folder)
        if copy_of:
            options = ["--no-sync", "--checkpoint=fast", f"--dbname={copy_of.url()}"]
            self._run(self.bin / "pg_basebackup", *options, "--pgdata", self.data)
        elif not (self.data / "PG_VERSION").exists():
            self._initialise()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def url(self, database: str = "postgres", user: str = "postgres", password: str = "") -> str:
        login = ":".join(quote(part, safe="") for part in (user, password) if part)
        return f"postgres://{login}@127.0.0.1:{self.port}/{quote(database, safe='')}"

    def connect(self, database: str = "postgres", user: str = "postgres") -> psycopg.Connection:
        """In autocommit mode."""
        return psycopg.connect(self.url(database, user), autocommit=True)

    def start(self) -> None:
        """Returns once the server accepts connections."""
        assert self._process is None, "the server is already running"
        self.write_file("postgresql.conf", self._configuration())
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [self.bin / "postgres", "-D", self.data],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                **_owner(),
            )
        while not self._is_ready(self._process.pid):
            if self._process.poll() is not None:
                self._process = None
                raise RuntimeError(f"Postgres did not start:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.02)

    def stop(self) -> None:
        """A clean shutdown, which waits for replication clients to confirm what they were sent."""
        self._end(signal.SIGINT)

    def crash(self) -> None:
        """Ends the server with no checkpoint, so that its next start replays the log."""
        self._end(signal.SIGQUIT)

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        """Ends the server, and removes its folder if that is temporary."""
        if self._temporary:
            self.crash()
            shutil.rmtree(self.folder, ignore_errors=True)
        else:
            self.stop()

    def back_up(self) -> None:
        """Takes a cold copy of the data folder, with a restart."""
        self.stop()
        self._run("cp", "-a", self.data, self.folder / "backup")
        self.start()

    def restore(self) -> None:
        """Restarts on the copy that `back_up` took."""
        self.crash()
        shutil.rmtree(self.data)
        (self.folder / "backup").rename(self.data)
        self.start()

    def upgrade(self, version: int) -> None:
        """Restarts one older than 18 as a later version, on the same port, by pg_upgrade."""
        self.stop()
        old_bin, old_data = self.bin, self.data.rename(self.folder / f"data-{self.version}")
        self.version, self.bin = version, provide("postgres", str(version)) / "bin"
        self._initialise(*(["--no-data-checksums"] if version >= 18 else []))
        self.write_file("postgresql.conf", self._configuration())
        self._run(
            self.bin / "pg_upgrade",
            "--no-sync",
            "--username=postgres",
            f"--old-bindir={old_bin}",
            f"--old-datadir={old_data}",
            f"--new-datadir={self.data}",
        )
        self.start()

    def write_file(self, name: str, text: str) -> None:
        """Into the data folder, for the server's eyes only."""
        path = self.data / name
        path.write_text(text)
        path.chmod(0o600)
        _hand_over(path)

    def _initialise(self, *more: str) -> None:
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        self._run(self.bin / "initdb", "--no-sync", *options, *more, self.data)

    def _configuration(self) -> str:
        settings = {**self.settings, "port": self.port}
        escaped = {name: str(value).replace("'", "''") for name, value in settings.items()}
        return "".join(f"{name} = '{value}'\n" for name, value in escaped.items())

    def _is_ready(self, pid: int) -> bool:
        try:
            lines = (self.data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        return len(lines) >= 8 and lines[0] == str(pid) and lines[7].strip() == "ready"

    def _end(self, how: signal.Signals) -> None:
        if self._process is None:
            return
        self._process.send_signal(how)
        self._process.wait(timeout=600 if not self._temporary else 60)
        self._process = None

    def _run(self, *command: str | Path) -> None:
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.folder, **_owner())
        if done.returncode != 0:
            raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr}")
