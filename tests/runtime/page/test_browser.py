"""The page in Chromium, on a catalogue whose every text is markup."""

import json
import time
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.runtime.page.browsing import KEY, chromium, visiting
from tests.support import Service, eventually
from w2v_stream import Item2Vec
from w2v_stream.events.simulator import Marketplace
from w2v_stream.runtime.periodic import Periodic
from w2v_stream.storage.report import Report
from w2v_stream.storage.snapshots import FolderStore

MARKUP = "<img src=x onerror=alert(1)><a href='/x'>&amp;</a>%{x}\"#"
MARKETS = {"Paris": "<b>P</b>&lt;$x$", "Lisbon": "<a href='/x'>L</a>", "Tokyo": "T<br>%{x}", "New York": "<i>N"}
FIRST, HIDDEN = f"L1{MARKUP}", f"L3{MARKUP}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def model():
    market = Marketplace(listings=240, markets=4, openings=0)
    events = [event | {"item_id": event["item_id"] + MARKUP} for event in market.events(20_000).to_pylist()]
    items = [
        {"item_id": of["item_id"] + MARKUP, "title": f"{of['title']} {MARKUP}", "market": MARKETS[of["market"]]}
        | {"<i>style": of["style"], "hidden": of["item_id"] == "L3"}
        for of in market.listings.to_pylist()
    ]
    return Item2Vec().update_items(items).learn(events)


@pytest.fixture(scope="module")
def service(model, tmp_path_factory):
    model.save(folder := tmp_path_factory.mktemp("model"))
    with Service(["serve", folder], tmp_path_factory.mktemp("api") / "log", {}) as started:
        eventually(lambda: started.get("/readyz").is_success)
        yield started


@pytest.fixture
def page(browser, service):
    with visiting(browser, service) as opened:
        expect(opened.locator("#colours li")).to_have_text(sorted(MARKETS.values()))
        expect(opened.locator("#item .row")).to_have_count(10)
        yield opened
        assert opened.locator("main :is(img, a, b, br, tspan)").count() == 0


def ids(results):
    return [item for item, _ in results]


def width_in_view(page):
    low, high = page.evaluate("document.getElementById('map').layout.xaxis.range")
    return high - low


def test_a_session_is_put_together_with_the_keyboard(page, model):
    snapshot, advice = model.snapshot(), page.locator("#advice .row .id")
    expect(page.locator("#no-learner")).to_be_visible()
    expect(advice).to_have_text(ids(snapshot.trending(10)))
    page.keyboard.press("/")
    page.keyboard.type("l1<IMG")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#found .open:focus .id")).to_have_text(FIRST)
    page.keyboard.press("Enter")
    (attributes,), similar = snapshot.attributes([FIRST]), ids(snapshot.similar(FIRST))
    expect(page.locator("#item h2")).to_have_text(attributes["title"])
    expect(page.locator("#item dd")).to_contain_text([attributes["market"]])
    expect(page.locator("#item .row .id")).to_have_text(similar)

    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(advice).to_have_text(ids(snapshot.recommend([FIRST], 10)))
    for key in ("Tab", "Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    session = [FIRST, similar[1]]
    expect(advice).to_have_text(best := ids(snapshot.recommend(session, 10)))
    (signals,) = snapshot.explain(best[:1], session)
    assert f"similar vector +{signals['vectors']:.2f}" in page.locator("#advice .bar").first.get_attribute("title")

    page.go_back()
    expect(page.locator(".visits .cut")).to_have_text([attributes["title"]])
    page.locator(".visits .icon").press("Enter")
    expect(advice).to_have_text(ids(snapshot.trending(10)))


def test_the_map_is_labelled_clicked_zoomed_and_coloured(page, service):
    assert set() < set(page.locator("#map .annotation-text").all_text_contents()) <= set(MARKETS.values())
    plot = page.locator("#map")
    eventually(lambda: plot.evaluate("plot => plot.clientHeight === plot.querySelector('svg').clientHeight"))

    def point():
        """A new drawing takes the tip away until the pointer moves."""
        page.mouse.move(0, 0)
        page.locator("#map .point").first.hover(force=True)
        page.wait_for_timeout(100)  # the library looks for a point only so often
        return page.locator("#tip:visible span").all_text_contents()

    (title, pointed), drawn = eventually(point), service.get("/page/map").json()
    assert title == drawn["titles"][drawn["ids"].index(pointed)]
    page.locator("#map .point").first.click(force=True)
    expect(page.locator(".about .id")).to_have_text(pointed)

    whole = width_in_view(page)
    plot.press("+")
    page.get_by_label("Colour by").select_option("<i>style")
    expect(page.locator("#colours")).to_contain_text("houseboat")
    assert width_in_view(page) == pytest.approx(whole / 1.6, rel=0.05)
    page.get_by_label("Show the whole map").click()
    assert width_in_view(page) == pytest.approx(whole, rel=0.2)
    eventually(point)
    page.locator("#map .point").first.click(force=True, modifiers=["Shift"])
    expect(page.locator(".visits li")).to_have_count(1)


def test_unknown_and_hidden_items_are_called_so(page):
    for item, message in ((MARKUP, f"does not know the item “{MARKUP}”"), (HIDDEN, f"“{HIDDEN}” is hidden")):
        page.evaluate(f"location.hash = {json.dumps(urlencode({'item': item, 'session': item}))}")
        expect(page.locator("#item")).to_contain_text(message)
        expect(page.locator(".visits .cut")).to_have_text([f"{item} (unknown or hidden)"])
    page.get_by_role("searchbox").fill(HIDDEN)
    expect(page.locator("#found")).to_have_text(f"No item's id or title has “{HIDDEN}”.")


def test_it_fits_a_phone_in_dark_and_in_light(browser, service):
    phone = {"viewport": {"width": 340, "height": 700}, "is_mobile": True, "has_touch": True, "color_scheme": "dark"}
    with visiting(browser, service, **phone) as page:
        page.get_by_role("button", name="Add to session").tap()
        expect(page.locator("#advice .bar")).to_have_count(10)
        expect(page.locator("#colours li")).to_have_count(4)
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        assert page.evaluate("[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)")
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")
        page.get_by_label("Switch between light and dark").tap()
        expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 248)")


