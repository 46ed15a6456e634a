"""The workbench as its users meet it: built by Nix, served on loopback, and driven in Chromium.

Starting Python in the browser takes seconds, so the tests share a tab. Each begins by opening a model.
"""

import base64
import gzip
import json
import subprocess
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from browser.driver import CHECKOUT, FINISHED, chromium, served
from playwright.sync_api import expect
from protocol.workloads import one_key

from vestigia_nix.protocol.verify import Options
from workbench.build import gallery

GALLERY = {entry["name"]: entry for entry in gallery()}
PATIENCE = 300_000  # Milliseconds. Nothing here is timed.
expect.set_options(timeout=PATIENCE)


class Tab:
    def __init__(self, page):
        self.page, self.requests, self.errors = page, [], []
        page.set_default_timeout(PATIENCE)
        page.context.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error.message))

    def verdict(self):
        return self.page.wait_for_selector(FINISHED).get_attribute("data-state")

    def text(self):
        return self.page.evaluate("ace.edit('editor').getValue()")

    def offer(self, content, name="mine.vp"):
        buffer = content if isinstance(content, bytes) else content.encode()
        self.page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": buffer})

    def open(self, content, name="mine.vp"):
        self.example("diffie-hellman")
        self.offer(content, name)
        expect(self.page.locator("#name")).to_have_value(name)

    def example(self, name, kind="Sound"):
        self.page.click("#browse")
        self.page.get_by_label(f"{GALLERY[name]['title']}: {kind}").click()

    def type_at_end(self, text):
        self.page.click("#editor")
        self.page.keyboard.press("Control+End")
        self.page.keyboard.type(text)

    def download(self, kind):
        self.page.click("#export")
        with self.page.expect_download() as offered:
            self.page.click(f"[data-kind={kind}]")
        return offered.value.path()


@pytest.fixture(scope="module")
def address():
    """Below a folder, as GitHub Pages has it, and by a plain file server."""
    built = ["nix", "build", "--no-link", "--print-out-paths", ".#workbench"]
    store, _, site = subprocess.check_output(built, cwd=CHECKOUT, text=True).strip().rpartition("/")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=store)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/{site}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def shared_tab(browser, address):
    tab = Tab(browser.new_context(viewport={"width": 1400, "height": 900}).new_page())
    tab.page.goto(address)
    return tab


@pytest.fixture
def tab(shared_tab, address):
    yield shared_tab
    assert shared_tab.errors == []
    assert all(url.removeprefix("blob:").startswith(address[: address.index("/", 8)]) for url in shared_tab.requests)


def test_nix_run_serves_it_and_it_opens_on_an_attack(browser):
    with served() as address, browser.new_context() as context:
        tab = Tab(context.new_page())
        tab.page.goto(address)
        assert tab.verdict() == "fail"
        expect(tab.page.locator("#diagram .attacker")).to_be_visible()


@pytest.mark.parametrize("name", GALLERY)
@pytest.mark.parametrize(("kind", "verdict"), [("Sound", "pass"), ("Broken twin", "fail")])
def test_the_page_and_the_command_give_the_same_report(tab, vestigia, tmp_path, name, kind, verdict):
    tab.example(name, kind)
    assert tab.verdict() == verdict
    file = tab.page.input_value("#name")
    (tmp_path / file).write_text(tab.text())
    report = vestigia("verify", "--format", "json", file, cwd=tmp_path).json
    assert json.loads(tab.download("json").read_text()) == report
    shown = [row.split("\n") for row in tab.page.locator("#queries button").all_inner_texts()]
    assert shown == [[query["status"], query["query"], query["coverage"]] for query in report["queries"]]


