// Wires the controls to the server. Users' text only ever goes into textContent.

import { Pad, picture } from "./pixels.js";
import { showLearning, showResults } from "./results.js";

const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const state = { examples: null, network: null, seed: 0, damages: 0 };

async function post(path, body) {
  const json = { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, { method: "POST", ...(body instanceof FormData ? { body } : json) })
    .catch(() => { throw new Error("the workbench is not running; start it again with 'crossbar lab'"); });
  if (!response.ok) {
    throw new Error((await response.json().catch(() => ({ error: response.statusText }))).error);
  }
  return path.includes(".") ? response.blob() : response.json();
}

/** The action as a handler whose errors appear on the page. A button rests while it runs. */
function guarded(action) {
  return async (event) => {
    const button = event?.currentTarget instanceof HTMLButtonElement ? event.currentTarget : {};
    $("#error").hidden = button.disabled = true;
    try {
      await action(button);
    } catch (error) {
      $("#error").textContent = `That did not work: ${error.message}.`;
      $("#error").hidden = false;
    } finally {
      button.disabled = false;
      if (document.activeElement === document.body) button.focus?.();
    }
  };
}

/** The action, run one at a time. Calls that come meanwhile make it run once more. */
function latest(action) {
  let running = false, again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      await guarded(action)();
    }
    running = false;
  };
}

function currentCase() {
  const sliders = Object.fromEntries(all("#sliders input").map((each) => [each.name, +each.value]));
  return { network: state.network, probe: pad.pixels, sliders, seed: state.seed };
}

const isCurrent = (asked) => JSON.stringify(asked) === JSON.stringify(currentCase());

const drawSchematic = latest(async () => {
  const image = $("#schematic img");
  if ($("#schematic figure").hidden || !state.network) return;
  const blob = await post("schematic.png", currentCase());
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
});

const recall = latest(async () => {
  if (!state.network) return;
  const asked = currentCase();
  $("#bench").ariaBusy = true;
  try {
    const view = await post("recall", asked);
    if (asked.network !== state.network) return;
    showResults(view, pad.width);
    const wait = view.wait ? ` ngspice will need ${view.wait}; a Little memory is far quicker.` : "";
    $("#confirmed").textContent = `Chip ${state.seed}, solved by the native engine.${wait}`;
    $("#large").hidden = view.drawable;
    $("#schematic figure").hidden = !view.drawable;
    drawSchematic();
  } catch (error) {
    $("#verdict").textContent = "No result for these settings.";
    throw error;
  } finally {
    $("#bench").ariaBusy = !isCurrent(asked);
  }
});

const pad = new Pad($("#pad"), recall);

function probe(pixels, width) {
  pad.show(pixels, width);
  recall();
}

/** What is on the right no longer belongs to what is chosen on the left. */
function forgetNetwork() {
  state.network = null;
  $("#bench").inert = true;
  $("#trained").textContent = "Press Train.";
  showLearning([]);
}

function showExamples(examples) {
  const [height, width] = examples.picture;
  state.examples = examples.id;
  $("#glyphs").replaceChildren(...examples.glyphs.map(({ label, pixels }) => {
    const button = document.createElement("button");
    button.append(picture(pixels, width), label);
    button.onclick = () => probe(pixels, width);
    return button;
  }));
  $("#count").textContent = `${examples.count} examples of ${width} by ${height} pixels.`;
  forgetNetwork();
  pad.show(examples.glyphs[0].pixels, width);
}

let choosing = Promise.resolve();

/** Changes of the examples take turns, and training waits for them. */
function choose(ask) {
  choosing = choosing.then(guarded(async () => {
    state.examples = null;
    forgetNetwork();
    $("#glyphs").replaceChildren();
    $("#count").textContent = "";
    showExamples(await ask());
  }));
}

function chooseSet() {
  $("#text").disabled = !("text" in $("#set").selectedOptions[0].dataset);
  $("#upload").value = "";
  choose(() => post("examples", { name: $("#set").value, text: $("#text").value }));
}

function chooseRule() {
  for (const each of all("[data-rule]")) each.hidden = each.dataset.rule !== $("#rule").value;
  forgetNetwork();
}

function lesson() {
  const rule = $("#rule").value, fields = all(`[data-rule=${rule}] [name]`);
  return { examples: state.examples, rule, settings: Object.fromEntries(fields.map((f) => [f.name, f.value])) };
}

async function train() {
  await choosing;
  if (!state.examples) throw new Error("there are no examples; choose or upload some");
  const asked = lesson();
  forgetNetwork();
  $("#trained").textContent = "Training…";
  const network = await post("train", asked).finally(forgetNetwork);
  if (JSON.stringify(asked) !== JSON.stringify(lesson())) return;
  state.network = network.id;
  $("#trained").textContent = `Trained: ${network.summary}`;
  showLearning(network.history);
  $("#bench").inert = false;
  recall();
}

async function harm(kind) {
  const asked = { examples: state.examples, probe: pad.pixels, kind, seed: state.damages++ };
  probe((await post("damage", asked)).pixels);
}

async function confirm() {
  const asked = currentCase(), note = $("#confirmed");
  note.textContent = `Running ngspice… ${note.textContent.match(/ngspice will need.*/) ?? ""}`;
  const view = await post("confirm", asked).finally(() => { note.textContent = ""; });
  if (!isCurrent(asked)) {
    note.textContent = "The case changed while ngspice ran; confirm it again.";
    return;
  }
  showResults(view, pad.width);
  const finding = view.confirms ? "confirms the native engine's result" : "differs from the native engine";
  note.textContent = [`ngspice ${finding}.`, ...view.notes].join(" ");
}

async function download(name) {
  const blob = await post(name, { ...currentCase(), wires: $("#full").checked ? "full" : "terminal" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

$("#set").onchange = $("#text").oninput = chooseSet;
$("#upload").onchange = ({ target }) => {
  const files = [...target.files], form = new FormData();
  if (!files.length) return;
  for (const file of files) form.append("files", file);
  $("#own").selected = $("#text").disabled = true;
  target.value = "";  // so that the same file can be chosen again once it is mended
  choose(async () => {
    if (files.reduce((sum, file) => sum + file.size, 0) > target.dataset.bytes) {
      throw new Error(target.dataset.message);
    }
    return post("upload", form);
  });
};
$("#rule").onchange = chooseRule;
for (const field of all("[data-rule] [name]")) field.oninput = forgetNetwork;
$("#train").onclick = guarded(train);
$("#clear").onclick = () => probe(pad.pixels.map(() => -1));
$("#chip").onclick = () => { state.seed++; recall(); };
$("#confirm").onclick = guarded(confirm);
for (const button of all("[data-damage]")) button.onclick = guarded(() => harm(button.dataset.damage));
for (const button of all("[data-download]")) button.onclick = guarded(() => download(button.dataset.download));
for (const slider of all("#sliders input")) {
  slider.oninput = () => {
    slider.ariaValueText = slider.previousElementSibling.value = slider.dataset.labels.split("|")[slider.value];
    recall();
  };
  slider.oninput();
}

chooseRule();
chooseSet();
guarded(async () => { await train(); await harm("flip"); })();
