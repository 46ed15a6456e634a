"""How soon the workbench answers, from a cold load on loopback."""

import sys
import time
from statistics import median

from measure import CHECKOUT, heading, row

sys.path.insert(0, str(CHECKOUT / "tests"))
from browser.driver import FINISHED, chromium, served

MOMENTS = ("the editor takes typing", "the first verdict", "new verdicts after an edit of WireGuard's model")


def visit(address):
    """The seconds to each moment, in a browser that has just been started and has nothing in its caches."""
    with chromium() as browser:
        page = browser.new_page()
        start = time.perf_counter()
        page.goto(address, wait_until="commit")
        page.wait_for_selector("#editor .ace_keyword")
        page.click("#editor")
        page.keyboard.press("Control+End")
        page.keyboard.type("//x")
        page.wait_for_selector("#editor .ace_comment:text-is('//x')")
        typed = time.perf_counter() - start
        page.wait_for_function("finished => document.querySelector(finished)", arg=FINISHED)
        decided = time.perf_counter() - start

        page.click("#browse")
        page.get_by_label("WireGuard: Sound").click()
        page.wait_for_selector(FINISHED)
        page.click("#editor")
        page.keyboard.press("Control+End")
        start = time.perf_counter()
        page.keyboard.type(" ")
        page.wait_for_function("() => document.body.dataset.state === 'pass'")
        return typed, decided, time.perf_counter() - start


with served() as site:
    visits = [visit(site) for _ in range(5)]
heading("until", "median of 5", "slowest")
for moment, seconds in zip(MOMENTS, zip(*visits, strict=True), strict=True):
    row(moment, f"{median(seconds):.2f} s", f"{max(seconds):.2f} s")
