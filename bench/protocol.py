#!/usr/bin/env python3
"""Times `vestigia verify`, `pretty` and the language server on models of growing size."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT / "tests/protocol"))

from workloads import one_key, ratchet  # noqa: E402

WIREGUARD = (CHECKOUT / "examples/wireguard/handshake.vp").read_text()
CASES = [
    ("the probe's model", (CHECKOUT / "etc/probe/model.vp").read_text(), 2),
    ("WireGuard", WIREGUARD, 2),
    ("WireGuard", WIREGUARD, 4),
    ("ratchet, 5 messages", ratchet(5), 2),
    ("ratchet, 50 messages", ratchet(50), 2),
    ("ratchet, 50 messages", ratchet(50), 4),
    ("ratchet with an unguarded key, 5 messages", ratchet(5, pinned=False), 2),
    ("ratchet with an unguarded key, 25 messages", ratchet(25, pinned=False), 2),
    ("one key and one shape, 5 messages", one_key(5), 2),
    ("one key and one shape, 25 messages", one_key(25), 2),
]


def measured(*arguments: object) -> tuple[bytes, float, float]:
    """The command's output, CPU seconds and peak megabytes."""
    with subprocess.Popen(["vestigia", *map(str, arguments)], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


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
    print("| model | sessions | proved | bounded | attacked | undecided | `verify`, CPU s | MB | `pretty`, CPU s |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.vp"
        for name, text, sessions in CASES:
            model.write_text(text)
            output, seconds, megabytes = measured(
                "verify", "--format=json", "--timeout=25", "--sessions", sessions, model
            )
            verdicts = [query["proof"] or query["status"] for query in json.loads(output)["queries"]]
            counts = [verdicts.count(verdict) for verdict in ("unbounded", "bounded", "attack", "undecided")]
            cells = [
                name,
                sessions,
                *counts,
                f"{seconds:.2f}",
                f"{megabytes:.0f}",
                f"{measured('pretty', model)[1]:.2f}",
            ]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    print("\n| language server: from an edit to its error | median, ms | worst of 10, ms |\n|---|--:|--:|")
    for name, text in (("WireGuard", WIREGUARD), ("ratchet, 50 messages", ratchet(50))):
        times = asyncio.run(answer_times(text))
        print(f"| {name} | {1000 * median(times):.0f} | {1000 * max(times):.0f} |")


if __name__ == "__main__":
    main()
