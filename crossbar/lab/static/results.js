// Shows what the server found for one probe.

import { $, all } from "./page.js";
import { picture } from "./pixels.js";
import { CIRCUIT, IDEAL, plot } from "./plot.js";

const PALETTE = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf"];
const CLASSES_SHOWN = 8;

function scoreBars(scores) {
  const values = scores.map(([, value]) => value);
  const low = Math.min(0, ...values);
  const range = Math.max(...values) - low || 1;
  return scores.toSorted((a, b) => b[1] - a[1]).slice(0, CLASSES_SHOWN).map(([name, value]) => {
    const row = Object.assign(document.createElement("div"), { className: "score", title: value });
    row.appendChild(document.createElement("span")).textContent = name;
    row.appendChild(document.createElement("i")).style.width = `${2 + 98 * (value - low) / range}%`;
    return row;
  });
}

/** A memory's answer. A second picture is the code that a BAM pairs with the first. */
function answer([first, code]) {
  return code ? [picture(first), "its code", picture(code)] : [picture(first)];
}

function showWaves(view) {
  for (const name of ["net", "state"]) {
    $(`#${name}`).hidden = !view.waves;
    if (!view.waves) continue;
    const { time, moved } = view.waves;
    const native = view.engine === "native";
    const curves = view.waves[name].map((y, k) => (
      { x: time, y, colour: k < moved ? PALETTE[k] : "#ccc", width: k < moved ? 1.4 : 0.6 }));
    const axes = { xTitle: "time", xUnit: "s", yUnit: "V", stepped: view.stepped && native };
    plot($(`#${name} svg`), curves.reverse(), axes);
    $(`#${name} .from`).textContent = native ? "as they settle" : "from ngspice";
  }
}

export function showHeatMap(id, { image, top }) {
  $(`#${id} img`).src = image;
  $(`#${id} .scale`).textContent = top;
}

export function showResults(view) {
  for (const side of ["ideal", "circuit"]) {
    const { pictures, scores, says } = view[side];
    $(`#${side} div`).replaceChildren(...(scores ? scoreBars(scores) : answer(pictures)));
    $(`#${side} p`).textContent = says;
  }
  $("#verdict").textContent = view.verdict;
  $("#verdict").dataset.agrees = view.agrees;
  $("#case").textContent = view.case;
  $("#ranges").textContent = `The chip's ranges: ${view.ranges}.`;
  $("#plots").hidden = false;
  $("#energy").hidden = !view.ideal.energy;
  if (view.ideal.energy) {
    const curves = [
      { ...view.ideal.energy, colour: IDEAL, width: 4 },
      { ...view.circuit.energy, colour: CIRCUIT, width: 1.8 },
    ];
    plot($("#energy svg"), curves, { xTitle: "time", xUnit: "s", stepped: view.stepped });
  }
  showWaves(view);
  showHeatMap("cells", view.cells);
  showHeatMap("losses", view.losses);
  $("#large").hidden = view.drawable;
  if (!view.drawable) $("#schematic figure").hidden = true;
}

export function showSchematic({ image, width, leastWidth, caption }) {
  $("#schematic img").src = image;
  $("#schematic img").style.maxWidth = `${width}px`;
  $("#schematic img").style.setProperty("--legible", `${leastWidth}px`);
  $("#schematic figcaption").textContent = caption;
  $("#schematic figure").hidden = false;
  $("#schematic").classList.remove("redrawing");
}

/** For a new network, beside which the last one's results would mean nothing. */
export function clearResults() {
  for (const part of all("figure.result div, figure.result p, #verdict, #case, #ranges, #wait")) part.replaceChildren();
  delete $("#verdict").dataset.agrees;
  for (const part of all("#plots, #large, #schematic figure")) part.hidden = true;
}
