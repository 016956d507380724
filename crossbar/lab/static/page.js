// What every part of the page uses. Users' text only ever goes into textContent.

export const $ = (selector) => document.querySelector(selector);
export const all = (selector) => [...document.querySelectorAll(selector)];
export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** The server's answer: JSON, or a file if the path names one. */
export async function post(path, body, signal) {
  const json = { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const request = { method: "POST", signal, ...(body instanceof FormData ? { body } : json) };
  const response = await fetch(path, request).catch((error) => {
    if (signal?.aborted) throw error;
    throw new Error("the workbench is not running. Start it again as before; your work is kept");
  });
  if (!response.ok) {
    throw new Error((await response.json().catch(() => ({ error: response.statusText }))).error);
  }
  return path.includes(".") ? response.blob() : response.json();
}

export function showError(error) {
  $("#error").textContent = `That did not work: ${error.message}.`;
  $("#error").hidden = false;
}

/** The action as a handler whose errors appear on the page. */
export function guarded(action) {
  return async (event) => {
    $("#error").hidden = true;
    try {
      await action(event);
    } catch (error) {
      if (error.name !== "AbortError") showError(error);
    }
  };
}

/** The action, run one at a time. Calls that come meanwhile make it run once more. */
export function latest(action) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await action();
      }
    } finally {
      running = false;
    }
  };
}

/** A button for long work, with a Cancel beside it meanwhile. The server stops when we hang up. */
export class Job {
  #controller = null;

  /** `work` is given the signal for its requests. */
  constructor(name, work) {
    this.button = $(`#${name}`);
    this.canceller = $(`#cancel-${name}`);
    this.work = work;
    this.button.onclick = guarded(() => this.run());
    this.canceller.onclick = () => this.cancel();
  }

  get isRunning() {
    return this.#controller !== null;
  }

  async run(work = this.work) {
    if (this.isRunning) return;
    this.#controller = new AbortController();
    this.#showRunning(true);
    try {
      await work(this.#controller.signal);
    } finally {
      this.#controller = null;
      this.#showRunning(false);
    }
  }

  cancel() {
    this.#controller?.abort();
  }

  #showRunning(running) {
    if (document.activeElement === this.canceller) this.button.focus();
    this.button.ariaDisabled = running;  // a disabled button would lose the keyboard's focus
    this.canceller.hidden = !running;
  }
}
