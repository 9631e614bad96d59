// Keeps the dataset's scratch model up to date, and holds what it says.

import { api, path } from "../lib/api.js";
import { sleep } from "../lib/dom.js";

const POLL_MS = 700;
const RERANK_MS = 5000;
const KEPT_PROPOSALS = 50;

export class Assistant {
  state = { model: null, job: null };
  /** The service's refusal, while that keeps proposals from coming. */
  obstacle = null;
  /** Photo id: its place among the unlabelled photos, the least sure first. */
  ranks = new Map();
  /** Photo id: why its labels deserve a second look, the most suspect first. */
  reviews = new Map();
  #proposals = new Map();
  #tracked = new Set(); // the ids of frames that came with a proposal, which needs no model
  #wanted = false;
  #following = false;
  #listed = { at: 0 };

  constructor(dataset, signal, onChange) {
    Object.assign(this, { signal, onChange, address: path`v1/datasets/${dataset}/assist` });
  }

  get isWorking() {
    return Boolean(this.state.job && !this.state.job.finished_at);
  }

  /** Asks for a training on the labels as they are now or, if one is under way, after it. */
  async update() {
    this.#wanted = true;
    if (this.#following) return;
    this.#following = true;
    while (!this.signal.aborted && (this.#wanted || this.isWorking)) {
      await this.#step().catch((error) => {
        this.#wanted ||= error.isPassing;
        if (!error.isPassing)
          Object.assign(this, { obstacle: error, state: { model: null, job: null } });
      });
      this.onChange();
      if (this.#wanted || this.isWorking) await sleep(POLL_MS);
    }
    this.#following = false;
  }

  /** Resolves to null if there is none to be had: labelling goes on without. */
  async proposal(photo) {
    const isTracked = this.#tracked.has(photo.id);
    if (!isTracked && (!this.state.model || this.obstacle)) return null;
    const id = `${isTracked ? "tracked" : this.state.model.sha256}/${photo.id}`;
    if (this.#proposals.size > KEPT_PROPOSALS) this.#proposals.clear();
    const missing = (error) => {
      // The model is gone, as after an edit of the classes, or the photo is: don't ask again.
      if (error.status !== 404) throw error;
      this.update();
      return null;
    };
    if (!this.#proposals.has(id))
      this.#proposals.set(id, api.get(`${this.address}/proposals/${photo.id}`).catch(missing));
    return this.#proposals.get(id).catch((error) => {
      this.#proposals.delete(id);
      if (error.isPassing) return null;
      this.obstacle = error;
      this.onChange();
      return null;
    });
  }

  /** The suggested review of a photo, as long as its labels haven't changed since. */
  reviewOf(photo) {
    const review = this.reviews.get(photo.id);
    return review?.photo.revision === photo.revision ? review : null;
  }

  async confirm(photo) {
    await api.delete(`${this.address}/reviews/${photo.id}`);
    this.reviews.delete(photo.id);
    this.onChange();
  }

  /** Call when the classes have changed: the model and its proposals use the old names. */
  restart() {
    this.state = { ...this.state, model: null };
    this.#proposals.clear();
    this.#tracked.clear();
    this.update();
  }

  async #step() {
    const wasWorking = this.isWorking;
    this.state = await api.get(this.address);
    this.#tracked = new Set(this.state.tracked_photos);
    const { job } = this.state;
    // It gave way to a training, or learned classes that have changed since.
    if (wasWorking && job?.status !== "failed" && !this.isWorking)
      this.#wanted ||= job?.status === "cancelled" || !this.state.model;
    // A job that is under way may predate our labels, so ours comes after it.
    if (this.#wanted && !this.isWorking) {
      this.#wanted = false;
      this.state = await api.post(this.address);
    }
    this.obstacle = null;
    const model = this.state.model?.sha256;
    const ranking = this.state.job?.stage === "ranking" && Date.now() - this.#listed.at > RERANK_MS;
    if (model && (model !== this.#listed.model || ranking || !this.isWorking))
      await this.#readLists(model);
  }

  async #readLists(model) {
    const [queue, reviews] = await Promise.all(
      ["queue", "reviews"].map((list) => api.get(`${this.address}/${list}?limit=500`)),
    );
    this.ranks = new Map(
      queue.items.filter((item) => item.uncertainty !== null).map((item, rank) => [item.id, rank]),
    );
    this.reviews = new Map(reviews.items.map((review) => [review.photo.id, review]));
    this.#listed = { model, at: Date.now() };
  }
}
