import os
import re
import shutil
import subprocess
import sys

import pytest

QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 120_000  # ms


@pytest.fixture(scope="session")
def server_files(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="session")
def address(server_files):
    """A `stemwise serve` of these tests' own."""
    pytest.importorskip("shiny")
    command = [sys.executable, "-m", "stemwise", "serve", "--port", "0", "--no-browser"]
    environment = os.environ | {"TMPDIR": str(server_files)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()
    assert server.returncode == 0
    assert not list(server_files.glob("stemwise-*"))


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    playwright.expect.set_options(timeout=PATIENCE)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


@pytest.fixture
def page(browser, address):
    """A new session, which must end with no script error and no request to anywhere else."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 900}), []
    context.set_default_timeout(PATIENCE)
    context.on("request", lambda request: request.url.startswith((address, "blob:")) or faults.append(request.url))
    context.on("weberror", lambda fault: faults.append(fault.error))
    page = context.new_page()
    page.goto(address)
    page.wait_for_selector("#stems-account-text .empty")
    yield page
    assert not page.locator(".shiny-output-error").count()
    context.close()
    assert not faults
