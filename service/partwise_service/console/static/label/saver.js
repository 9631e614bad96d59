// Saves every change at once, in order, and never over somebody else's.

import { api } from "../lib/api.js";
import { sleep } from "../lib/dom.js";
import { toast } from "../ui/dialogs.js";
import { sameLabels } from "./labels.js";
import { askToRetry, askWhichToKeep } from "./refusals.js";

const RETRY_MS = 2000;
const POLL_MS = 50;

export class Saver {
  /** "saved", "saving", "failing" (it tries again) or "refused" (the user is being asked). */
  status = "saved";
  /**
   * Photo: `{ labels, ours }`. Beside the labels to save, `ours` lists what the service may hold
   * with nobody else's doing: the labels that we started from, and those sent with no reply.
   */
  #unsaved = new Map();

  /** `onChoice(photo, passedOver)` is told when the user has picked one of two sets of labels. */
  constructor(copy, { onChange, onChoice }) {
    Object.assign(this, { copy, onChange, onChoice });
  }

  save(photo, labels) {
    if (labels === photo.labels) return;
    const ours = this.#unsaved.get(photo)?.ours ?? [photo.labels];
    this.#unsaved.set(photo, { labels: (photo.labels = labels), ours });
    if (this.status === "saved") this.settled = this.#drain();
  }

  has(photo) {
    return this.#unsaved.has(photo);
  }

  /** Call when a photo is deleted. */
  forget(photo) {
    this.#unsaved.delete(photo);
  }

  /** Resolves once everything is saved. Rejects, rather than wait, if saving fails. */
  async flush() {
    while (this.status === "saving") await sleep(POLL_MS);
    if (this.status !== "saved")
      throw new Error("Your last labels are not saved yet. Try again once they are.");
  }

  /** Carries the unsaved labels over an edit of the classes. */
  follow(renaming) {
    for (const [photo, { labels, ours }] of this.#unsaved) {
      if (labels?.some((label) => renaming.removesFrom(label)))
        toast(
          `A class or part was removed elsewhere, so ${photo.name} is saved without it.`,
          "bad",
        );
      const follow = (each) => renaming.labels(each);
      this.#unsaved.set(photo, { labels: follow(labels), ours: ours.map(follow) });
    }
  }

  async #drain() {
    const warn = (event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    this.#show("saving");
    while (this.#unsaved.size) {
      const [photo] = this.#unsaved.keys();
      try {
        await this.#send(photo).catch((refusal) => this.#settle(photo, refusal));
      } catch {
        this.#show("failing");
        await sleep(RETRY_MS);
      }
    }
    removeEventListener("beforeunload", warn);
    this.#show("saved");
  }

  async #send(photo) {
    const change = this.#unsaved.get(photo);
    if (change.ours.at(-1) !== change.labels) change.ours.push(change.labels);
    const saved = await api.put(`${this.copy.addressOf(photo)}/labels`, {
      labels: change.labels,
      revision: photo.revision,
      classes_revision: this.copy.dataset.classes_revision,
    });
    photo.revision = saved.revision;
    saved.warnings.forEach((warning) => toast(warning));
    const later = this.#unsaved.get(photo);
    if (later !== change) return void later?.ours.splice(0, later.ours.length - 1);
    this.#unsaved.delete(photo);
    photo.labels = saved.labels;
  }

  /** Works out what a refusal means, and asks the user if need be. Throws to try again later. */
  async #settle(photo, refusal) {
    if (refusal.isPassing) throw refusal;
    const stored = await this.copy
      .read(photo)
      .catch((error) => (error.isPassing ? Promise.reject(error) : null));
    if (!this.has(photo)) return;
    const { labels, ours } = this.#unsaved.get(photo);
    const isStale = stored && refusal.code === "stale_revision";
    // Our own save, whose reply was lost, or only new names: nobody's work is at stake.
    if (isStale && [labels, ...ours].some((own) => sameLabels(own, stored.labels, photo)))
      return void (photo.revision = stored.revision);

    this.#show("refused");
    const keepOwn = await (isStale
      ? askWhichToKeep(this.copy.dataset, photo, labels, stored.labels)
      : askToRetry(photo, refusal));
    this.#show("saving");
    if (stored && !this.copy.isCurrent(stored)) return; // the question was about other classes
    if (!keepOwn) {
      this.#unsaved.delete(photo);
      this.onChoice(Object.assign(photo, stored ?? { labels: ours[0] }), labels);
    } else if (isStale) {
      photo.revision = stored.revision;
      this.onChoice(photo, stored.labels);
    }
  }

  #show(status) {
    this.status = status;
    this.onChange();
  }
}
