"""The built site on loopback, and Debian's Chromium to look at it. The benchmark uses these too."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

CHECKOUT = Path(__file__).resolve().parents[2]
FINISHED = "body:is([data-state=pass], [data-state=fail], [data-state=inconclusive], [data-state=error])"


@contextmanager
def served():
    """Yields the address at which `nix run` serves the site."""
    command = ["nix", "run", ".#workbench", "--", "--port", "0"]
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.terminate()


@contextmanager
def chromium():
    loopback_only = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=loopback_only)
