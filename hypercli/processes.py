"""What every child process does first."""

import os
import signal
import threading
import time

import psutil


def follow_the_parent(silent: bool = False) -> None:
    """Leave Ctrl-C to it, and end with it even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # standard output is for the parent's results
    if silent:  # by descriptor, since drivers and compilers write past Python's streams
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    parent = psutil.Process().parent()

    def watch() -> None:
        while parent and psutil.Process().parent() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
