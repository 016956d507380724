// The user's work, which the browser keeps.
//
// Each tab has a copy of its own, so a reload comes back to that tab's place. A new tab, such as
// the one that a restart of the server opens, starts from the place that was changed last.

import { all, showError } from "./page.js";

const PREFIX = "crossbar-lab-1:";
/** The name of the set that the user has uploaded. */
export const UPLOAD = "upload";
const stores = () => [sessionStorage, localStorage];

/** A browser may refuse storage, or have no room. The page then works on, but must say so. */
function stored(action) {
  try {
    return action();
  } catch {
    showError(new Error("this browser does not let the page keep your work, so a reload would lose it"));
    return null;
  }
}

function read(name) {
  return stored(() => JSON.parse(sessionStorage.getItem(PREFIX + name) ?? localStorage.getItem(PREFIX + name)));
}

/**
 * set, text: the choice of examples that last succeeded, and `examples`, what it gave.
 * upload: the last one that succeeded, whichever set is shown.
 * lesson: what the network on the bench was trained from.
 * probe: its pixels as a word of bits; `damages` counts the random damage done so far.
 * controls: the value of each control that is marked data-kept, by its id.
 */
export const work = {
  set: "plain", text: "CHIP", examples: null, upload: null, lesson: null, probe: "", damages: 0, controls: {},
  ...read("work"),
};
// An upload that is not on show is kept apart, so that work in another tab cannot displace it.
work.upload ??= read(UPLOAD);
if (work.upload) stored(() => sessionStorage.setItem(PREFIX + UPLOAD, JSON.stringify(work.upload)));

function write(name, value) {
  const text = JSON.stringify(value);
  stored(() => {
    // A tab that has only been reloaded must not take the latest place from another.
    if (sessionStorage.getItem(PREFIX + name) === text) return;
    for (const store of stores()) store.setItem(PREFIX + name, text);
  });
}

export function saveWork() {
  for (const control of all("[data-kept]:valid")) work.controls[control.id] = control.value;
  write("work", { ...work, upload: work.set === UPLOAD ? work.upload : null });
}

export function keepUpload(upload) {
  work.upload = upload;
  write(UPLOAD, upload);
}

export function restoreControls() {
  for (const control of all("[data-kept]")) control.value = work.controls[control.id] ?? control.value;
}

/** A result that took long. Only this tab keeps it, as another version may work it out otherwise. */
export class KeptResult {
  constructor(name) {
    this.name = name;
    this.value = read(name);
  }

  keep(value) {
    this.value = value;
    stored(() => sessionStorage.setItem(PREFIX + this.name, JSON.stringify(value)));
  }
}

export function forgetWork() {
  for (const store of stores()) {
    for (const key of Object.keys(store).filter((each) => each.startsWith(PREFIX))) store.removeItem(key);
  }
}
