// Joins the page's five steps, and goes on from where the user left off.

import { Bench } from "./bench.js";
import { Downloads } from "./downloads.js";
import { ExamplePicker } from "./examples.js";
import { ChipLearning } from "./learning.js";
import { $, all, guarded, showError } from "./page.js";
import { Trainer } from "./training.js";
import { forgetWork, restoreControls, saveWork, work } from "./work.js";

restoreControls();
for (const control of all("[data-kept]")) control.addEventListener("input", saveWork);

const bench = new Bench(
  () => {
    downloads.show();
    learning.show();
  },
  (view) => downloads.showWaits(view.waits),
);
const downloads = new Downloads(bench);
const learning = new ChipLearning(bench);
const examples = new ExamplePicker(() => trainer.show(), (bits, width) => bench.pick(bits, width));
const trainer = new Trainer(() => examples.ready(), (lesson, network) => bench.load(lesson, network));

$("#forget").onclick = guarded(() => {
  if (!confirm("Forget your upload and all your settings?")) return;
  forgetWork();
  location.replace(location.pathname);
});

/** A first visit gets a memory and a damaged letter to look at. */
async function start() {
  if (work.lesson) return trainer.resume(work.lesson);
  if (!work.examples) await examples.chooseSet();
  await trainer.job.run();
  await bench.damage("flip");
}

start().catch((error) => error.name === "AbortError" || showError(error));
