// Reads a quality report out in plain words.

import { h } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";
import { notice } from "../ui/parts.js";
import { typicalError } from "./load.js";

const GOOD_OBJECTS = 20;
const CLOSE = 0.05; // of the object's size

export function verdict(held) {
  const error = typicalError(held) ?? 0;
  const [tone, words] =
    held.f1 >= 0.95 && error <= CLOSE
      ? ["good", "This model works well."]
      : held.f1 >= 0.75
        ? ["warn", "This model works, with some mistakes."]
        : ["bad", "This model is not reliable yet."];
  const proof = `Each of ${count(held.photos, "photo")} was tested by a fit that had not seen it. Photos unlike these may go worse.`;
  return notice(tone, h("strong", words), " ", proof);
}

/** What would help most, first. */
export function advice({ held_out: held, warnings, training_photos: photos }) {
  const [lines, usual] = [[...warnings], typicalError(held)];
  const worst = held.worst_photos.toSorted((a, b) => b.worst_error_share - a.worst_error_share)[0];
  if (worst?.worst_error_share > Math.max(2 * CLOSE, 4 * usual)) {
    lines.push(
      `Check “${worst.worst_part}” in ${worst.name}: it is so far from where the model puts it that the label may be wrong.`,
    );
  }
  for (const kind of held.classes) {
    const vague = kind.parts
      .filter((part) => part.error_share > Math.max(CLOSE / 2, 2 * usual))
      .map((part) => `“${part.name}”`);
    // Of a large dataset only a sample is held out, whose counts say nothing of the whole.
    if (kind.objects < GOOD_OBJECTS && held.photos === photos) {
      lines.push(
        `Label about ${GOOD_OBJECTS - kind.objects} more of “${kind.name}”, at other angles and on other backgrounds.`,
      );
    }
    if (kind.missed)
      lines.push(
        `“${kind.name}” was missed ${kind.missed} of ${count(kind.objects, "time")}. Label more photos like the worst ones below.`,
      );
    if (vague.length) {
      const error = percent(Math.max(...kind.parts.map((part) => part.error_share)), 1);
      lines.push(
        `On “${kind.name}”, ${vague.join(", ")} can be off by ${error}. Click the same spot each time, or choose a more distinct point.`,
      );
    }
  }
  if (held.false_alarms)
    lines.push(
      "Against false alarms, label every object in each photo, and add photos of look-alikes marked as empty.",
    );
  return lines.length
    ? lines
    : [
        "Nothing stands out. Try photos from where the model will work, and label those that it gets wrong.",
      ];
}