def test_the_downloads_are_what_the_commands_make(tab, vestigia, tmp_path):
    name = 'a "b" ${c}.vp'
    (tmp_path / name).write_text(GALLERY["challenge"]["broken"])
    tab.open(GALLERY["challenge"]["broken"], name)
    for allow_replays, verdict in ((False, "fail"), (True, "pass")):
        tab.page.set_checked("[name=allow_replays]", allow_replays)
        assert tab.verdict() == verdict
        options = ["--allow-replays", name] if allow_replays else [name]
        assert tab.download("html").read_text() == vestigia("verify", "--format=html", *options, cwd=tmp_path).out
        assert tab.download("proverif").read_text() == vestigia("export", "--to=proverif", *options, cwd=tmp_path).out
        zipfile.ZipFile(tab.download("flake")).extractall(tmp_path / verdict)
        built = subprocess.run(["nix", "build"], cwd=tmp_path / verdict / "a-b-c", capture_output=True, check=False)
        assert (built.returncode == 0, b"expected pass, got fail" in built.stderr) == (allow_replays, not allow_replays)


def test_each_option_is_a_control(tab):
    names = tab.page.eval_on_selector_all("#options [name]", "fields => fields.map(field => field.name)")
    assert set(names) == set(Options._fields) - {"codes_only"}
    tab.example("needham-schroeder", "Broken twin")
    tab.page.select_option("[name=peers]", "fixed")
    assert tab.verdict() == "pass"
    tab.page.fill("[name=sessions]", "99")
    assert tab.verdict() == "error"
    expect(tab.page.locator("#summary")).to_contain_text("Sessions")


def test_an_attack_is_stepped_through_by_keyboard(tab):
    tab.example("diffie-hellman", "Broken twin")
    tab.verdict()
    steps = json.loads(tab.download("json").read_text())["findings"][0]["attack"]
    tab.page.focus("#diagram")
    for number, step in enumerate(steps, 1):
        tab.page.keyboard.press("ArrowRight")
        expect(tab.page.locator("#story")).to_have_text(f"Step {number} of {len(steps)} {step['text']}")
    tab.page.press("#honest", "Enter")
    assert tab.page.locator("#diagram .lanes b").all_inner_texts() == ["Alice", "Bob"]


def test_the_editor_explains_completes_complains_and_formats(tab):
    tab.open("// 😀\nattacker[active] principal A[generates m\nh = HASH(m)] queries[confidentiality? m]\n")
    assert tab.verdict() == "pass"
    word = tab.page.locator("#editor .ace_function", has_text="HASH").bounding_box()
    tab.page.mouse.move(word["x"] + 10, word["y"] + 8, steps=3)
    expect(tab.page.locator(".explanation pre")).to_contain_text("HASH(")

    tab.page.click("#format")
    tab.page.wait_for_function("() => ace.edit('editor').getValue().includes('\\tgenerates m\\n')")
    tab.type_at_end("AEAD_D")
    expect(tab.page.locator(".ace_autocomplete")).to_contain_text("AEAD_DEC")
    tab.page.keyboard.press("Escape")
    assert tab.verdict() == "error"
    expect(tab.page.locator("#error")).to_contain_text(f"Line {tab.text().count(chr(10)) + 1}")


def test_no_verdict_is_shown_for_text_that_has_changed(tab):
    tab.example("nonces")
    assert tab.verdict() == "pass"
    at_once = """() => {
        ace.edit("editor").insert("oops ");
        const green = document.querySelectorAll(".badge.pass, #status.pass");
        return [green.length, document.querySelector("#export").disabled];
    }"""
    assert tab.page.evaluate(at_once) == [0, True]
    assert tab.verdict() == "error"
    expect(tab.page.locator(".badge.pass, #editor .verdict")).to_have_count(0)


def test_a_long_analysis_shows_progress_and_can_be_stopped_or_typed_over(tab):
    tab.open(one_key(70))
    expect(tab.page.locator("#summary")).to_contain_text("queries decided")
    tab.page.click("#stop")
    expect(tab.page.locator("#verdict")).to_have_text("stopped")
    tab.page.click("#resume")
    expect(tab.page.locator("#summary")).to_contain_text("queries decided")
    tab.page.fill("[name=timeout]", "1")
    assert tab.verdict() == "inconclusive"
    tab.page.fill("[name=timeout]", "")
    tab.type_at_end("oops")
    assert tab.verdict() == "error"


