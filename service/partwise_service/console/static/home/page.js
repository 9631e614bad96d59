// The first page: the datasets and the models.

import { api, everything, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { acceptDrops, isBundle, pickFiles } from "../lib/files.js";
import { ago, count } from "../lib/format.js";
import { thumbnail } from "../lib/images.js";
import { links } from "../lib/links.js";
import { originOf } from "../model/load.js";
import { uploadBundle, uploadButton } from "../model/upload.js";
import { confirmDeletion } from "../ui/dialogs.js";
import { icon } from "../ui/icons.js";
import { badge, button, heading, linkButton, menu, table } from "../ui/parts.js";
import { createDataset, exportDataset, showRemarks } from "./transfers.js";

const STEPS = [
  ["Label", "Click the parts in about 20 photos. After the third, a model proposes the rest."],
  ["Train", "One button and some seconds, on this machine's CPU."],
  ["Try", "Drop a new photo, then copy the request for your program."],
];

export async function homePage({ reload }) {
  const [datasets, models] = await Promise.all([
    everything("v1/datasets"),
    everything("v1/models"),
  ]);
  datasets.sort((a, b) => new Date(b.updated_at) - new Date(a.updated_at));
  const create = (files, folder) =>
    files.length === 1 && isBundle(files[0])
      ? uploadBundle(files[0])
      : createDataset(files, folder, datasets);
  const choose = button("Choose files", () => pickFiles(create), {
    look: datasets.length ? null : "primary",
  });
  const zone = h(
    ".dropzone",
    h(".emblem", icon("upload")),
    h("h2", datasets.length ? "New dataset" : "Drop photos here to start"),
    h(
      "p.muted",
      datasets.length
        ? "Drop photos, videos, a folder or a zip."
        : "Photos, videos, a folder of them, or another labelling tool's export, zipped or not.",
    ),
    choose,
  );
  const welcome = [
    heading(
      "Teach partwise a new thing",
      "From a folder of photos to an endpoint that finds the thing, its parts and its pose.",
    ),
    zone,
    h(
      "ol.steps",
      STEPS.map(([title, text]) => h("li", h("strong", title), h("p.muted", text))),
    ),
  ];
  const page = h(
    ".page",
    datasets.length
      ? [
          heading("Datasets"),
          h(
            ".cards",
            datasets.map((each) => datasetCard(each, reload)),
            zone,
          ),
        ]
      : welcome,
    heading("Models", null, uploadButton()),
    modelTable(models, reload),
  );
  return acceptDrops(h(".whole", page), create);
}

function datasetCard(dataset, reload) {
  const { name, images, labelled_images: labelled } = dataset;
  const cover = h(".cover", icon("photo"));
  api.get(path`v1/datasets/${name}/photos?limit=3`).then(
    ({ items }) =>
      items.length &&
      fill(
        cover,
        items.map((photo) => thumbnail(name, photo)),
      ),
    () => {}, // the cover is an ornament
  );
  const remove = () =>
    confirmDeletion(
      `Delete “${name}”?`,
      `Its ${count(images, "photo")} and their labels go for good. Its models stay.`,
      () => api.delete(path`v1/datasets/${name}`).then(reload),
    );
  const actions = menu(`Actions for dataset ${name}`, [
    ...(dataset.warnings.length ? [["Remarks from the import", () => showRemarks(dataset)]] : []),
    ["Export as COCO", () => exportDataset(name, "coco")],
    ["Export as YOLO pose", () => exportDataset(name, "yolo")],
    ["Delete", remove],
  ]);
  return h(
    "article.card.dataset",
    cover,
    h(".row", h("h2.clip.grow", h("a", { href: links.label(name) }, name)), actions),
    h("p.muted.clip", dataset.classes.map((cls) => cls.name).join(", ") || "No classes yet"),
    h("progress", { max: images || 1, value: labelled, "aria-label": "Share labelled" }),
    h(
      "p.row.small.muted",
      h(
        "span.grow.clip",
        `${labelled.toLocaleString("en")} of ${images.toLocaleString("en")} labelled`,
      ),
      ago(dataset.updated_at),
    ),
  );
}

function modelTable(models, reload) {
  if (!models.length)
    return h(
      "p.card.muted",
      "No models yet. Train one from a dataset's Train tab, or upload a bundle that was trained elsewhere.",
    );
  const remove = ({ name, versions }) =>
    confirmDeletion(
      `Delete “${name}”?`,
      `Its endpoint stops answering, and its ${count(versions, "version")} can't be restored.`,
      () => api.delete(path`v1/models/${name}`).then(reload),
    );
  const row = (model) => [
    h("a.strong", { href: links.report(model.name) }, model.name),
    h(".row", `Version ${model.version}`, model.pinned_version && badge("Pinned", "accent")),
    h(".clip", model.classes.map((cls) => cls.name).join(", ")),
    originOf(model),
    h("span.muted", ago(model.created_at)),
    h(
      ".row.end",
      linkButton(links.try(model.name), "Try"),
      menu(`Actions for model ${model.name}`, [["Delete", () => remove(model)]]),
    ),
  ];
  return table(["Name", "Serves", "Finds", "Dataset", "Trained", ""], models.map(row));
}
