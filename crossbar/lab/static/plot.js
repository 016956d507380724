// Line plots in SVG, quick enough to follow a slider.

export const IDEAL = "#1f5fa8", CIRCUIT = "#e08214";
const WIDTH = 300, HEIGHT = 180, LEFT = 62, RIGHT = 22, TOP = 8, BOTTOM = 34;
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

/** The range of the values, and a few round numbers within it, at least `leastStep` apart. */
function axis(values, leastStep = 0) {
  let low = values.reduce((a, b) => Math.min(a, b));
  let high = values.reduce((a, b) => Math.max(a, b));
  if (high - low <= 1e-9 * Math.abs(high)) [low, high] = [low - 1, high + 1];
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = Math.max(leastStep, power * [1, 2, 5, 10].find((factor) => factor * power >= (high - low) / 4.5));
  const ticks = [];
  for (let k = Math.ceil(low / step); k * step <= high; k++) ticks.push(k * step);
  return { ticks, share: (value) => (value - low) / (high - low) };
}

/**
 * Draws curves {x, y, colour, width, dotted}. A stepped one holds each value until the next.
 * With `counts`, x is a whole number. The y axis spans `yRange` at least.
 */
export function plot(svg, curves, { xTitle, xUnit = "", yUnit = "", yRange = [], stepped = false, counts = false }) {
  const across = axis(curves.flatMap((each) => each.x), counts ? 1 : 0);
  const up = axis([...yRange, ...curves.flatMap((each) => each.y)]);
  const x = (value) => (LEFT + across.share(value) * (WIDTH - LEFT - RIGHT)).toFixed(1);
  const y = (value) => (HEIGHT - BOTTOM - up.share(value) * (HEIGHT - TOP - BOTTOM)).toFixed(1);
  const path = (curve) => curve.x.map((time, k) => {
    const [a, b] = [x(time), y(curve.y[k])];
    if (k === 0) return `M${a} ${b}`;
    return stepped ? `H${a}V${b}` : `L${a} ${b}`;
  }).join("");
  const dots = (curve) => curve.x.map((time, k) => (
    shape("circle", { cx: x(time), cy: y(curve.y[k]), r: 1 + curve.width, fill: curve.colour })));
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  svg.replaceChildren(
    ...up.ticks.flatMap((tick) => [
      shape("path", { d: `M${LEFT} ${y(tick)}H${WIDTH - RIGHT}`, stroke: "#e8e8e8" }),
      shape("text", { x: LEFT - 6, y: y(tick), dy: 4, "text-anchor": "end" }, spelled(tick, yUnit)),
    ]),
    ...across.ticks.map((tick) =>
      shape("text", { x: x(tick), y: HEIGHT - 18, "text-anchor": "middle" }, spelled(tick, xUnit))),
    shape("text", { x: (LEFT + WIDTH - RIGHT) / 2, y: HEIGHT - 3, "text-anchor": "middle" }, xTitle),
    ...curves.flatMap((curve) => [
      shape("path", { class: "curve", d: path(curve), fill: "none", stroke: curve.colour, "stroke-width": curve.width }),
      ...(curve.dotted ? dots(curve) : []),
    ]),
  );
}
