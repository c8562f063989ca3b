"""A terminal for the program to draw on and ask questions at."""

import contextlib
import os
import pty
import termios


class Terminal:
    def __init__(self):
        self._user, self.device = pty.openpty()
        termios.tcsetwinsize(self.device, (24, 120))
        os.set_blocking(self._user, False)
        self._shown = b""

    def close(self):
        os.close(self._user)
        os.close(self.device)

    def type(self, line):
        os.write(self._user, f"{line}\n".encode())

    def shown(self):
        """All that was written so far. The program blocks if nobody calls this for long."""
        with contextlib.suppress(BlockingIOError):
            while piece := os.read(self._user, 65536):
                self._shown += piece
        return self._shown.decode(errors="replace")
