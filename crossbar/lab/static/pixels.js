// Glyphs on the page. A pixel runs from -1 (off) to 1 (on).

function layOut(grid, width) {
  grid.className = "pixels";
  grid.style.gridTemplateColumns = `repeat(${width}, 1fr)`;
}

/** A picture of the pixels, with those marked that lie on the other side in `reference`. */
export function picture(pixels, width, reference = pixels) {
  const grid = document.createElement("span");
  layOut(grid, width);
  const largest = Math.max(1, ...pixels.map(Math.abs));
  pixels.forEach((value, k) => {
    const cell = grid.appendChild(document.createElement("span"));
    cell.style.background = `hsl(0 0% ${53 - 47 * value / largest}%)`;
    cell.classList.toggle("differs", value > 0 !== reference[k] > 0);
  });
  return grid;
}

/** A glyph to draw on, by dragging or with the arrow keys and space. */
export class Pad {
  #ink = null;

  constructor(grid, onChange) {
    this.grid = grid;
    const paint = (cell, on) => {
      if (cell?.parentNode !== grid || (cell.ariaPressed === "true") === on) return;
      cell.ariaPressed = on;
      onChange();
    };
    grid.addEventListener("pointerdown", ({ target }) => {
      this.#ink = target.ariaPressed !== "true";
      paint(target, this.#ink);
    });
    grid.addEventListener("pointermove", ({ buttons, clientX, clientY }) => {
      if (buttons && this.#ink !== null) paint(document.elementFromPoint(clientX, clientY), this.#ink);
    });
    addEventListener("pointerup", () => { this.#ink = null; });
    // A click that no pointer made comes from space or enter.
    grid.addEventListener("click", ({ target, detail }) => {
      if (!detail) paint(target, target.ariaPressed !== "true");
    });
    grid.addEventListener("keydown", (event) => this.#move(event));
    grid.addEventListener("focusin", ({ target }) => {
      for (const cell of grid.children) cell.tabIndex = cell === target ? 0 : -1;
    });
  }

  get pixels() {
    return [...this.grid.children].map((cell) => (cell.ariaPressed === "true" ? 1 : -1));
  }

  show(pixels, width = this.width) {
    this.width = width;
    layOut(this.grid, width);
    this.grid.replaceChildren(...pixels.map((value, k) => Object.assign(document.createElement("button"), {
      ariaPressed: value > 0,
      ariaLabel: `row ${Math.floor(k / width) + 1}, column ${k % width + 1}`,
      tabIndex: k ? -1 : 0,
    })));
  }

  #move(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.width, ArrowDown: this.width }[event.key];
    if (!step) return;
    event.preventDefault();
    const cells = [...this.grid.children];
    cells[cells.indexOf(event.target) + step]?.focus();
  }
}
