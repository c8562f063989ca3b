"""A warehouse with its config, and the program that runs on it."""

import itertools
import json
import shutil

import yaml
from pyiceberg.table import StaticTable

from tests.harness.faults import Gate, Trace
from tests.harness.process import Process
from tests.harness.readers import everything_in
from tests.harness.s3 import CREDENTIALS
from tests.harness.table import LakeTable, Query, RemoteTable

SMALL_CHUNKS = {"copy_workers": 1, "copy_chunk_size": "16KiB"}


class Lake:
    """Tests edit `config`, `source` and `tables`. Each command gets them as they are then."""

    def __init__(self, folder, db=None):
        self.db = db
        self.folder = folder
        self.warehouse = folder / "lake"
        self.cache = folder / "cache"
        self.source = {"type": db.kind, "url": db.url()} if db else None
        self.tables = {}
        self.config = {
            "warehouse": "./lake",
            "cache_dir": "./cache",
            "commit_interval": "50ms",
            "sources": {db.name: self.source} if db else {},
            "tables": self.tables,
        }
        self.environment = {}
        self.load_remote = None
        self.processes = []
        self._scratch = folder / "scratch"
        self._scratch.mkdir()
        self._numbers = itertools.count(1)
        # MySQL is not told what is durable, so the program's own word has to do.
        self.acknowledgements = self.trace("mysql.durable:*")
        if db:
            db.acknowledgements = self.acknowledgements

    def close(self):
        """Reaps every process, and prints the last logs for pytest to show on a failure."""
        for process in self.processes:
            process.reap()
        for process in [each for each in self.processes if each.log][-5:]:
            print(process)

    def follow(self, table="t", *, name=None, folder=None, equals=None, **options):
        """Adds raw.<table> to the config. `equals` is the source query that it should equal."""
        name = name or f"raw.{table}"
        qualified = table if "." in table else f"public.{table}"
        self.tables[name] = {"from": self.db.name, "table": qualified, **options}
        return self.table(name, Query(self.db, equals or f"select * from {qualified}"), folder)

    def declare(self, name="raw.w", **options):
        """Adds a table that has no source."""
        self.tables[name] = options
        return self.table(name)

    def table(self, name, origin=None, folder=None):
        """A view of a table, which leaves the config alone."""
        if self.load_remote:
            return RemoteTable(self, name, lambda: self.load_remote(name), origin)
        return LakeTable(self, name, self.warehouse / (folder or name.replace(".", "/")), origin)

    def move_to(self, server):
        """Puts the warehouse in a new bucket of an S3 server."""
        self.config["warehouse"] = f"s3://{server.new_bucket()}/my lake"
        self.config["s3"] = {"endpoint": server.endpoint}
        self.environment |= CREDENTIALS

        def load(name):
            folder = f"{self.config['warehouse']}/{name.replace('.', '/')}/metadata"
            names = [
                path[len(folder) + 2 :]
                for path in server.list(folder)
                if path.endswith(".metadata.json")
            ]
            newest = max((int(name.split(".")[0]) for name in names), default=None)
            return newest and StaticTable.from_metadata(
                f"{folder}/v{newest}.metadata.json", server.properties
            )

        self.load_remote = load

    def save(self, content, ending=".jsonl"):
        """A new file of text, of bytes, or of a list of JSON objects."""
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = self._new_path().with_suffix(ending)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def write(self, table, content, *options, ending=".jsonl", faults=()):
        return self.command(
            "write", table.name, self.save(content, ending), *options, faults=faults
        )

    def write_config(self):
        path = self.folder / "headwater.yaml"
        # Replaced in one step, since a process that has just started may be reading it.
        draft = self._new_path()
        draft.write_text(yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True))
        return draft.replace(path)

    def spawn(self, *arguments, faults=(), terminal=None, stdin=None):
        """Starts the program on whatever config file is there."""
        environment = self.environment | {
            "HEADWATER_FAULTS": ";".join(map(str, [self.acknowledgements, *faults]))
        }
        process = Process(arguments, self.folder, self._new_path(), environment, terminal, stdin)
        self.processes.append(process)
        return process

    def command(self, *arguments, faults=()):
        """Runs a command to its end, whatever its exit status."""
        self.write_config()
        return self.spawn(*arguments, faults=faults).wait()

    def once(self, *faults):
        return self.command("run", "--once", faults=faults)

    def sync(self, *faults):
        return self.once(*faults).succeeds()

    def sync_without_copy(self):
        reads = self.trace("copy.read:*")
        run = self.sync(reads)
        assert reads.steps() == [], str(run)
        return run

    def resync(self, table, *options, faults=()):
        return self.command("resync", table.name, *options, faults=faults).succeeds()

    def verify(self, table, *options, status=0):
        """Its report."""
        run = self.command("verify", table.name, "--json", *options)
        assert run.status == status, f"{run}\n{run.output}"
        return json.loads(run.output)

    def change_unseen(self, db, statements, *options):
        """Changes a source so that the lake never hears of it. Nothing may be running."""
        db.sql(statements)
        db.lose_log()
        self.command("reattach", self.db.name, *options).succeeds()

    def start(self, *faults, elsewhere=False, options=()):
        """Starts `run` in the background; `elsewhere`, with a cache of its own."""
        config = self.write_config()
        if elsewhere:
            config = self.folder / "elsewhere.yaml"
            config.write_text(yaml.safe_dump(self.config | {"cache_dir": "./elsewhere"}))
        return self.spawn("run", "-c", config, *options, faults=faults)

    def status(self):
        report = json.loads(self.command("status", "--json").succeeds().output)
        return {entry["table"]: entry for entry in report}

    def gate(self, step, nth=1):
        return Gate(self._new_path(), step, nth)

    def trace(self, step):
        return Trace(self._new_path(), step)

    def index_runs(self):
        return sorted(self.cache.glob("*/*.run"))

    def delete_cache(self):
        shutil.rmtree(self.cache, ignore_errors=True)

    def reset(self):
        """As if the program had never run."""
        self.db.forget_follower()
        shutil.rmtree(self.warehouse, ignore_errors=True)
        self.delete_cache()

    def places_that_hold(self, text):
        """Every file of the warehouse, the cache and the program's output that gives it away."""
        forms = [text.encode(), text.encode().hex().encode()]
        files = [*self.warehouse.rglob("*"), *self.cache.rglob("*")]
        files += [*self._scratch.glob("*.log"), *self._scratch.glob("*.out")]
        contents = {
            file: bytes(file)
            + (everything_in(file, self.cache in file.parents) if file.is_file() else b"")
            for file in files
        }
        return [file for file in files if any(form in contents[file] for form in forms)]

    def _new_path(self):
        return self._scratch / str(next(self._numbers))
