"""The child process that holds ngspice's shared library; the only module that loads it.

The library is not thread-safe, swallows signals and can crash its host, so it gets a process.
This file runs as a script: `worker.py CONNECTION_FD FOLDER`. It answers (method, arguments)
with (result, log), and ends when its parent does.
"""

import logging
import os
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from PySpice.Spice.NgSpice.Shared import NgSpiceShared


class Simulator(NgSpiceShared):  # type: ignore[misc]
    """PySpice's binding, with the judging of the log left to the parent."""

    def __init__(self) -> None:
        self.log: list[str] = []
        super().__init__()

    def send_char(self, message: str, ngspice_id: int) -> int:
        # PySpice takes any line on stderr for a failure, even successful gmin stepping.
        self._error_in_stdout = False
        self._error_in_stderr = False
        self.log.append(message)
        return 0

    def read(self, names: list[str], at: Any) -> tuple[Any, Any]:
        """The analysis's axis and the named vectors (points, names), interpolated if `at`."""
        plot = {k.lower(): v._data for k, v in self.plot(None, self.last_plot).items()}
        axes = [plot[name] for name in ("time", "frequency", "v-sweep") if name in plot]
        axis = axes[0].real if axes else np.zeros(1)  # an operating point has none
        vectors = [plot[name] if at is None else np.interp(at, axis, plot[name]) for name in names]
        return np.array(axis if at is None else axis[-1:]), np.stack(vectors, axis=1)

    def last_volts(self) -> dict[str, float]:
        """By node, the volts at the analysis's last point. A # marks a current or a hidden node."""
        plot = self.plot(None, self.last_plot)
        nodes = [name for name in plot if "#" not in name and name not in ("time", "v-sweep")]
        # ngspice spells a node that starts with a digit as V(1).
        return {name.lower(): float(plot[name]._data[-1]) for name in nodes if "(" not in name}


def serve(connection: Connection, folder: str) -> None:
    """Answer requests until the connection closes."""
    logging.disable()
    # ngspice runs the shell commands in any .spiceinit that it finds, so it must find ours.
    os.chdir(folder)
    os.environ["HOME"] = folder
    open(".spiceinit", "w").close()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    simulator = None
    while True:
        method, arguments = connection.recv()
        try:
            simulator = simulator or Simulator()
            result = getattr(simulator, method)(*arguments)
        except Exception as error:  # PySpice raises NameError, KeyError, OSError and its own
            result = RuntimeError(f"{type(error).__name__}: {error}")
        connection.send((result, simulator.log if simulator else []))
        if simulator:
            simulator.log = []


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), sys.argv[2])
