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
    Object.assign(this, { classes, save, onChange, newClass: classes[0] });
  }

  get label() {
    return this.labels?.[this.selected];
  }

  /** The class of the selected object, or else of the next new one. */
  get objectClass() {
    return this.label ? this.classOf(this.label) : this.newClass;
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

  classOf(label) {
    return this.classes.find((each) => each.name === label.class);
  }

  placed(name = this.part) {
    return this.label?.parts.find((part) => part.name === name);
  }

  open(photo) {
    this.photo = photo;
    // Steps that changed no label must not keep proposals away for good.
    const { undo, redo } = this.history;
    if (!photo.labels && ![...undo, ...redo].some((state) => state.labels))
      this.forgetHistory(photo);
    this.#restore(stateOf(photo.labels, photo));
  }

  /** Call when somebody else has changed a photo, or undo would silently overwrite their work. */
  forgetHistory(photo) {
    this.#histories.delete(photo.id);
  }

  /** Makes `labels` the one step that undo goes back to in a photo. */
  restartHistory(photo, labels) {
    this.#histories.set(photo.id, { undo: [stateOf(labels, photo)], redo: [] });
  }

  /** Takes up new classes. What is in view, and what undo holds, gets the new names. */
  follow(classes, renaming) {
    const follow = (state) => followed(state, renaming);
    for (const history of this.#histories.values())
      Object.assign(history, { undo: history.undo.map(follow), redo: history.redo.map(follow) });
    const state = follow(this.#state());
    this.classes = classes;
    this.newClass = renaming.objectClass(this.newClass?.name) ?? classes[0];
    this.#restore(state);
  }

  propose({ labels, confidences }) {
    const loose = labels.map((label) => loosened(label, this.photo, PROPOSED_BOX_TOLERANCE));
    if (labels.length) this.#restore({ labels: loose, proposed: confidences });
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

  /** Starts an object by hand. That sets a proposal aside, or its first click would store both. */
  startObject(objectClass = this.newClass) {
    this.#step({ ...startOf(objectClass), ...(this.proposed && { labels: null, proposed: null }) });
  }

  toggleBoxing() {
    this.#step({ boxing: !this.boxing });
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
    if (this.placing !== null) this.#step({ placing: this.#nextToPlace(this.placing) });
  }

  toggleHidden(name = this.part) {
    const part = this.placed(name);
    if (part)
      this.#change(
        withPart(name, { visibility: part.visibility === "hidden" ? "visible" : "hidden" }),
      );
  }

  /** Says which individual the selected object is. An empty name takes that back. */
  nameIndividual(name) {
    this.#change(() => ({ individual: name.trim() || null }));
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

  /** A turned box would no longer fit the new box, so it goes. */
  dragBox(box) {
    if (box.width >= 1 && box.height >= 1) this.#preview(() => ({ box, turned_box: undefined }));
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
    const [now, state] = [this.#state(), from.pop()];
    const stored = ({ labels, proposed }) => (proposed ? null : labels);
    to.push(now);
    if (stored(state) !== stored(now)) this.save(this.photo, stored(state));
    this.#restore(state);
  }

  #state() {
    const { labels, proposed, newClass, selected, part, placing, boxing } = this;
    return { labels, proposed, cursor: { newClass, selected, part, placing, boxing } };
  }

  #restore({ labels, proposed, cursor }) {
    Object.assign(this, { labels, proposed });
    this.#before = null;
    if (cursor) this.#set(cursor);
    else if (labels === null) this.#set(startOf(this.newClass));
    else this.select(labels.length ? 0 : -1);
  }

  #nextToPlace(after) {
    const { parts } = this.objectClass;
    return parts.slice(parts.indexOf(after) + 1).find((name) => !this.placed(name)) ?? null;
  }

  #change(change) {
    this.#preview(change);
    this.#commit(this.labels);
  }

  #preview(change) {
    this.#before ??= this.#state();
    if (!this.label) {
      this.labels = [...(this.labels ?? []), { class: this.newClass.name, box: null, parts: [] }];
      this.selected = this.labels.length - 1;
    }
    this.#set({
      labels: this.labels.with(this.selected, { ...this.label, ...change(this.label) }),
    });
  }

  #commit(labels) {
    this.#step({ labels, proposed: null });
    this.save(this.photo, labels);
  }

  /** A change that undo takes back. One that saves nothing is a step too, as the user sees it. */
  #step(fields) {
    this.history.undo.push(this.#before ?? this.#state());
    this.history.redo.length = 0;
    this.#before = null;
    this.#set(fields);
  }

  #set(fields) {
    Object.assign(this, fields);
    this.onChange();
  }
}

function stateOf(labels, photo) {
  return { labels: labels?.map((label) => loosened(label, photo)) ?? null, proposed: null };
}

/** The cursor while a new object waits for its first click. */
function startOf(newClass) {
  const [placing, boxing] = [newClass?.parts[0] ?? null, newClass?.parts.length === 0];
  return { newClass, selected: -1, part: null, placing, boxing };
}

/** A state under new names. It loses its cursor if that points at something that was removed. */
function followed({ labels, proposed, cursor }, renaming) {
  const kept = renaming.labels(labels);
  const confidences = kept && proposed?.filter((_, index) => renaming.label(labels[index]));
  const state = { labels: kept, proposed: confidences ?? null };
  const newClass = renaming.objectClass(cursor?.newClass?.name);
  // With no object begun, the first part to click may be another now.
  if (!newClass || !kept || kept.length !== labels.length) return state;
  const className = labels[cursor.selected]?.class ?? cursor.newClass.name;
  const [part, placing] = [cursor.part, cursor.placing].map((n) => renaming.part(className, n));
  return { ...state, cursor: { ...cursor, newClass, part, placing } };
}

function withPart(name, fields) {
  return ({ parts }) => ({
    parts: parts.map((part) => (part.name === name ? { ...part, ...fields } : part)),
  });
}
