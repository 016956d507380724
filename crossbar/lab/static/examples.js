// Step 1: choosing and uploading examples. Those on show stay until others have been read.

import { $, guarded, post } from "./page.js";
import { thumbnail } from "./pixels.js";
import { UPLOAD, keepUpload, saveWork, work } from "./work.js";

export class ExamplePicker {
  #files = [];
  #turn = Promise.resolve();

  /** `onChange` hears of new examples, and `onPick` of a click on one: its bits and its width. */
  constructor(onChange, onPick) {
    this.onChange = onChange;
    this.onPick = onPick;
    $("#set").onchange = $("#text").oninput = () => this.chooseSet();
    $("#upload").onchange = ({ target }) => this.#chooseFiles(target);
    $("#reading form").onsubmit = (event) => {
      event.preventDefault();
      this.#inTurn(() => this.#upload());
    };
    $("#width").onchange = ({ target }) => {
      keepUpload({ ...work.upload, width: Number(target.value) });
      this.#accept(UPLOAD, work.upload);
    };
    $("#text").value = work.text;
    this.#show();
  }

  /** Waits for the changes that have been asked for. The controls must then name the examples on show. */
  async ready() {
    await this.#turn;
    const set = $("#set").value;
    if (this.#takesText(set) && (set !== work.set || $("#text").value !== work.text)) {
      throw new Error("the characters in the box give no examples; use A to Z and 0 to 9");
    }
  }

  chooseSet() {
    const name = $("#set").value;
    const text = $("#text").value;
    this.#showChoice(name);
    return this.#inTurn(async () => {
      if (name === UPLOAD) return this.#accept(name, work.upload);
      // The box is empty between one word and the next, which is no mistake.
      if (this.#takesText(name) && !text.trim()) return;
      const examples = await post("examples", { name, text }).catch((error) => {
        // Unknown characters can be mended only while their typeface stays chosen.
        if (!this.#takesText(name)) this.#showChoice(work.set);
        throw error;
      });
      work.text = text;
      this.#accept(name, examples);
    });
  }

  #inTurn(change) {
    this.#turn = this.#turn.then(guarded(change));
    return this.#turn;
  }

  #chooseFiles(input) {
    const files = [...input.files];
    input.value = "";  // so that the same file can be chosen again once it is mended
    if (!files.length) return;
    // What was said of one file must not be applied to another.
    if (files[0].name !== this.#files[0]?.name) $("#reading form").reset();
    this.#files = files;
    $("#reading").hidden = false;
    this.#inTurn(() => this.#upload());
  }

  async #upload() {
    const { bytes, message } = $("#upload").dataset;
    if (this.#files.reduce((sum, file) => sum + file.size, 0) > bytes) throw new Error(message);
    const form = new FormData($("#reading form"));
    for (const file of this.#files) {
      const contents = await file.arrayBuffer().catch(() => {
        throw new Error(`${file.name} has changed since you chose it; choose it again`);
      });
      form.append("files", new Blob([contents]), file.name);
    }
    const upload = await post("upload", form).catch((error) => {
      if (error.message.includes($("#reading summary").textContent)) $("#reading").open = true;
      throw error;
    });
    keepUpload(upload);
    this.#accept(UPLOAD, upload);
  }

  #accept(set, { rows, labels, width }) {
    work.set = set;
    work.examples = { rows, labels, width };
    saveWork();
    this.#show();
    this.onChange();
  }

  #takesText(set) {
    return [...$("#set").options].some((option) => option.value === set && "text" in option.dataset);
  }

  #showChoice(set) {
    $("#set").value = set;
    $("#text").disabled = !this.#takesText(set);
  }

  #show() {
    $("#own").hidden = $("#own").disabled = !work.upload;
    $("#own").textContent = work.upload?.name;
    this.#showChoice(work.set);
    if (!work.examples) return;
    const { rows, labels, width } = work.examples;
    const upload = work.set === UPLOAD ? work.upload : null;
    const size = rows[0].length;
    const count = rows.length === 1 ? "1 example" : `${rows.length} examples`;
    const reading = upload?.reading ? `: ${upload.reading}` : "";
    $("#count").textContent = `${count}, ${width} pixels wide and ${size / width} high${reading}.`;
    const widths = upload?.widths ?? [];
    $("#widths").hidden = widths.length < 2;
    $("#width").replaceChildren(...widths.map((each) => new Option(`${each} by ${size / each}`, each)));
    $("#width").value = width;
    $("#glyphs").replaceChildren(...rows.map((bits, k) => {
      const button = document.createElement("button");
      button.title = labels[k] ?? k + 1;
      button.append(thumbnail(bits, width), button.title);
      button.onclick = guarded(() => this.onPick(bits, width));
      return button;
    }));
  }
}
