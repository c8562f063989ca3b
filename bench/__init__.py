"""Headwater's benchmarks, each beside a baseline that is measured in the same run."""

# PyIceberg's catalog needs it, and it needs a newer C++ runtime than the system's, which the wheels
# would load if they came first.
import sqlite3  # noqa: F401
