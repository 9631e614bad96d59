// Saves every change at once, in order, and never over somebody else's.

import { api, path } from "../lib/api.js";
import { h, sleep } from "../lib/dom.js";
import { ask, toast } from "../ui/dialogs.js";

const RETRY_MS = 2000;

export class Saver {
  /** "saved", "saving" or "failing". */
  status = "saved";
  #unsaved = new Map(); // photo: the labels that it should have

  /** `onReplaced(photo)` is told when a photo's labels give way to the stored ones. */
  constructor(dataset, { onChange, onReplaced }) {
    Object.assign(this, { dataset, onChange, onReplaced });
  }

  save(photo, labels) {
    this.#unsaved.set(photo, (photo.labels = labels));
    if (this.status === "saved") this.settled = this.#drain();
  }

  /** Takes up what somebody else has saved, unless there are changes of our own. */
  async refresh(photo) {
    const stored = await api.get(this.#address(photo));
    if (stored.revision > photo.revision && !this.#unsaved.has(photo)) this.#replace(photo, stored);
  }

  async #drain() {
    const warn = (event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    this.#show("saving");
    while (this.#unsaved.size) {
      const [[photo, labels]] = this.#unsaved;
      try {
        await this.#send(photo, labels).catch((error) => this.#settle(photo, error));
      } catch {
        this.#show("failing");
        await sleep(RETRY_MS);
      }
    }
    removeEventListener("beforeunload", warn);
    this.#show("saved");
  }

  async #send(photo, labels) {
    const saved = await api.put(`${this.#address(photo)}/labels`, {
      labels,
      revision: photo.revision,
    });
    photo.revision = saved.revision;
    saved.warnings.forEach((warning) => toast(warning));
    if (this.#unsaved.get(photo) !== labels) return;
    this.#unsaved.delete(photo);
    photo.labels = saved.labels;
  }

  /** Lets the user decide about a refusal. Throws if trying again later is the answer. */
  async #settle(photo, refusal) {
    if (refusal.isPassing) throw refusal;
    if (refusal.code !== "stale_revision") {
      const choices = { action: "Try again", cancel: "Give up the change" };
      if (await ask(`${photo.name} was not saved`, h("p", refusal.message), choices)) return;
    }
    const stored = await api
      .get(this.#address(photo))
      .catch((error) => (error.isPassing ? Promise.reject(error) : null));
    if (stored && refusal.code === "stale_revision" && (await this.#keepsOwn(photo))) {
      photo.revision = stored.revision;
      return;
    }
    this.#unsaved.delete(photo);
    this.#replace(photo, stored ?? { labels: null });
  }

  #keepsOwn(photo) {
    const text = `The labels of ${photo.name} were changed in another tab, or by somebody else, since you opened it. Your change is not saved.`;
    return ask("Changed elsewhere", h("p", text), {
      action: "Overwrite with mine",
      look: "danger",
      cancel: "Load theirs",
    });
  }

  #replace(photo, stored) {
    this.onReplaced(Object.assign(photo, stored));
  }

  #show(status) {
    this.status = status;
    this.onChange();
  }

  #address(photo) {
    return path`v1/datasets/${this.dataset}/photos/${photo.id}`;
  }
}
