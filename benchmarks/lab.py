"""How soon the workbench's page follows a slider."""

import numpy as np

from benchmarks.browser import chromium, workbench

# From the slider's event to the frame after the results are drawn.
_MOVE = """([name, stop]) => new Promise((done) => {
  const slider = document.querySelector(`#sliders [name=${name}]`);
  const bench = document.querySelector("#bench");
  const watcher = new MutationObserver(() => {
    if (bench.ariaBusy !== "false") return;
    watcher.disconnect();
    requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)));
  });
  watcher.observe(bench, { attributeFilter: ["aria-busy"] });
  const start = performance.now();
  slider.value = stop;
  slider.dispatchEvent(new Event("input"));
})"""
_STOPS = {"wire": 13, "error": 9, "levels": 10, "gain": 9, "offset": 8}


def slider_seconds():
    """Seconds for each move of each slider, up and back, on the 63-neuron Hopfield memory."""
    with workbench() as address, chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 900})
        page.goto(address, wait_until="networkidle")
        assert "hopfield, 63 neurons" in page.inner_text("#trained")
        # The wires stay resistive throughout, as that is the costly case.
        moves = [(name, k) for name, last in _STOPS.items() for k in (*range(1, last + 1), 4)]
        return np.array([page.evaluate(_MOVE, move) for move in moves])
