// Step 2: training. The network on the bench stays until another has been trained.

import { $, Job, all, post, same } from "./page.js";
import { IDEAL, plot } from "./plot.js";
import { work } from "./work.js";

export class Trainer {
  /** `examplesReady` gives a promise to wait for, and `onTrained` gets the lesson and its result. */
  constructor(examplesReady, onTrained) {
    this.onTrained = onTrained;
    this.job = new Job("train", async (signal) => {
      await examplesReady();
      await this.#train(this.#chosen(), signal);
    });
    for (const control of all("#method, [data-method] [name]")) control.addEventListener("input", () => this.show());
    this.show();
  }

  /** Gets the network of a kept lesson again, whatever has been chosen since. */
  resume(lesson) {
    return this.job.run((signal) => this.#train(lesson, signal));
  }

  /** The chosen method's form, and whether the bench has what is chosen. */
  show() {
    for (const form of all("[data-method]")) form.hidden = form.dataset.method !== $("#method").value;
    let status = "";
    if (this.isTraining) {
      status = "Training…";
    } else if (!this.hasNetwork) {
      status = "Press Train.";
    } else if (!same(this.#chosen(), work.lesson)) {
      status = "Press Train to use these choices. Until then, the last network stays in use.";
    }
    $("#untrained").textContent = status;
  }

  #chosen() {
    const method = $("#method").value;
    const fields = all(`[data-method=${method}] [name]`);
    const settings = fields.map((field) => [field.name, field.value.trim() || field.placeholder]);
    return { examples: work.examples, method, settings: Object.fromEntries(settings) };
  }

  async #train(lesson, signal) {
    if (!lesson.examples) throw new Error("there are no examples; choose or upload some");
    this.isTraining = true;
    this.show();
    try {
      const network = await post("train", lesson, signal);
      this.hasNetwork = true;
      this.onTrained(lesson, network);
      $("#trained").textContent = `Trained: ${network.summary}`;
      $("#history").hidden = network.errors.x.length < 2;
      if (!$("#history").hidden) {
        plot($("#history svg"), [{ ...network.errors, colour: IDEAL, width: 1.5 }], { xTitle: "epoch", counts: true });
      }
    } finally {
      this.isTraining = false;
      this.show();
    }
  }
}
