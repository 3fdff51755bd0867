"""Whole jobs on the review page, in headless Chromium."""

import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

import bayesgate
from bayesgate.web.review.app import review_app
from bayesgate.web.review.session import Session

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)
MARKUP = "<img src=x onerror=alert(1)>"
pytestmark = pytest.mark.filterwarnings("ignore:with fewer than 5 images")


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(found, None)):
        pytest.skip("the review page is tested in Chromium, which is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-gpu", "--no-zygote"])


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error and ask nobody but its own server."""
    pages, strays = [], []

    def open_page(url, **device):
        page = browser.new_page(**{"viewport": {"width": 1024, "height": 600}, **device})
        page.on("pageerror", strays.append)
        page.on("dialog", strays.append)
        page.on("request", lambda request: request.url.startswith(url) or strays.append(request))
        page.goto(url)
        expect(page.locator(".tile").first).to_be_visible()
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert strays == []


@pytest.fixture
def review(hosted, visit, eventually):
    with ExitStack() as stack:

        def start(model, images, device=None, **choices):
            session = Session(model, images, choices)
            url = stack.enter_context(hosted(review_app(session, "token")))
            eventually(lambda: not session.reading)
            return visit(f"{url}/token/", **device or {})

        yield start


def open_queue(page, name):
    page.locator("nav").get_by_role("button", name=name).click()
    expect(page.locator("#title")).to_have_text(name)
    expect(page.locator("#sheet")).to_have_attribute("aria-busy", "false")


def learn(page, count):
    page.get_by_role("button", name=f"Learn {count} decision").click()
    expect(page.get_by_role("status")).to_contain_text(f"Learned {count} decision")


def names(tiles):
    return tiles.evaluate_all("tiles => tiles.map(tile => tile.title)")


def test_from_no_model_and_no_labels_on_a_tablet(review, toy_backbone, real_digits, tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    for file in real_digits.write(tmp_path / "digits", [0, 1], 15).glob("*/*"):
        file.rename(photos / f"{file.parent.name} {file.stem} {MARKUP}.png")
    tablet = {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "is_mobile": True}
    page = review(tmp_path / "model", photos, tablet, backbone=toy_backbone, image_size=16)

    for folder, name, total in (("digit-0", "zero", 5), ("digit-1", MARKUP, 10)):
        for index in range(5):
            page.locator(f".tile[title^={folder}]").nth(index).tap()
        page.get_by_role("combobox").fill(name)
        page.locator("#completions li", has_text="new class").tap()
        expect(page.locator(".tile.done")).to_have_count(total)
    assert not (tmp_path / "model").exists()
    learn(page, 10)

    assert sorted(bayesgate.load(tmp_path / "model").classes_) == [MARKUP, "zero"]
    open_queue(page, MARKUP)
    guessed = names(page.locator(".tile"))
    answers = bayesgate.predict(tmp_path / "model", [photos / name for name in guessed])
    assert set(answers.label) == {MARKUP}
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 768


def test_a_job_by_keys_alone(review, model, pool, decisions):
    page = review(model, pool)
    tiles, press = page.locator(".tile"), page.keyboard.press
    order = names(tiles)
    guess = tiles.nth(3).locator(".verdict .name").inner_text()

    page.keyboard.type("21sa3u")  # faster than the server answers
    expect(page.get_by_role("status")).to_contain_text("Undone")
    for key in ("Shift+ArrowRight", "Shift+ArrowRight", "n"):
        press(key)
    page.keyboard.type("seven\n")
    expect(page.locator(".tile.done")).to_have_count(7)
    labels = ["digit-1", "digit-0", "", guess, "seven", "seven", "seven"]
    saved = {Path(row["path"]).name: row["label"] for row in decisions()}
    assert saved == dict(zip(order, labels, strict=False))
    expect(page.locator("#agreement")).to_contain_text("of your last 6 labels")

    press("h")
    expect(page.locator("#heat")).to_be_visible()
    expect(page.locator(".answer")).to_have_count(3)
    expect(page.locator("#path")).to_contain_text(order[7])
    press("4")
    expect(page.locator("#path")).to_contain_text(order[8])
    press("Escape")
    expect(page.locator(".tile.done")).to_have_count(8)

    press("l")
    expect(page.get_by_role("status")).to_contain_text("Learned 7 decisions")
    assert "seven" in bayesgate.load(model).classes_
    assert not set(order[:8]) & set(names(tiles))
    page.keyboard.type("".join(f"nkind {number}\n" for number in range(6)))
    expect(page.locator("#choices")).to_contain_text("2kind 5")  # unused for the longest
    press("[")
    expect(page.locator("#title")).to_have_text("seven")
    press("?")
    expect(page.get_by_role("dialog")).to_contain_text("model-review.csv")


def test_naming_a_cluster_and_mending_a_suspect(review, model, pool, tmp_path):
    (wrong, *_) = sorted(tmp_path.glob("learned/digit-0/*"))
    edited = bayesgate.load(model)
    edited.learn([wrong], ["digit-1"], update=True)
    edited.save(model)
    page = review(model, [pool, tmp_path / "learned"])

    open_queue(page, "Suspect labels")
    suspect = page.locator(f".tile[title='{wrong.name}']", has_text="Looks like digit-0")
    suspect.click()
    page.get_by_role("button", name="Relabel").click()
    learn(page, 1)
    assert sum(sum(t["counts"][:1]) for t in bayesgate.load(model).info()["tasks"]) == 20

    open_queue(page, "New clusters")
    page.get_by_role("button", name=re.compile("Select these")).first.click()
    size = page.locator(".tile[aria-selected=true]").count()
    page.get_by_role("combobox").fill("new kind")
    page.keyboard.press("Enter")
    learn(page, size)
    assert "new kind" in bayesgate.load(model).classes_


def test_a_killed_process_loses_no_decision_that_was_shown(
    command, visit, review, model, pool, decisions
):
    process, url = command("review", model, pool)
    page = visit(url)
    page.keyboard.type("123")
    expect(page.locator(".tile.done")).to_have_count(3)
    process.kill()
    process.wait()

    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    expect(page.locator(".tile.done")).to_have_count(3)
    assert [row["label"] for row in decisions()] == ["digit-0", "digit-1", "digit-2"]

    page = review(model, pool)
    open_queue(page, "Decided")
    expect(page.locator(".verdict")).to_have_text(["digit-2", "digit-1", "digit-0"])
    page.keyboard.press("Delete")
    learn(page, 2)
