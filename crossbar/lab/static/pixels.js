// Pictures on the page. Examples and probes are words of bits, line by line.

function layOut(grid, width) {
  grid.className = "pixels";
  grid.style.gridTemplateColumns = `repeat(${width}, 1fr)`;
}

/** An answer. Its pixels run from -1 (off) to 1 (on), and those listed in `differs` are marked. */
export function picture({ pixels, width, differs }) {
  const grid = document.createElement("span");
  layOut(grid, width);
  for (const value of pixels) {
    grid.appendChild(document.createElement("span")).style.background = `hsl(0 0% ${53 - 47 * value}%)`;
  }
  for (const index of differs) grid.children[index].className = "differs";
  return grid;
}

/** An example, as one element, since there may be hundreds. */
export function thumbnail(bits, width) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height: bits.length / width });
  const context = canvas.getContext("2d");
  [...bits].forEach((bit, k) => bit === "1" && context.fillRect(k % width, Math.floor(k / width), 1, 1));
  return canvas;
}

/** A picture to draw on, by dragging or with the arrow keys and space. */
export class Pad {
  /** While the pointer is down: whether it inks or erases, and where it was last. */
  #stroke = null;

  constructor(grid, onChange) {
    this.grid = grid;
    this.onChange = onChange;
    grid.addEventListener("pointerdown", (event) => {
      this.#stroke = { ink: event.target.ariaPressed !== "true", place: this.#placeOf(event) };
      this.#drawTo(event);
    });
    addEventListener("pointermove", (event) => event.buttons && this.#stroke && this.#drawTo(event));
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => { this.#stroke = null; });
    // A click that no pointer made comes from space or enter.
    grid.addEventListener("click", ({ target, detail }) => {
      if (!detail) this.#paint([target], target.ariaPressed !== "true");
    });
    grid.addEventListener("keydown", (event) => this.#move(event));
    grid.addEventListener("focusin", ({ target }) => {
      for (const cell of grid.children) cell.tabIndex = cell === target ? 0 : -1;
    });
  }

  get bits() {
    return [...this.grid.children].map((cell) => (cell.ariaPressed === "true" ? "1" : "0")).join("");
  }

  show(bits, width = this.width) {
    this.width = width;
    this.height = bits.length / width;
    layOut(this.grid, width);
    this.grid.replaceChildren(...[...bits].map((bit, k) => Object.assign(document.createElement("button"), {
      ariaPressed: bit === "1",
      ariaLabel: `row ${Math.floor(k / width) + 1}, column ${k % width + 1}`,
      tabIndex: k ? -1 : 0,
    })));
  }

  /** In cells from the top left corner. */
  #placeOf({ clientX, clientY }) {
    const box = this.grid.getBoundingClientRect();
    return { x: this.width * (clientX - box.left) / box.width, y: this.height * (clientY - box.top) / box.height };
  }

  /** A quick pointer is reported only every few cells, so the line between is drawn too. */
  #drawTo(event) {
    const from = this.#stroke.place;
    const to = this.#placeOf(event);
    const steps = Math.max(1, Math.ceil(Math.abs(to.x - from.x)), Math.ceil(Math.abs(to.y - from.y)));
    const cells = [];
    for (let step = 1; step <= steps; step++) {
      const column = Math.floor(from.x + (to.x - from.x) * step / steps);
      const row = Math.floor(from.y + (to.y - from.y) * step / steps);
      const isInside = column >= 0 && column < this.width && row >= 0 && row < this.height;
      if (isInside) cells.push(this.grid.children[row * this.width + column]);
    }
    this.#stroke.place = to;
    this.#paint(cells, this.#stroke.ink);
  }

  #paint(cells, ink) {
    const changing = cells.filter((cell) => (cell.ariaPressed === "true") !== ink);
    for (const cell of changing) cell.ariaPressed = ink;
    if (changing.length) this.onChange();
  }

  #move(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.width, ArrowDown: this.width }[event.key];
    if (!step) return;
    event.preventDefault();
    const cells = [...this.grid.children];
    cells[cells.indexOf(event.target) + step]?.focus();
  }
}
