// The report of a model that finds objects.

import { h } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";
import { card, notice, table } from "../ui/parts.js";
import { adviceCard, CLOSE, moreExamples, tile, verdict } from "./advice.js";
import { curveChart, errorBars } from "./charts.js";
import { coverageCard } from "./coverage.js";
import { photoGallery } from "./gallery.js";
import { typicalError } from "./load.js";

const f1 = ({ found, missed, false_alarms: alarms }) =>
  found || missed || alarms ? (2 * found) / (2 * found + missed + alarms) : 1;

export function detectorReport(name, version) {
  const { report } = version;
  const held = report.held_out;
  if (!held.photos) {
    const none = h("strong", "This model has not been tested: no photo could be held out.");
    return [notice("warn", none), adviceCard(report.warnings), coverageCard(report)];
  }
  const error = typicalError(held);
  const worst = held.worst_photos.filter(
    (each) => each.missed || each.false_alarms || each.worst_part,
  );
  return [
    verdict(held, weaknesses(held)),
    h(
      ".tiles",
      tile(
        "Objects found",
        `${held.found} of ${held.found + held.missed}`,
        `at a confidence of ${percent(report.threshold)} or more`,
      ),
      tile("False alarms", held.false_alarms, `in ${count(held.photos, "photo")}`),
      error !== null && tile("Typical part error", percent(error, 1), "of the object's size"),
      held.keypoint_ap === null
        ? tile("Box AP50", held.box_ap50.toFixed(2), "1 means that every box is right")
        : tile("Keypoint AP", held.keypoint_ap.toFixed(2), "1 means that every part is spot on"),
    ),
    h(
      ".columns.level",
      h(
        ".stack.loose",
        adviceCard(advice(report)),
        error !== null &&
          card(
            "Error per part",
            h("p.muted", "The median distance from the label, as a share of the object's size."),
            errorBars(held.classes),
          ),
      ),
      card(
        "Precision and recall",
        h("p.muted", "A lower threshold finds more objects, at the price of more false alarms."),
        curveChart(held, report.threshold),
      ),
    ),
    coverageCard(report),
    card(
      "The photos that went worst",
      h(
        "p.muted",
        "With their labels. The ring marks the part that the model put furthest from its label.",
      ),
      photoGallery(name, version, worst.map(describePhoto)),
    ),
    held.classes.length > 1 &&
      table(
        ["Class", "Objects", "Found", "Missed", "False alarms", "Box AP50", "Keypoint AP"],
        held.classes.map(classRow),
      ),
  ];
}

function weaknesses(held) {
  const [weakest] = held.classes.toSorted((a, b) => f1(a) - f1(b));
  const [part] = held.classes
    .flatMap((cls) => cls.parts.map((each) => ({ ...each, of: cls.name })))
    .sort((a, b) => b.error_share - a.error_share);
  const error = part?.error_share ?? 0;
  const reasons = [
    f1(weakest) < 1 &&
      `It found ${weakest.found} of ${weakest.objects} of “${weakest.name}”, with ${count(weakest.false_alarms, "false alarm")}.`,
    error > CLOSE &&
      `“${part.name}” on “${part.of}” is typically off by ${percent(error)} of the object's size.`,
  ];
  return { all: held.f1, weakest: f1(weakest), error, reason: reasons.filter(Boolean).join(" ") };
}

/** What would help most, first. */
function advice(report) {
  const held = report.held_out;
  const [lines, usual] = [[...report.warnings], typicalError(held)];
  const worst = held.worst_photos.toSorted((a, b) => b.worst_error_share - a.worst_error_share)[0];
  if (worst?.worst_error_share > Math.max(2 * CLOSE, 4 * usual)) {
    lines.push(
      `Check “${worst.worst_part}” in ${worst.name}: it is so far from where the model puts it that the label may be wrong.`,
    );
  }
  lines.push(...moreExamples(report));
  for (const cls of held.classes) {
    const vague = cls.parts
      .filter((part) => part.error_share > Math.min(CLOSE, Math.max(CLOSE / 2, 2 * usual)))
      .map((part) => `“${part.name}”`);
    if (cls.missed)
      lines.push(
        `“${cls.name}” was missed ${cls.missed} of ${count(cls.objects, "time")}. Label more photos like the worst ones below.`,
      );
    if (vague.length) {
      const error = percent(Math.max(...cls.parts.map((part) => part.error_share)), 1);
      lines.push(
        `On “${cls.name}”, ${vague.join(", ")} can be off by ${error}. Click the same spot each time, or choose a more distinct point.`,
      );
    }
  }
  if (held.false_alarms)
    lines.push(
      "Against false alarms, label every object in each photo, and add photos of look-alikes marked as empty.",
    );
  return lines;
}

function describePhoto({ name, missed, false_alarms: alarms, worst_part: part, ...result }) {
  const faults = [
    missed > 0 && `${missed} missed`,
    alarms > 0 && count(alarms, "false alarm"),
    part && `“${part}” off by ${percent(result.worst_error_share, 1)}`,
  ];
  return { name, part, remark: faults.filter(Boolean).join(", ") };
}

function classRow(cls) {
  return [
    h("strong", cls.name),
    cls.objects,
    cls.found,
    cls.missed,
    cls.false_alarms,
    cls.box_ap50.toFixed(2),
    cls.keypoint_ap?.toFixed(2) ?? "–",
  ];
}
