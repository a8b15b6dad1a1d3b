"""Fixtures and steps for tests of the ward page."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}

expect.set_options(timeout=30_000)


def is_refused_query(reply):
    return reply.status == 422 and reply.request.method == "GET"


@pytest.fixture
def window(browser):
    """Opens an address in a new window. A script error, a content policy breach or a refused query fails it."""
    contexts, faults = [], []

    def open_window(address, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("response", lambda reply: is_refused_query(reply) and faults.append(reply.url))
        page.goto(address)
        return page

    yield open_window
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="module")
def ward(own_service):
    return own_service


@pytest.fixture
def signed_in(ward, window):
    def open_view(view="", token=ward.token, **options):
        page = window(f"http://127.0.0.1:{ward.port}/#token={token}", **options)
        expect(page.get_by_role("heading", name="Ward")).to_be_visible()
        go(page, view)
        return page

    return open_view


def go(page, view):
    page.evaluate("view => location.hash = `#/${view}`", view)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def assert_accessible(page):
    """Nothing serious by axe's rules, and nothing that makes the page scroll sideways."""
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert not [(each["id"], [node["html"] for node in each["nodes"][:3]]) for each in serious]
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
