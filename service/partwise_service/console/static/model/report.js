// A version's quality report, in plain words and pictures.

import { api, everything, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago, count, percent } from "../lib/format.js";
import { links } from "../lib/links.js";
import { excerpt } from "../ui/excerpt.js";
import { card, heading, linkButton, table } from "../ui/parts.js";
import { advice, verdict } from "./advice.js";
import { curveChart, errorBars } from "./charts.js";
import { loadVersion, typicalError, versionTitle } from "./load.js";

const WORST_SHOWN = 8;

export async function reportPage({ name, number }) {
  const { model, version } = await loadVersion(name, number);
  const { report, dataset } = version;
  const held = report.held_out;
  const [objects, error] = [held.found + held.missed, typicalError(held)];
  const origin = dataset
    ? `Trained ${ago(version.created_at)} on ${count(report.training_photos, "photo")} of “${dataset}”.`
    : `Uploaded ${ago(version.created_at)}.`;
  const tile = (label, value, remark) =>
    h(".card.tile", h("span.muted", label), h("strong", value), h("span.small.muted", remark));
  const gallery = h(".gallery");
  showWorstPhotos(gallery, name, version);

  return h(
    ".page",
    heading(
      versionTitle(model, version),
      origin,
      dataset && linkButton(links.label(dataset), "Label more"),
      linkButton(links.try(name, version === model ? null : number), "Try it", "primary"),
    ),
    verdict(held),
    h(
      ".tiles",
      tile(
        "Objects found",
        `${held.found} of ${objects}`,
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
        card(
          "What to label next",
          h(
            "ul.lines",
            advice(report).map((line) => h("li", line)),
          ),
        ),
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
    card(
      "The photos that went worst",
      h(
        "p.muted",
        "With their labels. The ring marks the part that the model put furthest from its label.",
      ),
      gallery,
    ),
    held.classes.length > 1 &&
      table(
        ["Class", "Objects", "Found", "Missed", "False alarms", "Box AP50", "Keypoint AP"],
        held.classes.map(classRow),
      ),
  );
}

function classRow(kind) {
  return [
    h("strong", kind.name),
    kind.objects,
    kind.found,
    kind.missed,
    kind.false_alarms,
    kind.box_ap50.toFixed(2),
    kind.keypoint_ap?.toFixed(2) ?? "–",
  ];
}

/** The labels are those of the training. The pictures come from the dataset, if it still has them. */
async function showWorstPhotos(gallery, name, { version, dataset, classes, report }) {
  const worst = report.held_out.worst_photos
    .filter((each) => each.missed || each.false_alarms || each.worst_part)
    .slice(0, WORST_SHOWN);
  if (!worst.length) return fill(gallery, h("p", "None went wrong."));
  const [taught, present] = await Promise.all([
    api.get(path`v1/models/${name}/versions/${version}/labels`),
    dataset ? everything(path`v1/datasets/${dataset}/photos?labelled=true`) : [],
  ]).catch((error) => (error.status === 404 ? [{ photos: [] }, []] : Promise.reject(error)));

  function figure(result) {
    const then = taught.photos.find((photo) => photo.name === result.name);
    const now =
      then && present.find((photo) => photo.name === then.name && photo.sha256 === then.sha256);
    const faults = [
      result.missed > 0 && `${result.missed} missed`,
      result.false_alarms > 0 && count(result.false_alarms, "false alarm"),
      result.worst_part && `“${result.worst_part}” off by ${percent(result.worst_error_share, 1)}`,
    ];
    const caption = [
      h(".clip.strong", result.name),
      h(".small.muted", faults.filter(Boolean).join(", ")),
    ];
    if (!now) return h("div", h(".excerpt.absent.small", "Not in a dataset here"), caption);
    return h(
      "a",
      { href: links.label(dataset, now.id) },
      excerpt(dataset, now, then.labels, classes, result.worst_part),
      caption,
    );
  }

  fill(gallery, worst.map(figure));
}
