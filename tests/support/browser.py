"""Headless Chromium, for the pages that docc writes and serves."""

import os
import shutil
from contextlib import contextmanager

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "Chromium is not on PATH: run `make toolchains`, or set CHROMIUM"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def page_at(browser, address, width=1400, height=900):
    """An error of the page's script, or a dialog that it opens, fails the test."""
    page, faults = browser.new_page(viewport={"width": width, "height": height}), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    try:
        page.goto(address)
        yield page
    finally:
        page.close()
    assert not faults
