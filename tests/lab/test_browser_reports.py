"""The reports, in headless Chromium."""

import re
from base64 import b64decode

import pytest
from cases import THREE, every_state
from lab_page import fits
from playwright.sync_api import expect

import crossbar as cb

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
