"""Tests wait for states, never for seconds."""

import time

PATIENCE_SECONDS = 90


def wait_until(condition, what, patience=PATIENCE_SECONDS):
    """Returns the first true value of `condition()`, or fails when patience runs out."""
    deadline = time.monotonic() + patience
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value
