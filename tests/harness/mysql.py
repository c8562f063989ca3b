"""A MySQL server of one's own, on loopback."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import pymysql

from tests.harness.postgres import free_port
from tests.harness.tools import provide

VERSION = os.environ.get("HEADWATER_TEST_MYSQL", "8.4")

WITHOUT_GTIDS: Mapping[str, object] = {"gtid_mode": "OFF"}

DEFAULT_SETTINGS: Mapping[str, object] = {
    "bind_address": "127.0.0.1",
    "mysqlx": "OFF",
    "skip_name_resolve": "ON",
    "character_set_server": "utf8mb4",
    "collation_server": "utf8mb4_bin",
    "default_time_zone": "+00:00",
    "gtid_mode": "ON",
    "enforce_gtid_consistency": "ON",
    "max_allowed_packet": "1G",
    "performance_schema": "OFF",
    "innodb_doublewrite": "OFF",
    "innodb_flush_log_at_trx_commit": 2,
    "innodb_flush_method": "nosync",
    "innodb_redo_log_capacity": "64M",
    "sync_binlog": 0,
    "relay_log": "relay",
}


class Mysql:
    """A server whose `root` has no password.

    As a context manager it starts, then closes. A given `folder` is kept. `settings` are laid over
    DEFAULT_SETTINGS, and are read at each start.
    """

    def __init__(
        self,
        folder: Path | None = None,
        settings: Mapping[str, object] | None = None,
        version: str = VERSION,
    ) -> None:
        self.home = provide("mysql", version)
        self.port = free_port()
        self.settings = {**DEFAULT_SETTINGS, "server_id": self.port, **(settings or {})}
        self._temporary = folder is None
        self.folder = (folder or Path(tempfile.mkdtemp(prefix="headwater-mysql-"))).absolute()
        self.data = self.folder / "data"
        self.log = self.folder / "mysql.log"
        self._process: subprocess.Popen[bytes] | None = None
        if not self.data.exists():
            shutil.copytree(self.home / "template", self.data)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    def url(self, database: str = "", user: str = "root", password: str = "") -> str:
        login = ":".join(quote(part, safe="") for part in (user, password) if part)
        return f"mysql://{login}@127.0.0.1:{self.port}/{quote(database, safe='')}"

    def connect(self, database: str | None = None, **options: Any) -> Any:
        """In autocommit mode."""
        return pymysql.connect(
            unix_socket=str(self.folder / "socket"),
            user="root",
            database=database,
            autocommit=True,
            ssl_disabled=True,
            **options,
        )

    def start(self) -> None:
        """Returns once the server accepts connections."""
        assert self._process is None, "the server is already running"
        place = {"datadir": self.data, "socket": self.folder / "socket", "port": self.port}
        options = [f"--{name}={value}" for name, value in {**self.settings, **place}.items()]
        as_root = ["--user=root"] if os.geteuid() == 0 else []
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [self.home / "bin" / "mysqld", "--no-defaults", *as_root, *options],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        while not self._is_ready():
            if self._process.poll() is not None:
                self._process = None
                raise RuntimeError(f"MySQL did not start:\n{self.log.read_text()[-2000:]}")
            time.sleep(0.05)

    def stop(self) -> None:
        if self._process is not None:
            self._process.terminate()
        self._reap()

    def crash(self) -> None:
        """What was committed survives, since the machine does."""
        if self._process is not None:
            self._process.kill()
        self._reap()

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
        shutil.copytree(self.data, self.folder / "backup")
        self.start()

    def restore(self) -> None:
        """Restarts on the copy that `back_up` took."""
        self.crash()
        shutil.rmtree(self.data)
        (self.folder / "backup").rename(self.data)
        self.start()

    def _is_ready(self) -> bool:
        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True

    def _reap(self) -> None:
        if self._process is not None:
            self._process.wait(timeout=600)
        self._process = None
