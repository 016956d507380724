// Step 4: the files of the case on the bench.

import { $, Job, all, guarded, post } from "./page.js";

const LINK_LIFETIME_MS = 60_000;

function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), LINK_LIFETIME_MS);
}

export class Downloads {
  #waits = null;

  constructor(bench) {
    this.bench = bench;
    for (const button of all("[data-download]")) button.onclick = guarded(() => this.#fetch(button.dataset.download));
    new Job("netlist", (signal) => this.#fetch("circuit.cir", signal));
    new Job("board", async (signal) => {
      $("#board-status").textContent = "Designing it, and testing it in ngspice…";
      await this.#fetch("board.zip", signal).finally(() => { $("#board-status").textContent = ""; });
    });
    $("#wires").addEventListener("input", () => this.showWaits(this.#waits));
  }

  /** For a new case, of which nothing has been worked out yet. */
  show() {
    const { noBoard } = this.bench.network;
    $("#command").textContent = `crossbar compare ${this.#nameOf("chip.npz")} probe.csv`;
    $("#board").disabled = Boolean(noBoard);
    $("#no-board").textContent = noBoard && `But ${noBoard}. Try “Two shapes of six pixels” or XOR.`;
    this.showWaits(null);
  }

  showWaits(waits) {
    this.#waits = waits;
    $("#netlist-wait").textContent = waits ? `ngspice will take ${waits[$("#wires").value]} to run it.` : "";
  }

  /** The files that depend on the chip carry its number. */
  #nameOf(path) {
    const isOfOneChip = ["chip.npz", "circuit.cir", "hardware.toml"].includes(path);
    return isOfOneChip ? path.replace(".", `-${this.bench.seed}.`) : path;
  }

  async #fetch(path, signal) {
    const name = this.#nameOf(path);
    save(await post(path, { ...this.bench.case, wires: $("#wires").value }, signal), name);
  }
}
