"""The local page in Chromium, on the simulated example: from a slider's move to the new picture on screen.

With a file name, it also saves the picture of the page that the README shows.
"""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import show
from playwright.sync_api import sync_playwright

import stemwise as sw

QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
MOVE = """async (dbh) => {
    const [slider, stem] = ['.sliders [name="dbh"]', "#one_stem-stem"].map((name) => document.querySelector(name));
    const replaced = new Promise((done) => new MutationObserver(() => stem.querySelector("img") && done())
        .observe(stem, { childList: true }));
    const start = performance.now();
    slider.value = dbh;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
    await replaced;
    await stem.querySelector("img").decode();
    await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""


def open_tab(page, name):
    page.click(f'.nav-link[data-value="{name}"]')


def redraws(page, work):
    open_tab(page, "one_stem")
    page.wait_for_selector("#one_stem-stem img")
    page.wait_for_timeout(1000)
    seconds = [page.evaluate(MOVE, 25 + step / 2) for step in range(20)]
    show(f"Slider redraw, {work}", statistics.median(seconds), note=f"median of 20; slowest {max(seconds):.3g} s")


def measure(page, model):
    page.click("#stems-source-example")
    page.wait_for_selector("#stems-account-pictures img")
    open_tab(page, "taper")
    page.set_input_files('[data-upload="taper-saved"]', model)
    open_tab(page, "prices")
    page.click("#prices-example")
    redraws(page, "auto with its interval and logs")
    page.check('[name="upper"]')
    redraws(page, "with an upper diameter too")
    if sys.argv[1:]:
        page.screenshot(path=sys.argv[1])
    open_tab(page, "taper")
    page.click("#taper-job-run")
    page.wait_for_selector("text=/Comparing models: [1-9]/")
    redraws(page, "while a comparison uses every core")
    open_tab(page, "taper")
    page.click("#taper-job-cancel")


def main():
    command = [sys.executable, "-m", "stemwise", "serve", "--port", "0", "--no-browser"]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        sw.fit_taper(sw.example_stems(240)).save(model := Path(folder) / "simulated.json")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
                page = browser.new_page(viewport={"width": 1200, "height": 645})
                page.set_default_timeout(120_000)
                page.goto(re.search(r"http://\S+", server.stdout.readline())[0])
                page.wait_for_selector(".empty")
                measure(page, model)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
