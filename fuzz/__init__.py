"""Fuzzes the decoders, from inputs that real servers have written."""

# As in bench, it must be loaded before any wheel.
import sqlite3  # noqa: F401
