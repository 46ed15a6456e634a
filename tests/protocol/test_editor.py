"""The language server, through its command and pygls's client."""

import asyncio

from lsprotocol import types
from protocol.deciding import model
from protocol.fragments import SECRET, SHARED
from protocol.workloads import one_key
from pygls.lsp.client import LanguageClient

URI = "file:///models/m%20%C3%A9.vp"
MODEL = """attacker[active]
principal Alice[
  knows private key  generates m, alice
  /* 🔑 */ e = AEAD_ENC(key, m, nil)
]
Alice -> Bob: e, alice
principal Bob[]
queries[
  confidentiality? m
  confidentiality? alice
]
"""


class Editor:
    def __init__(self):
        self.client, self.published, self.version = LanguageClient("test", "1"), asyncio.Queue(), 0
        self.document = types.TextDocumentIdentifier(URI)
        self.refreshes = 0

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive(params):
            self.published.put_nowait(params)

        @self.client.feature(types.WORKSPACE_INLAY_HINT_REFRESH)
        def refresh(*_):
            self.refreshes += 1

    async def start(self, *options):
        await self.client.start_io("vestigia", "lsp", "--stdio", *options)
        workspace = types.WorkspaceClientCapabilities(inlay_hint=types.InlayHintWorkspaceClientCapabilities(True))
        await self.client.initialize_async(types.InitializeParams(types.ClientCapabilities(workspace=workspace)))
        self.client.initialized(types.InitializedParams())

    async def type(self, text):
        """Returns the diagnostics that answer the edit at once."""
        self.version += 1
        if self.version == 1:
            item = types.TextDocumentItem(URI, "verifpal", 1, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            document = types.VersionedTextDocumentIdentifier(version=self.version, uri=URI)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        return await self.diagnostics()

    async def diagnostics(self):
        while (params := await self.published.get()).version != self.version:
            assert params.version < self.version
        return list(params.diagnostics)

    async def verdicts(self):
        """The diagnostics that end an analysis. Only they warn about a query, so it must have one that is doubtful."""
        while True:
            diagnostics = await self.diagnostics()
            if any("holds: " in each.message for each in diagnostics):
                return diagnostics

    async def hints(self):
        everything = types.Range(types.Position(0, 0), types.Position(10_000, 0))
        hints = await self.client.text_document_inlay_hint_async(types.InlayHintParams(self.document, everything))
        return [(hint.position.line, hint.label) for hint in hints]

    async def hover(self, line, column):
        params = types.HoverParams(self.document, types.Position(line, column))
        hover = await self.client.text_document_hover_async(params)
        return hover and hover.contents.value

    async def definition(self, line, column):
        params = types.DefinitionParams(self.document, types.Position(line, column))
        start = (await self.client.text_document_definition_async(params)).range.start
        return start.line, start.character


def with_editor(*options):
    def decorate(scenario):
        async def run():
            editor = Editor()
            await editor.start(*options)
            try:
                await asyncio.wait_for(scenario(editor), 120)
            finally:
                await editor.client.shutdown_async(None)
                editor.client.exit(None)
                await editor.client.stop()

        def test():
            asyncio.run(run())

        test.__name__ = scenario.__name__
        return test

    return decorate


@with_editor()
async def test_errors_come_as_you_type_and_verdicts_follow(editor):
    (error,) = await editor.type(MODEL.replace("(key", "(kye").replace("\n", "\r\n"))
    assert error.message == "`kye` is not defined; did you mean `key`?"
    assert (error.range.start.line, error.range.start.character, error.range.end.character) == (3, 24, 27)
    assert await editor.hints() == []

    assert await editor.type(MODEL) == []
    (attack,) = await editor.diagnostics()
    assert (attack.range.start.line, attack.message) == (9, "Attack: The attacker knows Alice's alice.")
    assert [step.location.range.start.line for step in attack.related_information] == [5, 9]
    assert await editor.hints() == [
        (8, "holds: proved for any number of sessions, with fixed peers"),
        (9, "attack: confirmed by the checker, with 1 session"),
    ]
    assert editor.refreshes
    assert "1. Alice sends e, alice to Bob" in await editor.hover(9, 4)


@with_editor()
async def test_hover_definition_completion_and_formatting(editor):
    await editor.type(MODEL)
    assert "`AEAD_ENC(k, m, ad), k = m`" in await editor.hover(3, 16)
    assert "fresh secrets" in await editor.hover(2, 22)
    assert "e = AEAD_ENC(key, m, nil)" in await editor.hover(5, 14)
    assert await editor.hover(3, 5) is None
    assert await editor.hover(500, 500) is None
    assert await editor.definition(5, 14) == (3, 11)
    assert await editor.definition(5, 1) == (1, 10)
    assert await editor.definition(5, 18) == (2, 34)

    items = await editor.client.text_document_completion_async(
        types.CompletionParams(editor.document, types.Position(3, 0))
    )
    assert {"HKDF", "leaks", "key"} <= {item.label for item in items}
    options = types.FormattingOptions(tab_size=4, insert_spaces=True)
    (edit,) = await editor.client.text_document_formatting_async(
        types.DocumentFormattingParams(editor.document, options)
    )
    assert edit.range == types.Range(types.Position(0, 0), types.Position(11, 0))
    assert "\tknows private key\n\tgenerates m, alice\n\t/* 🔑 */\n" in edit.new_text


@with_editor("--timeout", "1000")
async def test_an_edit_cancels_a_long_analysis(editor):
    await editor.type(one_key(150))
    while not editor.refreshes:
        await asyncio.sleep(0.05)
    assert "checking" in dict(await editor.hints()).values()
    assert await editor.type(MODEL) == []
    assert len(await editor.diagnostics()) == 1  # And the server exits, which it cannot while an analysis runs.


@with_editor("--timeout", "0.001")
async def test_a_query_that_ran_out_of_time_is_a_warning(editor):
    await editor.type(one_key(20))
    *_, last, why = await editor.diagnostics()
    assert (last.severity, last.message) == (types.DiagnosticSeverity.Warning, "undecided: not searched in full")
    assert why.message.startswith("stopped after 0.001 s")


@with_editor()
async def test_a_proof_without_the_dishonest_peer_that_it_needs_is_a_warning(editor):
    body = SHARED + " B[knows private b; p = PUBKEY(b); t = MAC(k, p)] B -> A: p, t;"
    await editor.type(model(body + " A[_ = ASSERT(t, MAC(k, p))?; generates s; e = PKE_ENC(p, s); leaks e]", SECRET))
    (warning,) = await editor.diagnostics()
    assert "no dishonest peer could be made" in warning.message


SCENARIOS = """attacker[active]
principal Alice[
  knows private key, other, password
  generates m
  e = AEAD_ENC(key, m, password, nil)
  garbage = DEC(other, e)
]
Alice -> Bob: e, m
principal Bob[knows private key
  _ = AEAD_DEC(key, m, e, nil)?]
scenarios[Alice[other = key]]
queries[
  authentication? Alice -> Bob: [e]
  freshness? garbage
]
"""


@with_editor()
async def test_the_language_of_verifpal_1_6(editor):
    (warning,) = await editor.type(SCENARIOS)
    assert (warning.range.start.line, warning.severity) == (5, types.DiagnosticSeverity.Warning)
    assert "decrypts garbage" in warning.message
    kept, replay, vacuous = await editor.verdicts()
    assert kept == warning
    assert replay.message.startswith("Replay attack: ")
    assert vacuous.message.endswith("only because nobody uses the value")
    assert "one copy of the model" in await editor.hover(10, 2)
    assert "knows private key, other, password" in await editor.hover(4, 25)
    assert await editor.definition(10, 11) == (1, 10)
    assert await editor.definition(10, 17) == (2, 21)
    (error,) = await editor.type(SCENARIOS.replace("m, e, nil", "e, nil"))
    assert "mixes dialects" in error.message


@with_editor("--auto-queries", "--allow-replays")
async def test_automatic_queries_are_named_where_they_apply(editor):
    await editor.type(SCENARIOS)
    await editor.verdicts()
    hints = await editor.hints()
    assert (3, "[confidentiality? m] attack: confirmed by the checker, with 1 session") in hints
    assert next(label for line, label in hints if line == 12).startswith("holds: proved")


@with_editor("--timeout", "1000")
async def test_an_attack_does_not_wait_for_the_other_queries(editor):
    text = one_key(150).replace(
        "queries[", "principal Eve[generates lost  leaks lost]\nqueries[confidentiality? lost\n"
    )
    await editor.type(text)
    assert (await editor.diagnostics())[0].message == "Attack: The attacker knows Eve's lost."
    assert "checking" in dict(await editor.hints()).values()
    (warning,) = await editor.type("attacker[active] principal Alice[] queries[]")
    assert warning.message == "there are no queries, so nothing is checked"
