#!/usr/bin/env python3
"""Times `vestigia verify`, `pretty` and the language server on models of growing size."""

import asyncio
import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measure import CHECKOUT, heading, measure, row

sys.path.insert(0, str(CHECKOUT / "tests/protocol"))

from workloads import one_key, ratchet

WIREGUARD = (CHECKOUT / "examples/wireguard/handshake.vp").read_text()
CASES = [
    ("the probe's model", (CHECKOUT / "etc/probe/model.vp").read_text()),
    ("WireGuard", WIREGUARD),
    ("ratchet, 5 messages", ratchet(5)),
    ("ratchet, 50 messages", ratchet(50)),
    ("ratchet with an unguarded key, 5 messages", ratchet(5, pinned=False)),
    ("ratchet with an unguarded key, 25 messages", ratchet(25, pinned=False)),
    ("one key and one shape, 5 messages", one_key(5)),
    ("one key and one shape, 25 messages", one_key(25)),
    ("one key and one shape, 50 messages", one_key(50)),
]


async def answer_times(text: str) -> list[float]:
    """From an edit to its syntax error, while the analysis of the text before it is under way."""
    from lsprotocol import types  # Imported late, since a child's peak memory starts from ours.
    from pygls.lsp.client import LanguageClient

    client, published = LanguageClient("bench", "1"), asyncio.Queue()

    @client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    def receive(params: types.PublishDiagnosticsParams) -> None:
        published.put_nowait(params.version)

    async def edit(version: int, content: str) -> float:
        start = time.perf_counter()
        document = types.VersionedTextDocumentIdentifier(version=version, uri="file:///model.vp")
        change = types.TextDocumentContentChangeWholeDocument(content)
        client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        while await published.get() != version:
            pass
        return time.perf_counter() - start

    await client.start_io("vestigia", "lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    item = types.TextDocumentItem("file:///model.vp", "verifpal", 0, text)
    client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    times = []
    for version in range(1, 20, 2):
        await edit(version, text)
        await asyncio.sleep(0.3)
        times.append(await edit(version + 1, f"{text}]"))
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return times


def main() -> None:
    heading("model", "proved", "attacked", "undecided", "`verify`, CPU", "memory", "`pretty`")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.vp"
        for name, text in CASES:
            model.write_text(text)
            cost = measure("vestigia", "verify", "--format=json", "--timeout=120", model)
            verdicts = [query["proof"] or query["status"] for query in json.loads(cost.output)["queries"]]
            counts = [verdicts.count(verdict) for verdict in ("unbounded", "attack", "undecided")]
            pretty = measure("vestigia", "pretty", model)
            row(name, *counts, f"{cost.cpu:.2f} s", f"{cost.megabytes:.0f} MB", f"{pretty.cpu:.2f} s")
    heading("language server: from an edit to its error", "median", "worst of 10")
    for name, text in (("WireGuard", WIREGUARD), ("ratchet, 50 messages", ratchet(50))):
        times = asyncio.run(answer_times(text))
        row(name, f"{1000 * median(times):.0f} ms", f"{1000 * max(times):.0f} ms")


if __name__ == "__main__":
    main()
