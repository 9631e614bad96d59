// The page's copy of a dataset, which others may change at any time.
//
// Every label in it uses the names of `dataset.classes`. So whatever is read is first checked
// against the classes' revision, and new classes are taken up in one step with all the labels.

import { api, pages, path } from "../lib/api.js";
import { Renaming, sameLabels } from "./labels.js";

export class DatasetCopy {
  /** In the dataset's order. Each photo stays the same object for as long as the page is open. */
  photos = [];
  #known = new Map(); // by id; deleted ones too, so that a list that is on its way can't add them
  #classesRead = Promise.resolve();

  /**
   * Nothing is replaced before `page.atRest()` resolves, and no photo for which
   * `page.isUnsaved(photo)`. The page's `onClasses(renaming)`, `onReplaced(photo)` and
   * `onListed()` are told of the changes.
   */
  constructor(dataset, signal, page) {
    Object.assign(this, { dataset, signal, page, address: path`v1/datasets/${dataset.name}` });
  }

  addressOf(photo) {
    return `${this.address}/photos/${photo.id}`;
  }

  /** Whether a reply's labels use the names of our classes. */
  isCurrent(reply) {
    return reply.classes_revision === this.dataset.classes_revision;
  }

  /** A photo as the service has it. Its classes are taken up first, if they are new. */
  async read(photo) {
    const stored = await api.get(this.addressOf(photo));
    await this.page.atRest();
    if (this.isCurrent(stored)) return stored;
    await this.readClasses();
    return this.read(photo);
  }

  /** Takes up what others have saved in a photo. If that fails, the next save meets it. */
  refresh(photo) {
    return this.read(photo).then(
      (stored) => this.isCurrent(stored) && this.#takeUp(stored),
      () => {},
    );
  }

  /** Takes up new classes, if there are any. Calls take turns, so none goes back in time. */
  readClasses() {
    const read = async () => {
      const after = await api.get(this.address);
      await this.page.atRest();
      if (this.isCurrent(after)) return;
      const renaming = new Renaming(this.dataset, after);
      this.dataset = after;
      for (const photo of this.photos) photo.labels = renaming.labels(photo.labels);
      this.page.onClasses(renaming);
      this.readPhotos(); // for their new revisions
    };
    return (this.#classesRead = this.#classesRead.then(read, read));
  }

  /** Takes up every photo, a page of the list at a time. */
  async readPhotos() {
    for await (const items of pages(`${this.address}/photos`)) {
      await this.page.atRest();
      if (this.signal.aborted) return;
      if (items.length && !this.isCurrent(items[0]))
        return this.readClasses().then(() => this.readPhotos());
      for (const stored of items) this.#takeUp(stored);
      this.page.onListed();
    }
  }

  async delete(photo) {
    // It may be gone already, as after a lost reply.
    await api.delete(this.addressOf(photo)).catch((error) => {
      if (error.status !== 404) throw error;
    });
    this.photos.splice(this.photos.indexOf(photo), 1);
  }

  #takeUp(stored) {
    const photo = this.#known.get(stored.id);
    if (!photo) {
      this.#known.set(stored.id, stored);
      this.photos.push(stored);
    } else if (stored.revision > photo.revision && !this.page.isUnsaved(photo)) {
      const changed = !sameLabels(photo.labels, stored.labels, photo);
      Object.assign(photo, stored);
      if (changed) this.page.onReplaced(photo);
    }
  }
}
