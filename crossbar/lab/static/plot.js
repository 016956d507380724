// Line plots in SVG, quick enough to follow a slider.

const WIDTH = 320, HEIGHT = 170, LEFT = 52, RIGHT = 16, TOP = 8, BOTTOM = 20;
const PREFIXES = { "-9": "n", "-6": "µ", "-3": "m" };

function shape(name, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  return node;
}

function spelled(value, unit) {
  const power = unit && value ? 3 * Math.floor(Math.log10(Math.abs(value)) / 3) : 0;
  const [scale, prefix] = power in PREFIXES ? [10 ** power, PREFIXES[power]] : [1, ""];
  return `${Number((value / scale).toPrecision(3))} ${prefix}${unit}`;
}

/** The range of the values, and a few round numbers within it. */
function axis(lists) {
  let low = Infinity, high = -Infinity;
  for (const value of lists.flat()) [low, high] = [Math.min(low, value), Math.max(high, value)];
  if (high - low <= 1e-9 * Math.abs(high)) [low, high] = [low - 1, high + 1];
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= (high - low) / 4.5);
  const ticks = [];
  for (let k = Math.ceil(low / step); k * step <= high; k++) ticks.push(k * step);
  return { ticks, share: (value) => (value - low) / (high - low) };
}

/** Draws curves {x, y, colour, width}; a stepped one holds each value until the next. */
export function plot(svg, curves, { xUnit = "", yUnit = "", stepped = false } = {}) {
  const across = axis(curves.map((each) => each.x)), up = axis(curves.map((each) => each.y));
  const x = (value) => (LEFT + across.share(value) * (WIDTH - LEFT - RIGHT)).toFixed(1);
  const y = (value) => (HEIGHT - BOTTOM - up.share(value) * (HEIGHT - TOP - BOTTOM)).toFixed(1);
  const path = (curve) => curve.x.map((time, k) => {
    const [a, b] = [x(time), y(curve.y[k])];
    return !k ? `M${a} ${b}` : stepped ? `H${a}V${b}` : `L${a} ${b}`;
  }).join("");
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  svg.replaceChildren(
    ...up.ticks.flatMap((tick) => [
      shape("path", { d: `M${LEFT} ${y(tick)}H${WIDTH - RIGHT}`, stroke: "#e8e8e8" }),
      shape("text", { x: LEFT - 4, y: y(tick), dy: 4, "text-anchor": "end" }, spelled(tick, yUnit)),
    ]),
    ...across.ticks.map((tick) =>
      shape("text", { x: x(tick), y: HEIGHT - 4, "text-anchor": "middle" }, spelled(tick, xUnit))),
    ...curves.map((curve) => shape("path", {
      class: "curve", d: path(curve), fill: "none", stroke: curve.colour, "stroke-width": curve.width,
    })),
  );
}
