"""A Chromium that can reach nothing but loopback."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import PATIENCE_SECONDS, program

KEY = "sesame-opens-this-café"
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)


@contextmanager
def visiting(browser, service, **options):
    """The service's page. It may ask no other server, break no security policy and throw nothing."""
    origin, asked, faults = f"http://127.0.0.1:{service.port}/", [], []
    service.get("/healthz")
    expect.set_options(timeout=1000 * PATIENCE_SECONDS)
    with browser.new_context(**{"viewport": {"width": 1440, "height": 900}} | options) as context:
        context.set_default_timeout(1000 * PATIENCE_SECONDS)
        context.on("request", lambda request: asked.append(request.url))
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.goto(origin)
        yield page
    assert [url for url in asked if not url.startswith(origin) or KEY[:6] in url] == []
    assert faults == []
