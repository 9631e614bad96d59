// The labels of the photo in view, and every way to change them. Touches no element.
//
// Labels have the API's form and are never changed in place, so undo keeps plain references.

import { clamp, loosened } from "./boxes.js";

const PROPOSED_BOX_TOLERANCE = 0.08;

export class Editor {
  photo = null;
  /** Null while the photo is unlabelled; empty once it is marked as showing no object. */
  labels = null;
  /** While the labels are the model's and are saved nowhere: the confidence of each. */
  proposed = null;
  /** The index of the selected object, or -1 while a new one waits for its first click. */
  selected = -1;
  /** The name of the selected part. */
  part = null;
  /** The name of the part that the next click places. */
  placing = null;
  /** Whether the next drag draws a box. */
  boxing = false;
  #histories = new Map();
  #before = null;

  constructor(classes, { save, onChange }) {
    Object.assign(this, { classes, save, onChange, newKind: classes[0] });
  }

  get label() {
    return this.labels?.[this.selected];
  }

  /** The class of the selected object, or else of the next new one. */
  get kind() {
    return this.label ? this.kindOf(this.label) : this.newKind;
  }

  /** The name of the part that the next click places, or else of the selected one. */
  get currentPart() {
    return this.placing ?? this.part;
  }

  get history() {
    if (!this.#histories.has(this.photo.id))
      this.#histories.set(this.photo.id, { undo: [], redo: [] });
    return this.#histories.get(this.photo.id);
  }

  /** Whether a proposal may appear without replacing anything that the user did. */
  get isUntouched() {
    return this.labels === null && !this.history.undo.length && !this.history.redo.length;
  }

  kindOf(label) {
    return this.classes.find((kind) => kind.name === label.class);
  }

  knows(label) {
    const kind = this.kindOf(label);
    return Boolean(kind) && label.parts.every((part) => kind.parts.includes(part.name));
  }

  placed(name = this.part) {
    return this.label?.parts.find((part) => part.name === name);
  }

  open(photo) {
    this.photo = photo;
    this.#restore({
      labels: photo.labels?.map((label) => loosened(label, photo)) ?? null,
      proposed: null,
    });
  }

  /** Call when somebody else has changed a photo, or undo would silently overwrite their work. */
  forgetHistory(photo) {
    this.#histories.delete(photo.id);
  }

  propose({ labels, confidences }) {
    const loose = labels.map((label) => loosened(label, this.photo, PROPOSED_BOX_TOLERANCE));
    if (labels.length && labels.every((label) => this.knows(label)))
      this.#restore({ labels: loose, proposed: confidences });
  }

  accept() {
    if (this.proposed) this.#commit(this.labels);
  }

  /** Replaces all labels: with [] to mark the photo as empty, or with null to leave it unlabelled. */
  reset(labels) {
    this.#commit(labels);
    this.#restore({ labels, proposed: null });
  }

  select(index, part = null) {
    this.#set({ selected: index, part, placing: null, boxing: false });
  }

  /** Selects a part of the selected object. If it has no place yet, the next click gives it one. */
  choosePart(name) {
    this.#set({ part: name, placing: this.placed(name) ? null : name, boxing: false });
  }

  startObject(kind = this.newKind) {
    this.#set({
      newKind: kind,
      selected: -1,
      part: null,
      placing: kind?.parts[0] ?? null,
      boxing: kind?.parts.length === 0,
    });
  }

  toggleBoxing() {
    this.#set({ boxing: !this.boxing });
  }

  place(point, hidden = false) {
    const name = this.placing;
    if (name === null) return;
    const part = { name, ...clamp(point, this.photo), visibility: hidden ? "hidden" : "visible" };
    this.#change((label) => ({ parts: [...label.parts, part] }));
    this.#set({ part: name, placing: this.#nextToPlace(name) });
  }

  /** Leaves the next part unlabelled. */
  skip() {
    if (this.placing !== null) this.#set({ placing: this.#nextToPlace(this.placing) });
  }

  toggleHidden(name = this.part) {
    const part = this.placed(name);
    if (part)
      this.#change(
        withPart(name, { visibility: part.visibility === "hidden" ? "visible" : "hidden" }),
      );
  }

  swapParts(first, second) {
    const other = new Map([
      [first, second],
      [second, first],
    ]);
    this.#change(({ parts }) => ({
      parts: parts.map((part) => ({ ...part, name: other.get(part.name) ?? part.name })),
    }));
  }

  nudge(dx, dy) {
    const part = this.placed();
    if (!part) return;
    this.dragPart({ x: part.x + dx, y: part.y + dy });
    this.drop();
  }

  /** A drag shows at once, and is saved as one change by `drop`. */
  dragPart(point) {
    this.#preview(withPart(this.part, clamp(point, this.photo)));
  }

  dragBox(box) {
    if (box.width >= 1 && box.height >= 1) this.#preview(() => ({ box }));
  }

  drop() {
    if (!this.#before) return;
    this.#commit(this.labels);
    this.#set({ boxing: false });
  }

  /** Removes the selected part or, with none selected, the object. */
  remove() {
    const name = this.placed()?.name;
    if (name === undefined || (this.label.parts.length === 1 && !this.label.box))
      return this.removeObject();
    this.#change(({ parts }) => ({ parts: parts.filter((part) => part.name !== name) }));
    this.choosePart(name);
  }

  removeObject(index = this.selected) {
    if (!this.labels?.[index]) return;
    // Only the user's word makes a photo an example of clutter.
    this.reset(this.labels.length > 1 ? this.labels.toSpliced(index, 1) : null);
  }

  undo() {
    this.#travel(this.history.undo, this.history.redo);
  }

  redo() {
    this.#travel(this.history.redo, this.history.undo);
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.#state());
    const state = from.pop();
    this.save(this.photo, state.proposed ? null : state.labels);
    this.#restore(state);
  }

  #state() {
    const { labels, proposed, selected, part, placing, boxing } = this;
    return { labels, proposed, cursor: { selected, part, placing, boxing } };
  }

  #restore({ labels, proposed, cursor }) {
    Object.assign(this, { labels, proposed });
    this.#before = null;
    if (cursor) this.#set(cursor);
    else if (labels === null) this.startObject();
    else this.select(labels.length ? 0 : -1);
  }

  #nextToPlace(after) {
    const { parts } = this.kind;
    return parts.slice(parts.indexOf(after) + 1).find((name) => !this.placed(name)) ?? null;
  }

  #change(change) {
    this.#preview(change);
    this.#commit(this.labels);
  }

  #preview(change) {
    this.#before ??= this.#state();
    if (!this.label) {
      this.labels = [...(this.labels ?? []), { class: this.newKind.name, box: null, parts: [] }];
      this.selected = this.labels.length - 1;
    }
    this.#set({
      labels: this.labels.with(this.selected, { ...this.label, ...change(this.label) }),
    });
  }

  #commit(labels) {
    this.history.undo.push(this.#before ?? this.#state());
    this.history.redo.length = 0;
    this.#before = null;
    this.save(this.photo, labels);
    this.#set({ labels, proposed: null });
  }

  #set(fields) {
    Object.assign(this, fields);
    this.onChange();
  }
}

function withPart(name, fields) {
  return ({ parts }) => ({
    parts: parts.map((part) => (part.name === name ? { ...part, ...fields } : part)),
  });
}
