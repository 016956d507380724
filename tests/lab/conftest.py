import re

import pytest


@pytest.fixture(scope="module")
def browser():
    # The tests of the requests run without Playwright too.
    from playwright.sync_api import expect

    from benchmarks.browser import chromium

    expect.set_options(timeout=60_000)
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """A page in a new profile, whose tabs may throw no error and ask for nothing from outside."""
    context = browser.new_context(viewport={"width": 1300, "height": 900})
    faults = []
    local = re.compile(r"http://127\.0\.0\.1:|file:|data:|blob:")
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("request", lambda request: local.match(request.url) or faults.append(request.url))
    yield context.new_page()
    context.close()
    assert faults == []
