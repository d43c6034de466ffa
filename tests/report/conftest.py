import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_tab(browser):
    """Each call returns a page in a new browser context, with its own storage."""
    contexts, errors = [], []

    def check_request(request):
        if not request.url.startswith(("file:", "data:", "blob:")):
            errors.append(request)

    def create_tab(width=360, height=740):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}))
        tab = contexts[-1].new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", check_request)
        return tab

    yield create_tab
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def tab(open_tab):
    return open_tab()
