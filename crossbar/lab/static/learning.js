// Step 5: the bench's lesson, learnt on a chip.

import { $, Job, post, same } from "./page.js";
import { CIRCUIT, IDEAL, plot } from "./plot.js";
import { showHeatMap } from "./results.js";
import { KeptResult } from "./work.js";

const FEW_POINTS = 30;

export class ChipLearning {
  #learnt = new KeptResult("learnt");
  #isLearning = false;

  constructor(bench) {
    this.bench = bench;
    new Job("learn", (signal) => this.#learn(signal));
    $("#pulsed").addEventListener("input", () => this.show());
    $("#update").addEventListener("input", () => this.show());
    if (this.#learnt.value) this.#draw(this.#learnt.value.view);
  }

  /** Whether this network can learn so, and whether the curves are still those of the page's settings. */
  show() {
    const { learnsOnChip } = this.bench.network;
    const learnt = this.#learnt.value;
    $("#can-learn").hidden = !learnsOnChip && !this.#isLearning;
    $("#cannot-learn").hidden = learnsOnChip;
    $("#learnt").hidden = learnt?.key.lesson !== this.bench.network.id;
    const isStale = !$("#learnt").hidden && !same(learnt.key, this.#key);
    $("#learnt").classList.toggle("faded", isStale);
    const warning = isStale ? "Out of date: these curves are for earlier settings. Press Learn." : "";
    $("#learn-status").textContent = this.#isLearning ? "Learning…" : warning;
  }

  get #choices() {
    return { cells: $("#pulsed").value, update: $("#update").value };
  }

  /** All that the curves depend on. */
  get #key() {
    const { lesson, sliders, seed } = this.bench.key;
    const stops = $("#learnt").dataset.sliders.split(" ").map((name) => sliders[name]);
    return { lesson, stops, seed, ...this.#choices };
  }

  async #learn(signal) {
    const key = this.#key;
    this.#isLearning = true;
    this.show();
    try {
      const view = await post("learn", { ...this.bench.case, ...this.#choices }, signal);
      this.#learnt.keep({ key, view });
      this.#draw(view);
    } finally {
      this.#isLearning = false;
      this.show();
    }
  }

  #draw(view) {
    const curves = (name) => [["ideal", IDEAL, 4], ["circuit", CIRCUIT, 1.8]].map(([side, colour, width]) => (
      { ...view[side][name], colour, width, dotted: view[side][name].x.length <= FEW_POINTS }));
    const axes = { xTitle: view.step, counts: true };
    $("#learnt > p").textContent = [view.summary, ...view.notes].join(" ");
    $("#learnt-accuracy figcaption").firstChild.textContent = `${view.measure}: `;
    plot($("#learnt-accuracy svg"), curves("accuracy"), { ...axes, yUnit: "%", yRange: [0, 100] });
    $("#learnt-errors").hidden = !view.ideal.errors.x.length;
    if (!$("#learnt-errors").hidden) plot($("#learnt-errors svg"), curves("errors"), axes);
    showHeatMap("learnt-cells", view.cells);
  }
}
