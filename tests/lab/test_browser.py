"""The workbench, in headless Chromium."""

import re
import socket
import time

import numpy as np
import psutil
import pytest
from cases import plain_ngspice
from lab_page import (
    download,
    fits,
    levels,
    marked,
    open_lab,
    pixels,
    place,
    probe,
    settled,
    slide,
    train,
)
from playwright.sync_api import expect

import crossbar as cb
from benchmarks.browser import workbench
from crossbar.lab.controls import SLIDERS

# Three pictures of 4 by 4 pixels, for which ngspice is quick.
GLYPHS = "T,1,1,1,1,0,1,1,0,0,1,1,0,0,1,1,0\nL,1,0,0,0,1,0,0,0,1,0,0,0,1,1,1,1\n" + (
    "Z,1,1,1,0,0,0,1,1,1,1,0,0,0,1,0,1\n"
)
MEMORIES = ("hopfield", "continuous-hopfield", "little", "bam", "continuous-bam")


@pytest.fixture(scope="module")
def address():
    with workbench() as running:
        yield running


@pytest.fixture
def lab(page, address):
    open_lab(page, address)
    expect(page.locator("#circuit p")).to_have_text("stored C")
    return page


def upload(page, name, text):
    file = {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    with page.expect_response("**/upload"):
        page.set_input_files("#upload", file)


def with_glyphs(page, method):
    upload(page, "glyphs.csv", GLYPHS)
    train(page, method)
    page.locator("#pad button").nth(5).click()
    settled(page)


def check_verdict(page):
    """The verdict says what the pictures beside it show. Returns whether it is that they agree."""
    ideal, circuit = (np.array(pixels(page, side)) for side in ("ideal", "circuit"))
    ends = [page.inner_text(f"#{side} p") for side in ("ideal", "circuit")]
    differing = np.flatnonzero(ideal != circuit).tolist()
    verdict = page.inner_text("#verdict")
    agrees = page.get_attribute("#verdict", "data-agrees") == "true"
    assert page.inner_text("#stale") == ""
    on_its_way = f"circuit is still moving, towards the {ends[0].replace(' ', ' pattern ')},"
    ends_alike = ends[0] == ends[1] or on_its_way in verdict
    assert agrees == ("recalls what" in verdict) == (not differing and ends_alike)
    if "died" in verdict:
        assert not circuit.all() and ends[1] == "died"
    else:
        assert marked(page) == differing
    if "differs" in verdict:
        assert f"in {len(differing)} of {len(circuit)} " in verdict
    return agrees


@pytest.mark.parametrize("method", MEMORIES)
def test_across_the_wires_the_verdict_is_the_pictures_and_ngspices(lab, method, tmp_path):
    with_glyphs(lab, method)
    stops = SLIDERS["wire"].stops
    verdicts = []
    last_answer = None
    for stop, ohms in enumerate(stops):
        slide(lab, "wire", stop)
        assert not ohms or SLIDERS["wire"].spell(ohms) in lab.inner_text("#case")
        verdicts.append(check_verdict(lab))
        answer = pixels(lab, "circuit")
        if answer != last_answer or stop == len(stops) - 1:
            netlist = download(lab, "netlist", tmp_path).read_text()
            (printed,) = plain_ngspice(netlist, tmp_path)
            drawn = levels(lab, "circuit")[-len(printed) :]  # a BAM prints its code
            if "died" not in lab.inner_text("#verdict"):
                printed = np.sign(printed)
            np.testing.assert_allclose(drawn, printed, atol=2 / 240)  # one step of grey
        last_answer = answer
    assert verdicts[0] and not all(verdicts)


def test_train_draw_break_confirm_and_download(lab, tmp_path):
    lab.fill("#text", "TLX")
    train(lab, "little")
    expect(lab.locator("#trained")).to_contain_text("3 of 3 stored patterns are stable")

    lab.click("#clear")
    cells = lab.locator("#pad button")
    cells.nth(8).hover()
    lab.mouse.down()
    cells.nth(50).hover()  # the upright of an L, in one jump of the mouse
    lab.mouse.up()
    cells.nth(50).focus()
    for key in ("ArrowRight", "Space") * 3:  # most of its foot, with the keyboard
        lab.keyboard.press(key)
    settled(lab)
    assert np.flatnonzero(np.array(probe(lab)) > 0).tolist() == [*range(8, 51, 7), 51, 52, 53]
    assert pixels(lab, "circuit") == cb.alphabet("plain", "L").values[0].tolist()
    assert lab.locator("#energy .curve").count() == 2
    assert lab.locator("#net .curve").count() > 8

    slide(lab, "offset", 10)
    first_chip = pixels(lab, "circuit")
    lab.click("#chip")
    settled(lab)
    shown = pixels(lab, "circuit")
    assert not check_verdict(lab) and shown != first_chip

    lab.click("#confirm")
    expect(lab.locator("#confirmed")).to_contain_text("ngspice confirms")
    expect(lab.locator("#net .from")).to_have_text("from ngspice")
    expect(lab.locator("#case")).to_contain_text("Chip 1: TIA circuit, amplifier offset 100 mV")
    assert pixels(lab, "circuit") == shown

    names = ("netlist", "chip", "probe", "network", "hardware")
    netlist, chip, drawn, network, hardware = (download(lab, name, tmp_path) for name in names)
    np.testing.assert_allclose(plain_ngspice(netlist.read_text(), tmp_path), [shown], atol=1e-3)
    assert lab.inner_text("#command") == f"crossbar compare {chip.name} {drawn.name}"
    drawn = cb.read_patterns(drawn)
    again = cb.compare(cb.load_chip(chip), drawn, engine="native")
    assert again.circuit.outputs.tolist() == [shown]
    seed = int(re.search(r"the seed (\d+)", hardware.read_text())[1])
    parts = cb.load_network(network), drawn, cb.read_hardware(hardware)
    assert cb.compare(*parts, engine="native", seed=seed).circuit.outputs.tolist() == [shown]


def test_no_refused_action_loses_anything(lab):
    with_glyphs(lab, "little")
    slide(lab, "wire", 9)
    lab.click("#confirm")
    expect(lab.locator("#confirmed")).to_contain_text("ngspice confirms")
    before = place(lab)
    refused = {
        "ragged.csv, row 2": lambda: upload(lab, "ragged.csv", "A,1,0,1\nB,1,0\nC,0,1,1"),
        "are too many": lambda: upload(lab, "many.csv", "1,0\n" * 501),
        "it must be a whole number": lambda: train(lab, "little", sweeps="many"),
        "between a billionth and": lambda: train(lab, "perceptron", rate="1e308"),
        "diverged": lambda: train(lab, "adaline", rate="50"),
    }
    for message, action in refused.items():
        action()
        expect(lab.get_by_role("alert")).to_contain_text(message)
        assert place(lab) == before

    lab.select_option("#set", "XOR")
    expect(lab.locator("#count")).to_contain_text("4 examples")
    lab.locator("#glyphs button").first.click()
    expect(lab.get_by_role("alert")).to_contain_text("press Train first")
    expect(lab.locator("#untrained")).to_contain_text("the last network stays in use")
    lab.select_option("#set", "plain")
    lab.fill("#text", "AB?")
    expect(lab.get_by_role("alert")).to_contain_text("no glyph for '?'")
    lab.click("#train")
    expect(lab.get_by_role("alert")).to_contain_text("in the box give no examples")
    lab.select_option("#set", label="glyphs.csv")
    expect(lab.locator("#count")).to_contain_text("3 examples")
    assert place(lab) == before


def test_a_reload_and_a_restart_come_back_to_the_same_place(page):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with workbench(port) as address:
        with_glyphs(open_lab(page, address), "hopfield")
        page.select_option("#style", "classic")
        page.fill("#seed", "7")
        slide(page, "error", 10)
        page.click("#confirm")
        expect(page.locator("#confirmed")).to_contain_text("ngspice confirms")
        page.click("#learn")
        expect(page.locator("#learnt")).to_contain_text("on chip 7")
        page.select_option("#method", "bam")
        before = place(page)
        assert place(open_lab(page, address)) == before
        assert page.input_value("#method") == "bam"

    slide(page, "wire", 3)
    expect(page.locator("#stale")).to_have_text(re.compile("Out of date.*not running"))
    expect(page.locator("#confirmed")).to_be_empty()
    expect(page.locator("#verdict")).to_have_css("opacity", "0.35")
    expect(page.locator("#learn-status")).to_contain_text("Out of date")
    with workbench(port):
        slide(page, "wire", 4)
        expect(page.locator("#case")).to_contain_text("Chip 7: classic circuit, wire resistance 1")
        check_verdict(page)
        new_tab = open_lab(page.context.new_page(), address)
        assert place(new_tab)["texts"][:6] == place(page)["texts"][:6]
        new_tab.once("dialog", lambda question: question.accept())
        new_tab.click("#forget")
        expect(new_tab.locator("#circuit p")).to_have_text("stored C")


def test_an_older_tab_does_not_take_a_newer_ones_work(lab, address):
    newer = open_lab(lab.context.new_page(), address)
    with_glyphs(newer, "little")
    newer.fill("#seed", "7")
    newer.fill("#seed", "")
    before = place(newer)
    newer.close()
    open_lab(lab, address)
    assert place(open_lab(lab.context.new_page(), address)) == before
    slide(lab, "gain", 1)
    third = open_lab(lab.context.new_page(), address)
    expect(third.locator("#own")).to_have_text("glyphs.csv")
    upload(lab, "other.csv", "A,1,0\nB,0,1")
    expect(lab.locator("#own")).to_have_text("other.csv")
    expect(open_lab(third, address).locator("#own")).to_have_text("glyphs.csv")


def test_a_slow_recall_shows_that_the_verdict_is_out_of_date(lab):
    held = []
    lab.route("**/recall", lambda route: held.append(route), times=1)
    lab.fill("#slider-wire", "16")
    expect(lab.locator("#stale")).to_have_text(re.compile("Out of date.*Solving"))
    expect(lab.locator("#verdict")).to_have_css("opacity", "0.35")
    expect(lab.locator("#case")).to_contain_text("ideal parts")
    held[0].continue_()
    settled(lab)
    assert not check_verdict(lab)


def wait_for_ngspice(page, count):
    """Until the workbenches of this test's process have so many processes of their own."""
    deadline = time.monotonic() + 30
    servers = [each for each in psutil.Process().children() if "lab" in each.cmdline()]
    while sum(len(server.children()) for server in servers) != count:
        assert time.monotonic() < deadline
        page.wait_for_timeout(50)


def test_ngspice_can_be_cancelled_and_each_tab_has_its_own(lab, address):
    second = open_lab(lab.context.new_page(), address)
    with_glyphs(second, "little")
    slide(lab, "wire", 5)  # which takes ngspice about a minute
    lab.click("#confirm")
    wait_for_ngspice(lab, 1)
    second.click("#confirm")
    expect(second.locator("#confirmed")).to_contain_text("ngspice confirms")
    expect(lab.locator("#confirmed")).to_have_text("Running ngspice…")
    lab.click("#cancel-confirm")
    expect(lab.locator("#confirmed")).to_have_text("ngspice was stopped.")
    wait_for_ngspice(lab, 0)
    for abandon in (lambda: slide(lab, "wire", 6), lambda: open_lab(lab, address)):
        lab.click("#confirm")
        wait_for_ngspice(lab, 1)
        abandon()
        wait_for_ngspice(lab, 0)
    expect(lab.get_by_role("alert")).to_be_hidden()


def test_an_upload_is_shown_whole_and_its_text_stays_text(lab):
    letters = (cb.letters("TEXL").values > 0).astype(int).reshape(-1, 7, 5).transpose(0, 2, 1)
    rows = [",".join(map(str, [k % 2, *letters[k % 4].ravel()])) for k in range(400)]
    upload(lab, "wide.csv", "\n".join(rows))
    expect(lab.get_by_role("alert")).to_contain_text("“Label column”")
    lab.get_by_label("Label column").fill("first")
    lab.get_by_role("button", name="Read it again").click()
    expect(lab.locator("#count")).to_contain_text("400 examples, 7 pixels wide and 5 high")
    expect(lab.locator("#glyphs button")).to_have_count(400)
    train(lab, "backprop")
    expect(lab.locator("#trained")).to_contain_text("400 of 400")
    lab.select_option("#width", "5")
    expect(lab.locator("#count")).to_contain_text("5 pixels wide and 7 high")

    upload(lab, "mine.csv", "<b>x</b>,1,0,1,0\nB,1,1,0,0")
    train(lab, "olam")
    expect(lab.locator("#circuit p")).to_have_text("class <b>x</b>")
    expect(lab.get_by_role("alert")).to_be_hidden()
    assert lab.locator("main b").count() == 0
    lab.get_by_role("button", name="B", exact=True).click()
    expect(lab.locator("#circuit p")).to_have_text("class B")
    lab.get_by_role("button", name="Erase some").click()
    expect(lab.locator("#pad [aria-pressed=true]")).to_have_count(1)


def test_it_learns_gives_a_board_and_is_legible_on_a_phone(lab, tmp_path):
    lab.select_option("#set", "XOR")
    train(lab, "backprop", hidden="4", momentum="0.9")
    button, result = (lab.locator(name).bounding_box() for name in ("#train", "#trained"))
    assert 0 < result["y"] - button["y"] < 80
    lab.click("#learn")
    expect(lab.locator("#learnt .curve")).to_have_count(4)
    expect(lab.locator("#schematic img")).not_to_have_js_property("naturalWidth", 0)
    assert download(lab, "board", tmp_path).read_bytes().count(b"board/board.kicad_sch") == 2

    heights = "all => all.map(e => parseFloat(getComputedStyle(e).fontSize) * e.getScreenCTM().a)"
    for method in ("backprop", "little"):  # with learning curves, and with waveforms
        train(lab, method)
        assert fits(lab, 1300) and fits(lab, 360) and fits(lab, 390)
        assert min(lab.locator("svg:visible text").evaluate_all(heights)) >= 11
