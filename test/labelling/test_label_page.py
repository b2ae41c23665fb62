"""`spino label` as users meet it: its server, and its page in Chromium."""

import asyncio
import re
import shutil
import socket

import pytest
from aiohttp.test_utils import TestClient, TestServer

from spino_ros.core.errors import SpinoError
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.labelling.clicks.labeller import Labeller
from spino_ros.labelling.clicks.web.server import application, serve
from spino_ros.recipe import Recipe
from spino_ros.training.fit import fit
from spino_ros.training.plan import Plan

from click_kit import middles, serving, write_pictures
from kit import LABELS, same_segments, scene

SCENES = [scene(0), scene(1)]
MARKUP = '<img src=x onerror="document.title=1">'
MARGIN = 12  # around the picture, as in stage.js


@pytest.fixture
def labeller(tmp_path, world):
    return Labeller(write_pictures(tmp_path, SCENES), recipe=Recipe.load(world / "recipe.yaml"))


def test_the_server_answers_only_its_own_page(labeller):
    async def visit():
        async with TestClient(TestServer(application(labeller, "token", "ticket"))) as client:

            async def status(path, **headers):
                return (await client.get(path, headers=headers)).status

            async def act(revision=0, headers=None, **action):
                order = {"action": action, "revision": revision}
                return (await client.post("/token/act", json=order, headers=headers)).status

            for path in ("/", "/state", "/toke/state", "/tokens/", "/page/main.js", "/é/"):
                assert await status(path) == 403
            assert [await status("/ticket/"), await status("/ticket/")] == [200, 403]
            assert await status("/token") == await status("/token/page/main.js") == 200
            assert await status("/token/state", Host="localhost:9000") == 200  # as by a tunnel
            assert await status("/token/state", Host="localhost.invalid") == 403
            for origin in ("http://other.invalid", "http://127.0.0.1:1", "null"):
                assert await act(headers={"Origin": origin}, do="define", name="a") == 403
            assert await status("/token/picture?frame=../frame0") == 409
            assert await act(do="start", model="street", labels={}) == 400
            assert await act(do="click", frame="frame0", label=0, points=[[2, 0]]) == 400
            assert await act(do="click", frame="frame0", label=7, points=[[0, 0]]) == 409
            assert not labeller.journal.done
            assert await act(do="define", name="a") == 200
            assert [await act(0, do="undo"), await act(1, do="undo")] == [409, 200]

    asyncio.run(visit())


def test_a_port_that_is_taken_is_named(labeller):
    with socket.create_server(("127.0.0.1", 0)) as own, pytest.raises(SpinoError, match="--port"):
        serve(labeller, own.getsockname()[1], print)


@pytest.fixture
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as driver:
        context = driver.chromium.launch(executable_path=chromium).new_context()
        context.set_default_timeout(120_000)
        yield context


def click(page, point):
    box = page.locator("#canvas").bounding_box()
    height = box["height"] - 2 * MARGIN
    x = box["x"] + box["width"] / 2 + (point[0] - 0.5) * height * 4 / 3
    page.mouse.click(x, box["y"] + MARGIN + point[1] * height)


def test_from_pictures_to_a_dataset_that_fit_takes(browser, world, tmp_path):
    from playwright.sync_api import expect

    folder, config = write_pictures(tmp_path / "round", SCENES), world / "recipe.yaml"
    page, faults, asked = browser.new_page(), [], []
    browser.on("weberror", lambda error: faults.append(error.error))
    browser.on("request", lambda request: asked.append(request.url))
    names, first = page.locator("#classes .name"), page.locator("#frames small").first

    with serving(folder, "--config", config) as address:
        page.goto(address)
        for category in LABELS.classes:
            page.get_by_label("New class").fill(category.name)
            page.keyboard.press("Shift+Enter" if category.is_thing else "Enter")
            expect(page.locator("#classes [aria-current=true]")).to_contain_text(category.name)
        expect(page.locator("#waiting")).to_be_hidden()
        for label, point in middles(SCENES[0]):
            page.keyboard.press(str(label + 1))
            click(page, point)
        page.keyboard.press("b")
        click(page, (0.5, 0.5))
        page.locator("#classes .edit").first.click()
        page.get_by_label("Name").fill(MARKUP)
        page.keyboard.press("Enter")
        expect(names.first).to_have_text(MARKUP)
    expect(page.locator("#stopped")).to_be_visible()

    with serving(folder, "--config", config) as address:
        page.goto(address)
        expect(names).to_have_text([MARKUP, "grass", "ball", "box", "Leave unlabelled"])
        page.keyboard.press("Control+z")
        expect(names.first).to_have_text("sky")
        page.keyboard.press("Control+z")  # the brush
        expect(page.locator("#waiting")).to_be_hidden()
        page.reload()
        expect(page.locator("#accept")).to_have_text(re.compile("Accept"))
        expect(page.locator("#accept")).to_be_enabled()
        page.keyboard.press("Enter")
        expect(first).to_contain_text("accepted")
        second = browser.new_page()
        second.goto(address)
        expect(second).to_have_title(re.compile("frame1"))
        second.get_by_role("button", name="Accept frame").click()
        expect(page.locator("#coach")).to_contain_text("spino learn")
    assert not faults and all(url.startswith("http://127.0.0.1:") for url in asked)
    assert not any(url.endswith("/x") for url in asked)

    labels = Dataset(folder)
    assert labels.labels.names == LABELS.names and labels.labels.things == LABELS.things
    for made, true in zip(labels, SCENES, strict=True):
        assert same_segments(made.panoptic, true.panoptic) > 0.96
    recipe = Recipe.load(config, generator=Recipe.load(config).generator.shortened(0.03))
    assert fit(Plan(folder, recipe), tmp_path / "generator").card.labels == labels.labels
