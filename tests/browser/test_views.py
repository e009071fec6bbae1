"""The console in headless Chromium, against real servers."""

import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from palate.api.keys import add_key
from palate.evaluation.experiments import lifecycle
from palate.records import key_of
from tests.console import Console, browse, png
from tests.server import Server

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    data = shutil.copytree(trained, tmp_path_factory.mktemp("browsed") / "data")
    trial = lifecycle.start(data, "trial", feeds=["shuffled", "default"])
    with Server(data) as server:

        def clicks(user):
            return range(int(user[-1]) % 2 + trial.arm_of(key_of(user)))

        for batch in range(8):
            browse(server, [f"t{batch}-{number}" for number in range(100)], clicks, "shuffled", 3)
        server.settle()
        yield server


@pytest.fixture(scope="module")
def console(server):
    with Console(server) as console:
        yield console


def test_liking_moves_the_feed_and_records_nothing(page, console, server):
    real, requested = server.feed("user-3"), []
    before = server.status()
    page.on("request", lambda request: requested.append(request.url))
    page.goto(console.url)
    expect(page.get_by_role("heading", name="A stranger")).to_be_visible()
    page.get_by_role("combobox", name="User").fill("user-3")
    page.keyboard.press("Enter")
    expect(titles := page.locator(".card h3")).to_have_text(real)
    page.get_by_role("button", name=f"Like {real[1]}", exact=True).press("Enter")
    expect(page.get_by_text("pretended like")).to_be_visible()
    assert real[1] not in titles.all_inner_texts() and page.locator(".move").count()
    expect(page.locator(".card").nth(1).locator(".like")).to_be_focused()

    page.get_by_role("combobox", name="Why is an item").fill(real[1])
    page.get_by_role("listbox").get_by_role("option").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("The user has already engaged with it")
    page.keyboard.press("Escape")
    (search := page.get_by_role("combobox", name="Why is an item")).click()
    page.get_by_role("listbox").get_by_role("option").first.wait_for()
    search.fill(real[2])
    search.press("Enter")  # while the list is still that of the earlier text
    expect(page.get_by_role("dialog")).to_have_attribute("aria-label", f"Why {real[2]}?")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Reset").click()
    expect(titles).to_have_text(real)
    page.locator(".why").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("Shown in slot 1")
    after = server.status()
    assert (after.log_position, after.feeds) == (before.log_position, before.feeds)
    assert all(url.startswith((console.url, "data:")) for url in requested)


def test_users_text_stays_text_beside_a_picture(page, console, server):
    server.upsert({"item_id": MARKUP, "title": MARKUP, "categories": [MARKUP], "image": png("red")})
    server.act(MARKUP, "like", MARKUP)
    server.declare(MARKUP, attributes={MARKUP: MARKUP})
    page.goto(console.url)
    page.get_by_role("combobox", name="User").fill("<img")
    page.get_by_role("option", name="<img").wait_for()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".profile h2")).to_have_text(MARKUP)
    expect(page.locator(".profile bdi").first).to_have_text(MARKUP)
    expect(page.locator(".profile img").first).to_have_js_property("naturalWidth", 256)
    page.reload()  # the address now holds the id
    expect(page.locator(".profile h2")).to_have_text(MARKUP)
    assert page.evaluate("window.ran") is None and not page.locator("main script").count()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_every_view_shows_real_figures_within_the_window(page, console, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto(console.url)
    for view, selector, text in [
        ("Feed", ".cards", "Why?"),
        ("Health", "tr:has-text('GetFeed')", re.compile(r"OK\s*80\d")),
        ("Health", ".panel:has-text('Quality report')", "NDCG"),
        ("Bias", ".stat:has-text('Pages served')", re.compile(r"80\d")),
        ("Bias", ".panel:has-text('The trending bandit') .legend", "item-"),
        ("Experiments", ".verdict", "default wins"),
    ]:
        page.get_by_role("link", name=view).click()
        expect(page.locator(selector)).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert not re.search("NaN|undefined", page.locator("main").inner_html())
    expect(page.locator(".plot .band").first).to_be_attached()
    page.locator(".plot").first.press("End")
    expect(page.locator(".readout").first).to_contain_text("default, less shuffled")


def test_signing_in_to_an_empty_server_that_then_stops(page, tmp_path):
    keys = [
        add_key(tmp_path, tmp_path / "keys.json", scope, [scope]) for scope in ("read", "admin")
    ]
    with Server(tmp_path) as server, Console(server) as console:
        page.goto(console.url)
        for key, text in zip(keys, ("the admin scope", "This feed has nothing"), strict=True):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.locator(".notice, .state").filter(has_text=text)).to_be_visible()
        for view, text in [
            ("Bias", "Nothing was served"),
            ("Experiments", "No experiment has been started"),
            ("Health", "Nothing has been trained"),
        ]:
            page.get_by_role("link", name=view).click()
            expect(page.get_by_text(text)).to_be_visible()
        assert not re.search("NaN|undefined", page.locator("main").inner_html())
        server.stop()
        expect(page.get_by_text("No connection")).to_be_visible()
        expect(page.get_by_role("alert").first).to_contain_text(re.compile("server", re.I))


def test_another_origin_can_neither_call_nor_frame_it(page, console, tmp_path):
    (tmp_path / "index.html").write_text(f'<iframe src="{console.url}"></iframe>')
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        other.shutdown()
    assert "Experiments" not in page.frames[1].content()
    call = """url => fetch(url + "/api/GetFigures", {
        method: "POST", body: "{}", headers: {"Content-Type": "application/json"}
    }).then(() => "answered", () => "refused")"""
    assert page.evaluate(call, console.url) == "refused"
    page.errors.clear()  # the frame's refusal
