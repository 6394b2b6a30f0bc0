"""Opens a report in Chromium, and reads it. PYTEST_DONT_REWRITE"""

import base64
import io
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from desim.report.page.builder import Page


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's page. The test then fails on any console message or request."""
    tab = browser.new_page(has_touch=True)
    faults = []
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on(
        "request", lambda r: re.search("/report.html|^data:|^blob:", r.url) or faults.append(r.url)
    )

    def show(result, width=1300, height=900):
        Page(result).write(tmp_path)
        tab.set_viewport_size({"width": width, "height": height})
        tab.goto((tmp_path / "report.html").as_uri())
        settle(tab)
        return tab

    yield show
    tab.close()
    assert not faults


def settle(tab):
    tab.wait_for_selector("#replay[aria-busy=false]")


def choose(tab, selector, label):
    tab.select_option(selector, label=label)
    settle(tab)


def scrolled_from(tab, before):
    """Where the page is once it has moved. Its security policy bars `wait_for_function`."""
    for _ in range(100):
        if (now := tab.evaluate("scrollY")) != before:
            break
        tab.wait_for_timeout(50)
    return now


def seek(tab, time_s):
    """Type a moment into the clock, which shows the time of day if the run has one."""
    start_s = tab.evaluate("JSON.parse(document.getElementById('data').textContent).start_s")
    minutes, seconds = divmod(time_s + (start_s or 0), 60)
    tab.fill("#clock", f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:04.1f}")
    tab.press("#clock", "Enter")
    tab.locator("#clock").blur()


def cursor_s(tab):
    return float(tab.input_value("#cursor"))


def pixels(tab, canvas):
    return tab.eval_on_selector(canvas, "canvas => canvas.toDataURL()")


def picture(tab, canvas):
    """A canvas's rows of pixels, as red, green, blue and opacity."""
    png = base64.b64decode(pixels(tab, canvas).partition(",")[2])
    return np.array(Image.open(io.BytesIO(png)).convert("RGBA"), int)


def where(image, colour):
    """Which pixels have this colour."""
    return (np.abs(image[..., :3] - list(bytes.fromhex(colour[1:]))) <= 8).all(axis=-1)


def top_of(tab, selector):
    return tab.locator(selector).bounding_box()["y"]


def scroll_to(tab, selector):
    tab.eval_on_selector(selector, "part => part.scrollIntoView()")


def touch(tab, *steps):
    """Each step is where the fingers are."""
    devtools = tab.context.new_cdp_session(tab)
    kinds = ["touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"]
    for kind, fingers in zip(kinds, [*steps, []], strict=True):
        points = [{"x": x, "y": y} for x, y in fingers]
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def middle_of(tab, selector):
    tab.eval_on_selector(selector, "part => part.scrollIntoView({block: 'center'})")
    box = tab.locator(selector).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
