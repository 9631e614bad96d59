// The report of a categoriser, which names whole photos: which class was taken for which.

import { h } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";
import { card, table } from "../ui/parts.js";
import { adviceCard, moreExamples, tile, verdict } from "./advice.js";
import { photoGallery } from "./gallery.js";

const MOST_ADVISED = 3;

export function categoriserReport(name, version) {
  const { report } = version;
  const { held_out: held, details } = report;
  const accuracy = details.held_out_accuracy;
  const mistakes = held.confusion.filter((cell) => cell.labelled !== cell.predicted);
  const mistakesOf = (cls) => mistakes.filter((cell) => cell.labelled === cls.name);
  // Reports of the first release have no confusion counts.
  const counted = held.confusion.length > 0;
  const right = (cls) =>
    counted ? mistakesOf(cls).reduce((rest, cell) => rest - cell.count, cls.objects) : cls.found;
  const share = (cls) => right(cls) / cls.objects;
  const [weakest] = held.classes.toSorted((a, b) => share(a) - share(b));

  const row = (cls) => [
    h("strong", cls.name),
    cls.objects,
    right(cls),
    mistakesOf(cls)
      .map((cell) => `${cell.predicted} (${cell.count})`)
      .join(", ") || "–",
  ];
  const advise = ({ labelled, predicted, count: times }) =>
    `“${labelled}” was taken for “${predicted}” in ${count(times, "photo")}. Check their labels, and add photos that show the difference.`;
  const wrongPhotos = mistakes.flatMap(({ labelled, predicted, photos }) =>
    photos.map((photo) => ({ name: photo, remark: `“${labelled}” taken for “${predicted}”` })),
  );
  const reason = `“${weakest.name}” was named rightly in ${right(weakest)} of ${count(weakest.objects, "photo")}.`;

  return [
    verdict(held, { all: accuracy, weakest: share(weakest), reason }),
    h(
      ".tiles",
      tile(
        "Photos named rightly",
        `${Math.round(accuracy * held.photos)} of ${held.photos}`,
        `${percent(accuracy)}, by the most confident class`,
      ),
      tile("Weakest class", percent(share(weakest)), share(weakest) < 1 ? weakest.name : "none"),
    ),
    h(
      ".columns.level",
      card(
        "Which class was taken for which",
        counted
          ? table(["Class", "Photos", "Right", "Taken for"], held.classes.map(row))
          : h("p.muted", "This version's report doesn't say. Train it again to see."),
      ),
      adviceCard([
        ...mistakes.slice(0, MOST_ADVISED).map(advise),
        ...report.warnings,
        ...moreExamples(report),
      ]),
    ),
    counted && card("The photos that were named wrongly", photoGallery(name, version, wrongPhotos)),
  ];
}
