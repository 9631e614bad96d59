// The pieces that the reports of all kinds share, which read their figures out in plain words.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { bullets, card, notice } from "../ui/parts.js";

const GOOD_OBJECTS = 20;
export const CLOSE = 0.05; // a part's median error, as a share of the object's size
const FAR = 0.2;
// Each grade's least score over all classes and in the weakest, and its largest error of a part.
const GRADES = [
  { all: 0.95, weakest: 0.9, error: CLOSE, tone: "good", words: "This model works well." },
  {
    all: 0.75,
    weakest: 0.5,
    error: FAR,
    tone: "warn",
    words: "This model works, with some mistakes.",
  },
  { all: 0, weakest: 0, error: Infinity, tone: "bad", words: "This model is not reliable yet." },
];

/**
 * A model is as good as its weakest class and its worst part, which an average would hide.
 * `all` and `weakest` are scores in 0..1, and `reason` says what keeps it from the best grade.
 */
export function verdict({ photos }, { all, weakest, error = 0, reason }) {
  const { tone, words } = GRADES.find(
    (grade) => all >= grade.all && weakest >= grade.weakest && error <= grade.error,
  );
  const proof = `The figures come from ${count(photos, "photo")}, each held out in turn. Photos unlike these may go worse.`;
  return notice(tone, h("strong", words), " ", tone !== "good" && `${reason} `, proof);
}

export const tile = (label, value, remark) =>
  h(".card.tile", h("span.muted", label), h("strong", value), h("span.small.muted.clip", remark));

/** Advice for each class that has few labels. */
export function moreExamples({ held_out: held, training_photos: photos }) {
  // Of a large dataset only a sample is held out, whose counts say nothing of the whole.
  return held.classes
    .filter((cls) => cls.objects < GOOD_OBJECTS && held.photos === photos)
    .map(
      (cls) =>
        `Label about ${GOOD_OBJECTS - cls.objects} more of “${cls.name}”, at other angles and on other backgrounds.`,
    );
}

export function adviceCard(lines) {
  const none =
    "Nothing stands out. Try photos from where the model will work, and label those that it gets wrong.";
  return card("What to label next", bullets(lines.length ? lines : [none]));
}
