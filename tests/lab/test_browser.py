"""The workbench and the reports, in headless Chromium."""

import re
from base64 import b64decode

import numpy as np
import pytest
from cases import THREE, every_state, plain_ngspice
from playwright.sync_api import expect

import crossbar as cb
from benchmarks.browser import chromium, workbench

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def address():
    with workbench() as running:
        yield running


@pytest.fixture
def page(browser):
    """A page that may throw no error, and ask for nothing outside the machine."""
    page, faults = browser.new_page(viewport={"width": 1300, "height": 900}), []
    local = re.compile(r"http://127\.0\.0\.1:|file:|data:|blob:")
    page.on("pageerror", faults.append)
    page.on("request", lambda request: local.match(request.url) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def lab(page, address):
    page.goto(address, wait_until="networkidle")
    expect(page.locator("#circuit p")).to_have_text("stored C")
    return page


def settled(page):
    page.wait_for_selector("#bench[aria-busy=false]")


def pixels(page, side):
    shades = page.locator(f"#{side} .pixels span").evaluate_all(
        "all => all.map(e => e.style.background)"
    )
    return [1 if int(re.search(r"\d+", shade)[0]) < 128 else -1 for shade in shades]


def probe(page):
    return page.locator("#pad button").evaluate_all(
        "all => all.map(e => e.ariaPressed == 'true' ? 1 : -1)"
    )


def fits(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_train_draw_break_confirm_and_download(lab, tmp_path):
    lab.fill("#text", "TLX")
    lab.select_option("#rule", "little")
    lab.click("#train")
    expect(lab.locator("#trained")).to_contain_text("3 of 3 stored patterns are stable")

    lab.click("#clear")
    cells = lab.locator("#pad button")
    cells.nth(8).hover()
    lab.mouse.down()
    for cell in range(15, 51, 7):  # the upright of an L, with the mouse
        cells.nth(cell).hover()
    lab.mouse.up()
    cells.nth(50).focus()
    for key in ("ArrowRight", "Space") * 3:  # most of its foot, with the keyboard
        lab.keyboard.press(key)
    settled(lab)
    assert np.flatnonzero(np.array(probe(lab)) > 0).tolist() == [*range(8, 51, 7), 51, 52, 53]
    assert pixels(lab, "circuit") == cb.alphabet("plain", "L").values[0].tolist()
    assert lab.locator("#energy .curve").count() == 2
    assert lab.locator("#net .curve").count() > 8

    slider, heat_map = lab.locator("#sliders [name=wire]"), lab.get_attribute("#losses img", "src")
    while "differs" not in lab.inner_text("#verdict"):
        assert slider.input_value() != slider.get_attribute("max")
        slider.press("ArrowRight")
        settled(lab)
    failed = pixels(lab, "circuit")
    assert failed != pixels(lab, "ideal")
    assert lab.get_attribute("#losses img", "src") != heat_map

    lab.click("#confirm")
    expect(lab.locator("#confirmed")).to_contain_text("ngspice confirms")
    expect(lab.locator("#net .from")).to_have_text("from ngspice")
    assert pixels(lab, "circuit") == failed

    for name in ("netlist", "network", "hardware", "probe"):
        with lab.expect_download() as download:
            lab.get_by_role("button", name=f"Download {name}").click()
        download.value.save_as(tmp_path / name)
    printed = plain_ngspice((tmp_path / "netlist").read_text(), tmp_path)
    np.testing.assert_allclose(printed, [failed], atol=1e-3)
    network, hardware = (
        cb.load_network(tmp_path / "network"),
        cb.read_hardware(tmp_path / "hardware"),
    )
    again = cb.compare(network, cb.read_patterns(tmp_path / "probe"), hardware, engine="native")
    assert again.circuit.outputs.tolist() == [failed]
    assert fits(lab, 1300) and fits(lab, 360)


def test_an_upload_a_schematic_and_errors_in_plain_words(lab, tmp_path):
    (path := tmp_path / "mine.csv").write_text("A,1,0\nB,1,x")
    lab.set_input_files("#upload", path)
    expect(lab.get_by_role("alert")).to_contain_text("mine.csv, row 2, column 3: 'x'")
    path.write_text("<b>x</b>,1,0,1,0\nB,1,1,0,0")
    lab.set_input_files("#upload", path)
    lab.select_option("#rule", "perceptron")
    lab.click("[data-rule=perceptron] summary")
    lab.fill("[data-rule=perceptron] [name=rate]", "quick")
    lab.click("#train")
    expect(lab.get_by_role("alert")).to_contain_text("rate = quick: it must be a valid number")
    lab.fill("[data-rule=perceptron] [name=rate]", "0.5")
    lab.click("#train")
    expect(lab.locator("#circuit p")).to_have_text("class <b>x</b>")
    expect(lab.get_by_role("alert")).to_be_hidden()
    assert lab.locator("main b").count() == 0
    expect(lab.locator("#schematic img")).not_to_have_js_property("naturalWidth", 0)
    lab.get_by_role("button", name="B", exact=True).click()
    expect(lab.locator("#circuit p")).to_have_text("class B")
    lab.get_by_role("button", name="Erase some").click()
    expect(lab.locator("#pad [aria-pressed=true]")).to_have_count(1)
    assert fits(lab, 360)


HOSTILE = cb.Patterns(THREE, ("<script>throw 1</script>", "<img src=x>"))
REPORTS = {
    "Schematic": lambda: cb.compare(cb.little(HOSTILE), every_state(3), "realistic"),
    "Curves": lambda: cb.sweep(cb.little(HOSTILE), HOSTILE, {"wire.r": [1, 9]}, chips=2, workers=1),
    "Annealing": lambda: cb.qubo({("<script>", "<img src=x>"): -1}, runs=3, sweeps=3),
    "Confusions of olam": lambda: cb.ocr(HOSTILE, networks=["olam"]),
}


@pytest.mark.parametrize("heading", REPORTS)
def test_a_report_shows_whole_and_runs_nothing(page, heading, tmp_path):
    cb.write_report(REPORTS[heading](), tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.get_by_role("heading", name=heading, exact=True)).to_be_visible()
    widths = page.locator("img").evaluate_all("all => all.map(e => e.naturalWidth)")
    assert widths and min(widths) > 100
    assert page.locator("script").count() == 0
    assert fits(page, 1300) and fits(page, 360) and fits(page, 390)
    # Matplotlib draws a letter of 100 points scaled down, in a drawing whose units are points.
    for image in page.locator("img").all():
        svg = b64decode(image.get_attribute("src").partition(",")[2]).decode()
        points = 100 * min(map(float, re.findall(r"scale\((0\.\d+) -\1\)", svg)))
        pixels_a_point = image.bounding_box()["width"] / float(
            re.search(r'width="([\d.]+)pt', svg)[1]
        )
        assert points * pixels_a_point >= 9.9
