// Compares labels, and carries them over an edit of the classes. Labels have the API's form.

import { boxOf, clamp, corners } from "./boxes.js";

const SAME_PX = 0.05; // positions are rounded to hundredths

/** Whether two lists of labels for a photo are the same once the service has tidied them. */
export function sameLabels(first, second, photo) {
  const near = (a, b) => Math.hypot(a.x - b.x, a.y - b.y) <= SAME_PX;
  const hidden = (part) => part.visibility === "hidden" || !near(part, clamp(part, photo));
  const samePart = (a, b) => a.name === b.name && near(a, b) && hidden(a) === hidden(b);
  const frame = (label) => corners(boxOf(label, photo)).map((corner) => clamp(corner, photo));
  const sameLabel = (a, b) =>
    a.class === b.class &&
    !a.ignored === !b.ignored &&
    JSON.stringify(a.turned_box) === JSON.stringify(b.turned_box) &&
    (a.individual ?? null) === (b.individual ?? null) &&
    a.parts.length === b.parts.length &&
    a.parts.every((part) => b.parts.some((other) => samePart(part, other))) &&
    pairwise(frame(a), frame(b), near);
  return first && second ? pairwise(first, second, sameLabel) : first === second;
}

/** What became of a dataset's classes and parts between two of its revisions. */
export class Renaming {
  #classes = new Map(); // old name: the new class, and the new name of each part that is kept

  constructor(before, after) {
    before.classes.forEach(({ name, parts }, index) => {
      const ids = before.class_ids[index];
      const place = after.class_ids.findIndex(({ id }) => id === ids.id);
      if (place < 0) return;
      const [objectClass, { part_ids }] = [after.classes[place], after.class_ids[place]];
      const renamed = (part, p) => [part, objectClass.parts[part_ids.indexOf(ids.part_ids[p])]];
      this.#classes.set(name, { objectClass, parts: new Map(parts.map(renamed)) });
    });
  }

  /** The class that had this name, or undefined if it was removed. */
  objectClass(name) {
    return this.#classes.get(name)?.objectClass;
  }

  /** A part's new name, or null if it was removed. */
  part(className, name) {
    return this.#classes.get(className)?.parts.get(name) ?? null;
  }

  /** The label under the new names, or null if nothing is left of it. */
  label(label) {
    const name = this.objectClass(label.class)?.name;
    const parts = label.parts
      .map((part) => ({ ...part, name: this.part(label.class, part.name) }))
      .filter((part) => part.name !== null);
    return name && (label.box || parts.length) ? { ...label, class: name, parts } : null;
  }

  /** A photo's labels. As in the service, one that loses them all is unlabelled, not empty. */
  labels(labels) {
    if (!labels?.length) return labels;
    const kept = labels.map((label) => this.label(label)).filter(Boolean);
    return kept.length ? kept : null;
  }

  /** Whether a label, or one of its parts, has no place in the new classes. */
  removesFrom(label) {
    return this.label(label)?.parts.length !== label.parts.length;
  }
}

function pairwise(first, second, same) {
  return first.length === second.length && first.every((each, index) => same(each, second[index]));
}