def test_it_follows_a_server_from_locked_and_empty_to_live_and_gone(browser, start, tmp_path):
    service = start("serve", tmp_path, api_key=KEY)
    with visiting(browser, service) as page:
        state, problems = page.locator("#state"), page.locator("#problems")
        for key, shown in (("not-the-key", "#wrong-key"), (KEY, "main")):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator(shown)).to_be_visible()
        expect(state).to_have_text("Waiting for a model")
        expect(page.locator("#map-empty")).to_contain_text("No snapshot")

        Item2Vec(preset="word2vec", min_count=1).learn([["a", "b", "c"]] * 20).save(tmp_path)
        expect(page.locator("#item")).to_contain_text("No catalogue gives it a title")
        expect(page.get_by_label("Colour by")).to_have_text("popularity")
        expect(page.locator("#map-note")).to_contain_text("The 3 hottest")
        page.get_by_role("button", name="Add to session").click()
        expect(page.locator("#advice .bar")).to_have_count(2)

        def report():
            now = round(time.time())
            figures = {"events": 2000 * now, "lag": 7, "loss": 1.5, "hit_rate": 0.4, "trending_hit_rate": 0.1}
            FolderStore(tmp_path).write_report(Report(written_at=now, problems=[MARKUP], **figures))

        (learner := Periodic("reporting", report, 0.5)).start()
        try:
            readings = ["2,000events a second", "7records", "since publication", "1.500", "40.0%trending gets 10.0%"]
            expect(page.locator(".reading")).to_contain_text(readings)
            expect(page.locator("#hit_rate .js-line")).to_have_count(2)
            expect(problems).to_have_text(MARKUP)
        finally:
            learner.stop()

        expect(page.locator("#hit_rate .reading")).to_contain_text("not reported")
        FolderStore(tmp_path).write_report(Report(written_at=time.time(), paused=True))
        expect(state).to_have_text("Paused")
        FolderStore(tmp_path).write_report(Report(written_at=time.time(), paused=True, pinned=4))
        expect(state).to_have_text("Pinned")
        expect(problems.locator("p")).to_contain_text(["paused", "checkpoint 4"])

        service.stop()
        expect(state).to_have_text("Offline")
        expect(problems).to_contain_text("does not answer")
