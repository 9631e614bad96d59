// The list of photos. Only the rows in view exist, so its length costs nothing.

import { fill, h, update } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { thumbnail } from "../lib/images.js";
import { icon } from "../ui/icons.js";
import { segments } from "../ui/parts.js";

const ROW_PX = 56;
const SPARE_ROWS = 3;
const NOTHING = {
  all: "",
  todo: "Every photo is labelled.",
  review: "Nothing to review. Labels that the assistant disagrees with appear here.",
};

export class PhotoList {
  shown = [];
  filter = "all";
  current = null;
  #rows = new Map();

  constructor(dataset, photos, assistant, open) {
    Object.assign(this, { dataset, photos, assistant, open, filters: h("div"), inner: h(".rows") });
    this.scroller = h(".scroller", { onscroll: () => this.#drawRows(), tabindex: -1 }, this.inner);
    new ResizeObserver(() => this.#drawRows()).observe(this.scroller);
  }

  /** The unlabelled photos, first those that the scratch model is least sure of. */
  get toLabel() {
    const { ranks } = this.assistant;
    const [ranked, rest] = [[], []];
    for (const photo of this.photos) {
      if (photo.labels !== null) continue;
      if (ranks.has(photo.id)) ranked[ranks.get(photo.id)] = photo;
      else rest.push(photo);
    }
    return ranked.filter(Boolean).concat(rest);
  }

  get toReview() {
    const order = [...this.assistant.reviews.keys()];
    const flagged = this.photos.filter((photo) => this.assistant.reviewOf(photo));
    return flagged.sort((a, b) => order.indexOf(a.id) - order.indexOf(b.id));
  }

  /** The photo `steps` further down the list. */
  neighbour(steps) {
    return this.shown[this.shown.indexOf(this.current) + steps];
  }

  /** The photo that most needs the user after this one. */
  get next() {
    const other = (photo) => photo !== this.current;
    if (this.filter === "review") return this.toReview.find(other);
    const { toLabel } = this;
    const waiting = toLabel.filter(other);
    // Passing over a photo must not bounce between the two most uncertain ones.
    const passed = this.current?.labels === null && waiting[toLabel.indexOf(this.current)];
    return passed || waiting[0] || this.neighbour(1);
  }

  /** Where the user may go from here, whether they label this photo or pass over it. */
  get ahead() {
    const first = this.toLabel.find((photo) => photo !== this.current);
    const photos = [first, this.next, ...[1, 2, -1].map((steps) => this.neighbour(steps))];
    return new Set(photos.filter(Boolean));
  }

  show(photo) {
    this.current = photo;
    this.#drawChoice();
    const [top, view] = [ROW_PX * this.shown.indexOf(photo), this.scroller];
    view.scrollTop = Math.min(
      Math.max(view.scrollTop, top + 2 * ROW_PX - view.clientHeight),
      top - ROW_PX,
    );
    this.#drawRows();
  }

  draw() {
    this.#drawChoice();
    this.#drawRows();
  }

  /** Everything but the rows. */
  #drawChoice() {
    const lists = this.#lists();
    const place = this.shown.indexOf(this.current);
    this.shown = lists[this.filter];
    // The photo in view keeps its row until it is left, though it may no longer belong.
    if (place >= 0 && !this.shown.includes(this.current))
      this.shown = this.shown.toSpliced(place, 0, this.current);
    const choice = (filter, text) => [
      filter,
      text,
      h("span.tally", lists[filter].length.toLocaleString("en")),
    ];
    const choices = [choice("all", "All"), choice("todo", "To label"), choice("review", "Review")];
    update(
      this.filters,
      segments("Photos to list", choices, this.filter, (filter) => this.#choose(filter)),
    );
    this.inner.style.height = `${ROW_PX * this.shown.length}px`;
  }

  #lists() {
    return { all: this.photos, todo: this.toLabel, review: this.toReview };
  }

  #choose(filter) {
    const photos = this.#lists()[filter];
    Object.assign(this, { filter, shown: [] });
    if (filter !== "all" && photos.length) this.open(photos[0]);
    else this.show(this.current);
  }

  #drawRows() {
    const first = Math.max(0, Math.floor(this.scroller.scrollTop / ROW_PX) - SPARE_ROWS);
    const visible = this.shown.slice(
      first,
      first + this.scroller.clientHeight / ROW_PX + 2 * SPARE_ROWS,
    );
    this.#rows = new Map(
      visible.map((photo) => [photo, this.#rows.get(photo) ?? this.#newRow(photo)]),
    );
    const rows = [...this.#rows.values()];
    visible.forEach((photo, index) => this.#update(rows[index], photo, first + index));
    fill(this.inner, rows.length ? rows : h("p.muted", NOTHING[this.filter]));
  }

  #newRow(photo) {
    const text = h(".grow", h(".clip", photo.name.split("/").at(-1)), h(".state"));
    const attributes = {
      type: "button",
      title: photo.name,
      "data-key": photo.id,
      onclick: () => this.open(photo),
    };
    return h("button.photo", attributes, thumbnail(this.dataset, photo), text);
  }

  #update(row, photo, index) {
    const [tone, name, text] = this.#describe(photo);
    row.style.top = `${ROW_PX * index}px`;
    row.ariaCurrent = photo === this.current;
    row.tabIndex = photo === this.current ? 0 : -1;
    const state = row.querySelector(".state");
    const words = photo.split === "test" ? `${text} · test` : text;
    if (state.textContent !== words)
      state.replaceWith(h(".state", { class: tone }, name && icon(name), words));
  }

  #describe(photo) {
    if (photo.labels === null) return [null, null, "Not labelled"];
    if (this.assistant.reviewOf(photo)) return ["warn", "alert", "Review"];
    return ["good", "check", photo.labels.length ? count(photo.labels.length, "object") : "Empty"];
  }
}