def test_work_survives_a_reload_an_example_and_a_link(tab, address):
    tab.example("challenge")
    tab.page.click("#share")
    link = tab.page.input_value("#link")
    tab.page.fill("#name", "precious.vp")
    tab.type_at_end("// my own words")
    mine = tab.text()
    tab.page.reload()
    assert (tab.page.input_value("#name"), tab.text()) == ("precious.vp", mine)

    tab.example("challenge")
    assert tab.text() == GALLERY["challenge"]["text"]
    tab.example("nonces")
    tab.page.goto(link)
    expect(tab.page.locator("#name")).to_have_value("challenge.vp")
    assert (tab.text(), tab.page.url) == (GALLERY["challenge"]["text"], address)
    tab.page.click("#browse")
    tab.page.get_by_role("button", name="precious.vp", exact=True).click()
    with tab.page.expect_download() as saved:
        tab.page.keyboard.press("Control+s")
    assert (saved.value.suggested_filename, saved.value.path().read_text()) == ("precious.vp", mine)


def fragment(content):
    return "#model-v1=" + base64.urlsafe_b64encode(gzip.compress(content.encode(), mtime=0)).decode().rstrip("=")


WHOLE = fragment(json.dumps({"name": "linked.vp", "text": "attacker[active]", "options": {}}))


@pytest.mark.parametrize(
    ("link", "complaint"),
    [
        (WHOLE[:-6], "damaged"),
        (WHOLE[:-9] + "AAAA" + WHOLE[-5:], "damaged"),
        ("#model-v1=%%%", "damaged"),
        (fragment('{"name": 1, "text": null}'), "damaged"),
        (fragment(" " * 30_000_000), "larger than the limit"),
    ],
    ids=["cut", "altered", "not-base64", "wrong-shape", "huge"],
)
def test_a_damaged_link_gets_a_message_and_changes_nothing(tab, address, link, complaint):
    tab.example("nonces")
    tab.page.evaluate("document.querySelector('#notice p').replaceChildren()")
    tab.page.goto(address + link)
    expect(tab.page.locator("#notice")).to_contain_text(complaint)
    assert tab.text() == GALLERY["nonces"]["text"]


def test_a_file_opens_as_people_save_it_or_gets_a_message(tab):
    text = GALLERY["nonces"]["text"]
    tab.open("\ufeff" + text.replace("\n", "\r\n"))
    assert (tab.verdict(), tab.text()) == ("pass", text)
    for content, complaint in ((b" " * 1_000_001, "larger than the limit"), (text.encode("utf-16"), "not UTF-8")):
        tab.offer(content)
        expect(tab.page.locator("#notice")).to_contain_text(complaint)
    assert tab.text() == text


def test_names_and_comments_stay_text(tab):
    markup = "<img src=x id=planted>"
    tab.open(f"// {markup}\n{GALLERY['nonces']['broken']}", f"{markup}.vp")
    tab.verdict()
    tab.page.click("#browse")
    expect(tab.page.locator("#saved")).to_contain_text(markup)
    tab.page.keyboard.press("Escape")
    assert tab.page.locator("#planted").count() == 0


def test_it_fits_a_phone_and_has_a_dark_theme(tab):
    tab.example("wireguard", "Broken twin")
    tab.verdict()
    tab.page.set_viewport_size({"width": 360, "height": 740})
    try:
        tab.page.wait_for_function("() => document.documentElement.scrollWidth <= 360")
        colour = "getComputedStyle(document.body).backgroundColor"
        light = tab.page.evaluate(colour)
        tab.page.press("#theme", "Enter")
        assert (light, tab.page.evaluate(colour)) == ("rgb(255, 255, 255)", "rgb(17, 21, 27)")
    finally:
        tab.page.set_viewport_size({"width": 1400, "height": 900})
