// Step 3: the probe, the hardware, and the recall that they give.

import { $, Job, all, guarded, latest, post, same, showError } from "./page.js";
import { Pad } from "./pixels.js";
import { clearResults, showResults, showSchematic } from "./results.js";
import { KeptResult, saveWork, work } from "./work.js";

/** An answer that comes sooner than this replaces the last one unannounced, so that the page does not flicker. */
const PATIENCE_MS = 200;

export class Bench {
  network = null;
  /** The `key` of the case whose results are on show. */
  #shown = null;
  #staleTimer = null;
  #confirming = null;
  /** Of the recalls of the present network. */
  #recalls = new AbortController();
  #confirmed = new KeptResult("confirmed");

  /** `onChange` hears of each change of the case, and `onView` of each result that is shown. */
  constructor(onChange, onView) {
    this.onChange = onChange;
    this.onView = onView;
    this.pad = new Pad($("#pad"), () => this.#changed());
    this.confirmation = new Job("confirm", (signal) => this.#confirm(signal));
    $("#clear").onclick = () => this.#showProbe("0".repeat(work.probe.length));
    $("#style").oninput = () => this.#changed();
    $("#seed").oninput = ({ target }) => target.validity.valid && this.#changed();
    $("#seed").onblur = ({ target }) => { target.value = this.seed; };
    $("#chip").onclick = () => {
      $("#seed").value = this.seed + 1;
      this.#changed();
    };
    for (const button of all("[data-damage]")) button.onclick = guarded(() => this.damage(button.dataset.damage));
    for (const slider of all("#sliders input")) {
      const label = () => {
        slider.ariaValueText = slider.dataset.labels.split("|")[slider.value];
        slider.previousElementSibling.value = slider.ariaValueText;
      };
      slider.addEventListener("input", label);
      slider.addEventListener("input", () => this.#changed());
      label();
    }
    this.seed = $("#seed").valueAsNumber;
  }

  /** All that the server needs for a recall. */
  get case() {
    const sliders = Object.fromEntries(all("#sliders input").map((each) => [each.name, each.valueAsNumber]));
    // A network that has only one circuit does not cost the user their choice for the next.
    const style = this.network.needsClassic ? "classic" : $("#style").value;
    return { lesson: work.lesson, probe: work.probe, sliders, style, seed: this.seed };
  }

  /** The same in short, to tell one case from another. */
  get key() {
    return { ...this.case, lesson: this.network.id };
  }

  /** Takes a trained network. The probe stays unless all the examples are new. */
  load(lesson, network) {
    const { rows, width } = lesson.examples;
    const probe = rows.some((row) => work.lesson?.examples.rows.includes(row)) ? work.probe : rows[0];
    if (network.id !== this.network?.id) {
      this.#shown = null;
      clearResults();
      this.#recalls.abort();
      this.#recalls = new AbortController();
    }
    work.lesson = lesson;
    this.network = network;
    $("#bench").inert = false;
    $("#subject").textContent = `${network.title}, ${rows.length} ${rows.length === 1 ? "example" : "examples"}`;
    $("#order").hidden = !network.hasRandomOrder;
    $("#style").parentNode.hidden = network.needsClassic;
    this.#showProbe(probe, width);
  }

  /** Takes an example as the probe. */
  pick(bits, width) {
    if (!this.network || bits.length !== work.probe.length || width !== this.pad.width) {
      throw new Error("the network in use has pictures of another size; press Train first");
    }
    this.#showProbe(bits);
  }

  async damage(kind) {
    const before = work.probe;
    const probe = { rows: [before], width: this.pad.width };
    const damaged = await post("damage", { probe, kind, seed: work.damages++ });
    if (work.probe === before) this.#showProbe(damaged.probe);
  }

  #showProbe(bits, width) {
    this.pad.show(bits, width);
    this.#changed();
  }

  #changed() {
    if (!this.network) return;
    work.probe = this.pad.bits;
    if ($("#seed").validity.valid) this.seed = $("#seed").valueAsNumber;
    saveWork();
    if (!same(this.#confirming, this.key)) {
      $("#confirmed").textContent = this.#confirming ? "ngspice was stopped, as the case has changed." : "";
      this.confirmation.cancel();
    }
    $("#bench").ariaBusy = true;
    this.#markIfStaleSoon();
    $("#schematic").classList.add("redrawing");
    this.onChange();
    this.#recall();
  }

  #markIfStaleSoon() {
    this.#staleTimer ??= setTimeout(() => this.#markIfStale(), PATIENCE_MS);
  }

  /** Results that are not those of the present case are greyed, and say so. */
  #markIfStale(reason = "Solving…") {
    clearTimeout(this.#staleTimer);
    this.#staleTimer = null;
    const isStale = !same(this.#shown, this.key);
    $("#bench").classList.toggle("stale", isStale);
    const warning = this.#shown ? "Out of date: this result is for earlier settings." : "";
    $("#stale").textContent = isStale ? `${warning} ${reason}`.trim() : "";
  }

  #recall = latest(async () => {
    const key = this.key;
    const confirmed = this.#confirmed.value;
    const { signal } = this.#recalls;
    try {
      const view = same(confirmed?.key, key) ? confirmed.view : await post("recall", this.case, signal);
      // While a slider is dragged, each answer is better than the one before it.
      if (key.lesson === this.network.id) this.#show(view, key);
    } catch (error) {
      if (same(key, this.key)) this.#markIfStale(`These settings give no result: ${error.message}.`);
    }
    $("#bench").ariaBusy = !same(key, this.key);
  });

  #show(view, key) {
    this.#shown = key;
    showResults(view);
    if (same(key, this.key)) this.#markIfStale();
    else this.#markIfStaleSoon();
    if (view.confirmation && same(key, this.key)) $("#confirmed").textContent = view.confirmation;
    $("#wait").textContent = `It will take ${view.waits.confirm}.`;
    this.onView(view);
    if (view.drawable) this.#drawSchematic();
  }

  #drawSchematic = latest(async () => {
    const key = this.key;
    const isCurrent = () => same(key, this.key);
    await post("schematic", this.case).then(
      (drawing) => isCurrent() && showSchematic(drawing),
      (error) => isCurrent() && showError(error),
    );
  });

  async #confirm(signal) {
    const key = this.key;
    this.#confirming = key;
    $("#confirmed").textContent = "Running ngspice…";
    try {
      const view = await post("confirm", this.case, signal);
      this.#confirmed.keep({ key, view });
      this.#recall();  // which shows it, after any slower answer for this case
    } catch (error) {
      if (same(key, this.key)) $("#confirmed").textContent = signal.aborted ? "ngspice was stopped." : "";
      throw error;
    } finally {
      this.#confirming = null;
    }
  }
}
