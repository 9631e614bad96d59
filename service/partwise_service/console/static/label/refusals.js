// The questions that a refused save raises. Each resolves to whether to keep the user's own labels.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { choose } from "../ui/dialogs.js";
import { excerpt } from "../ui/excerpt.js";
import { boxOf } from "./boxes.js";

export function askWhichToKeep(dataset, photo, mine, theirs) {
  const boxed = (labels) => (labels ?? []).map((each) => ({ ...each, box: boxOf(each, photo) }));
  const both = [...boxed(mine), ...boxed(theirs)];
  function picture(whose, labels) {
    const what = !labels
      ? "not labelled"
      : labels.length
        ? count(labels.length, "object")
        : "empty";
    return h(
      "figure",
      excerpt(dataset.name, photo, boxed(labels), dataset.classes, null, both),
      h("figcaption.small.muted", `${whose}: ${what}`),
    );
  }
  const text = `The labels of ${photo.name} were changed in another tab, or by somebody else, since you opened it. Your change is not saved yet. Undo brings back the labels that you don't keep.`;
  return choose(
    "Changed elsewhere",
    [h("p", text), h(".side-by-side", picture("Theirs", theirs), picture("Mine", mine))],
    [
      [false, "Load theirs"],
      [true, "Overwrite with mine"],
    ],
  );
}

export function askToRetry(photo, refusal) {
  return choose(`${photo.name} was not saved`, h("p", refusal.message), [
    [false, "Give up the change"],
    [true, "Try again"],
  ]);
}
