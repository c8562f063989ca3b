"""Usage: meter.py REPORT COMMAND...

Runs the command, and writes its exit status, seconds, CPU seconds and peak bytes to REPORT. A
child's peak memory starts at its parent's, so that parent has to be as small as this one.
"""

import os
import signal
import sys
import time


def main(report: str, *command: str) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # It is meant for the command.
    start = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.monotonic() - start
    cpu_seconds = usage.ru_utime + usage.ru_stime
    exit_status = os.waitstatus_to_exitcode(status)
    with open(report, "w") as file:
        print(exit_status, seconds, cpu_seconds, usage.ru_maxrss * 1024, file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
