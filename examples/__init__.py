"""Runnable examples, one for each folder."""
