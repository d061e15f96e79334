"""A pseudo-terminal, driven as a person would."""

import fcntl
import os
import pty
import select
import struct
import termios
from contextlib import contextmanager

from harness import TIMEOUT


class Person:
    def __init__(self, keyboard):
        self.keyboard = keyboard
        self.unread = b""

    def resize(self, rows, columns):
        fcntl.ioctl(self.keyboard, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def types(self, keys, then_sees):
        os.write(self.keyboard, keys.encode())
        while then_sees.encode() not in self.unread:
            assert select.select([self.keyboard], [], [], TIMEOUT)[0], (then_sees, self.unread)
            self.unread += os.read(self.keyboard, 4096)
        self.unread = self.unread.split(then_sees.encode(), 1)[1]


@contextmanager
def at_terminal(snapfs, *arguments, status=0, **options):
    """Afterwards, the command must exit with `status` and leave the terminal as it was."""
    keyboard, terminal = pty.openpty()
    person = Person(keyboard)
    person.resize(30, 100)
    modes = termios.tcgetattr(terminal)
    options = {"stdin": terminal, "stdout": terminal, "stderr": terminal, **options}
    with snapfs.start(
        *arguments,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        **options,
    ) as client:
        try:
            person.client = client
            yield person
            assert client.wait(TIMEOUT) == status
            assert termios.tcgetattr(keyboard) == modes
        finally:
            client.kill()
            os.close(keyboard)
            os.close(terminal)
