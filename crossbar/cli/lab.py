"""`crossbar lab`."""

import logging
import webbrowser
from threading import Thread

from crossbar.errors import InputError, needs_extra


def command(*, port: int | None = None, browser: bool = True) -> None:
    """Open a workbench in the browser. It listens on this machine only; Ctrl-C ends it.

    Args:
        port: Where to listen; 0 takes any free port. By default 8642, or any if that is taken.
        browser: Open the page.
    """
    with needs_extra("lab"):
        from crossbar.lab.server import HOST, listen

    if port is not None and not 0 <= port < 2**16:
        raise InputError(f"--port must be from 0 to 65535, not {port}")
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a busy moment is no news
    server = listen(port)
    address = f"http://{HOST}:{server.effective_port}/"
    print(f"The workbench is at {address} (Ctrl-C ends it)", flush=True)
    if browser:
        Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.run()
