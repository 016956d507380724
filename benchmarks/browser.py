"""A running workbench and a headless Chromium, for the tests and the benchmarks."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from shutil import which

from playwright.sync_api import sync_playwright


@contextmanager
def workbench(port=0, **options):
    """`crossbar lab` as a user starts it; gives its address. Ctrl-C must end it quietly."""
    command = [sys.executable, "-m", "crossbar", "lab", "--no-browser", f"--port={port}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, **options) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.send_signal(signal.SIGINT)
            try:
                complaints = server.communicate(timeout=15)[1]
            finally:
                server.kill()
    assert complaints == ""


@contextmanager
def chromium():
    """The system's Chromium, or else Playwright's own."""
    found = filter(None, map(which, ("chromium", "chromium-browser", "google-chrome")))
    working = (
        path
        for path in found
        if not subprocess.run([path, "--version"], capture_output=True).returncode
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=next(working, None))
        try:
            yield browser
        finally:
            browser.close()
