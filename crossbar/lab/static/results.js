// Shows what the server found for one probe.

import { picture } from "./pixels.js";
import { plot } from "./plot.js";

const $ = (selector) => document.querySelector(selector);
const IDEAL = "#1f5fa8", CIRCUIT = "#e08214";
const PALETTE = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf"];
const CLASSES_SHOWN = 8;

function scoreBars(scores) {
  const values = scores.map(([, value]) => value);
  const low = Math.min(0, ...values), range = Math.max(...values) - low || 1;
  return scores.toSorted((a, b) => b[1] - a[1]).slice(0, CLASSES_SHOWN).map(([name, value]) => {
    const row = Object.assign(document.createElement("div"), { className: "score", title: value });
    row.appendChild(document.createElement("span")).textContent = name;
    row.appendChild(document.createElement("i")).style.width = `${2 + 98 * (value - low) / range}%`;
    return row;
  });
}

export function showResults(view, width) {
  for (const side of ["ideal", "circuit"]) {
    const { pixels, scores, says } = view[side];
    $(`#${side} div`).replaceChildren(...(scores ? scoreBars(scores) : [picture(pixels, width, view.ideal.pixels)]));
    $(`#${side} p`).textContent = says;
  }
  $("#verdict").textContent = view.verdict;
  $("#verdict").classList.toggle("wrong", !view.agrees);
  $("#ranges").textContent = `The chip's ranges: ${view.ranges}.`;
  $("#energy").hidden = !view.ideal.energy;
  if (view.ideal.energy) {
    const curve = ([x, y], colour, width) => ({ x, y, colour, width });
    const curves = [curve(view.ideal.energy, IDEAL, 4), curve(view.circuit.energy, CIRCUIT, 1.8)];
    plot($("#energy svg"), curves, { xUnit: "s", stepped: view.stepped });
  }
  for (const name of ["net", "state"]) {
    $(`#${name}`).hidden = !view.waves;
    if (!view.waves) continue;
    const { time, moved } = view.waves, native = view.engine === "native";
    const curves = view.waves[name].map((y, k) => (
      { x: time, y, colour: k < moved ? PALETTE[k] : "#ccc", width: k < moved ? 1.4 : 0.6 }));
    plot($(`#${name} svg`), curves.reverse(), { xUnit: "s", yUnit: "V", stepped: view.stepped && native });
    $(`#${name} .from`).textContent = native ? "as they settle" : "from ngspice";
  }
  for (const name of ["cells", "losses"]) {
    $(`#${name} img`).src = view[name].image;
    $(`#${name} .scale`).textContent = view[name].top;
  }
}

export function showLearning(history) {
  $("#learning").hidden = history.length < 2;
  if (history.length < 2) return;
  plot($("#learning svg"), [{ x: history.map((_, k) => k + 1), y: history, colour: IDEAL, width: 1.5 }]);
}
