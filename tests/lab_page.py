"""What a user does on the workbench's page, and sees there."""

import re

import numpy as np
from playwright.sync_api import expect


def open_lab(page, address):
    page.goto(address, wait_until="networkidle")
    settled(page)
    return page


def settled(page):
    page.wait_for_selector("#bench[aria-busy=false]")


def train(page, method, **settings):
    page.select_option("#method", method)
    for name, value in settings.items():
        page.locator(f"[data-method={method}] details").evaluate("form => form.open = true")
        page.fill(f"#{method}-{name}", value)
    page.click("#train")
    expect(page.locator("#cancel-train")).to_be_hidden()
    settled(page)


def slide(page, name, stop):
    page.fill(f"#slider-{name}", str(stop))
    settled(page)


def levels(page, side):
    """The answer as it is drawn, from -1 for white to 1 for black; a BAM's code comes last."""
    colours = page.locator(f"#{side} .pixels span").evaluate_all(
        "all => all.map(e => e.style.background)"
    )
    lightness = np.array([int(re.search(r"\d+", colour)[0]) for colour in colours]) / 2.55
    return (53 - lightness) / 47


def pixels(page, side):
    """The same as 1, -1, or 0 for grey."""
    return levels(page, side).round().astype(int).tolist()


def marked(page):
    cells = page.locator("#circuit .pixels span")
    return np.flatnonzero(cells.evaluate_all("all => all.map(e => !!e.className)")).tolist()


def probe(page):
    return page.locator("#pad button").evaluate_all(
        "all => all.map(e => e.ariaPressed == 'true' ? 1 : -1)"
    )


def download(page, name, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=f"Download {name}").click()
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def place(page):
    """All that the user has made so far."""
    settled(page)
    texts = "#count, #glyphs, #trained, #subject, #verdict, #case, #confirmed, #learnt"
    return {
        "texts": page.locator(texts).all_inner_texts(),
        "set": page.input_value("#set"),
        "probe": probe(page),
        "answers": (pixels(page, "ideal"), pixels(page, "circuit")),
        "is_usable": page.evaluate("!document.querySelector('#bench').inert"),
    }


def fits(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
