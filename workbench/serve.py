"""Serves the site to this machine alone: serve.py SITE [--port N]."""

import argparse
import sys
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class _Handler(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        # Files in the Nix store date from 1970, so a browser would keep an old version for years.
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(prog="vestigia-workbench", description="Serves the workbench on loopback.")
    parser.add_argument("site", help=argparse.SUPPRESS)
    parser.add_argument("--port", type=int, default=8437, help="0 takes any free one; saved models belong to a port")
    options = parser.parse_args()
    try:
        server = ThreadingHTTPServer(("127.0.0.1", options.port), partial(_Handler, directory=options.site))
    except (OSError, OverflowError) as error:
        sys.exit(f"cannot listen on port {options.port}: {error}; choose another with --port")
    print(f"The workbench is at http://127.0.0.1:{server.server_port}/ until you press Ctrl-C.", flush=True)
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
