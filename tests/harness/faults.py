"""Rules for HEADWATER_FAULTS, which src/base/faults.h describes."""

DATA_FILE = "store.*:*.parquet"
COMMIT = "store.create:*metadata.json"
COMMITTED = "store.create.done:*metadata.json"


class Gate:
    """Holds the thread that comes to a step for the nth time, until it is opened."""

    def __init__(self, path, step, nth):
        self.step = step
        self._path = path
        self._nth = nth

    def __str__(self):
        return f"{self.step}@{self._nth}=gate:{self._path}"

    def is_reached(self):
        return self._path.with_suffix(".reached").exists()

    def open(self):
        self._path.touch()


class Trace:
    """Records each time that a step is passed."""

    def __init__(self, path, step):
        self._step = step
        self._path = path
        path.touch()

    def __str__(self):
        return f"{self._step}=trace:{self._path}"

    def steps(self):
        return self._path.read_text().splitlines()
