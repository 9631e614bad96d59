// Getting photos and labels into a dataset, and out.

import { addPhotos } from "../label/adding.js";
import { download, path, upload } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { isPhoto, isVideo, isZip, mayHoldLabels, pathOf } from "../lib/files.js";
import { count, freeName, someOf } from "../lib/format.js";
import { links } from "../lib/links.js";
import { ask, STAY_OPEN, tell, toast } from "../ui/dialogs.js";
import { bullets, field, nameInput, notice, progressBar, select } from "../ui/parts.js";

const COORDINATES = [
  ["upright", "The upright photos, as a viewer shows them"],
  ["stored", "The pixels as stored in the files"],
];
const FOLDERS = [
  ["", "Choose…"],
  ["true", "Yes: label each photo with its folder's name"],
  ["false", "No: I will label the photos"],
];
const COORDINATES_ADVICE = /(set) the option 'coordinates'.*/is;

/** Asks for a name, makes a dataset of a zip, an unpacked export or photos, and opens it. */
export async function createDataset(files, folder, datasets) {
  const zip = files.length === 1 && isZip(files[0]) ? files[0] : null;
  const [photos, labels] = [files.filter(isPhoto), files.filter(mayHoldLabels)];
  const videos = files.filter(isVideo);
  const isSleap = labels.some((file) => /\.slp$/i.test(file.name)); // its labels are on the videos
  if (!zip && !photos.length && !labels.length && !videos.length)
    return tell("No photos there", h("p", "Drop photos, videos, a folder of them, or one zip."));

  const suggested = freeName(folder ?? zip?.name.slice(0, -4) ?? "photos", datasets);
  const name = nameInput(suggested, { onfocus: () => name.select() });
  const [coordinates, asClasses] = [COORDINATES, FOLDERS].map((choices) =>
    select({ required: true }, choices),
  );
  const slots = { folders: h("div"), coordinates: h("div"), status: h("div") };
  // A folder of photos may hold some other JSON or table, which must not keep the photos out.
  const withLabels = h("input", {
    type: "checkbox",
    checked: labels.length > 0,
    disabled: !photos.length && !videos.length,
    onchange: () => askAboutFolders(droppedFolders()),
  });
  const answer = (control) => control.isConnected && control.value;
  const droppedFolders = () => (withLabels.checked ? [] : foldersOf(photos));
  let sent = null;

  function askAboutFolders(names) {
    fill(
      slots.folders,
      names.length > 1 && field("Are these folders classes?", asClasses, someOf(names)),
    );
  }

  async function submit() {
    if (zip) sent = { file: zip };
    else if (withLabels.checked) sent = joined([...photos, ...labels, ...(isSleap ? videos : [])]);
    else sent = answer(asClasses) === "true" ? joined(photos) : null;
    const fields = sent && {
      ...sent,
      coordinates: answer(coordinates),
      folders_as_classes: answer(asClasses),
    };
    const show = (share) => fill(slots.status, progressBar("Upload", share < 1 ? share : null));
    try {
      return await upload("v1/datasets", { name: name.value.trim(), ...fields }, show);
    } catch (error) {
      if (error.code === "folders_unconfirmed") {
        askAboutFolders(error.problem.folders);
        return STAY_OPEN;
      }
      if (COORDINATES_ADVICE.test(error.message)) {
        fill(slots.coordinates, field("The labels refer to", coordinates));
        error.message = error.message.replace(
          COORDINATES_ADVICE,
          "$1 what the labels refer to, above.",
        );
      }
      throw error;
    } finally {
      fill(slots.status);
    }
  }

  askAboutFolders(droppedFolders());
  const isKnown = (file) => isPhoto(file) || isVideo(file) || mayHoldLabels(file);
  const others = zip ? [] : files.filter((file) => !isKnown(file));
  const content = [
    (photos.length || !videos.length) && count(photos.length, "photo"),
    videos.length && `${count(videos.length, "video")} to take frames from`,
  ];
  const dataset = await ask(
    "New dataset",
    [
      h(
        "p.muted",
        zip ? `The photos and any labels in ${zip.name}.` : `${content.filter(Boolean).join(" and ")}.`,
      ),
      field("Name", name),
      labels.length > 0 && h("label.row", withLabels, `Import the labels in ${someNames(labels)}`),
      others.length > 0 &&
        notice("warn", `Left out, as neither photos nor labels: ${someNames(others)}`),
      Object.values(slots),
    ],
    { action: "Create", submit },
  );
  if (!dataset) return;
  if (dataset.warnings.length) await showRemarks(dataset);
  const unsent = [...(sent ? [] : photos), ...(isSleap && withLabels.checked ? [] : videos)];
  if (unsent.length) await addPhotos(dataset.name, unsent);
  location.hash = links.label(dataset.name);
}

export function showRemarks({ warnings }) {
  return tell(
    "Remarks from the import",
    bullets(warnings),
    h("p.small.muted", "They stay in the dataset's menu on the first page, and on its Train tab."),
  );
}

export async function exportDataset(name, format) {
  toast("Preparing the zip…");
  const headers = await download(
    path`v1/datasets/${name}/export?format=${format}`,
    `${name}-${format}.zip`,
  );
  if (headers.has("Partwise-Warnings"))
    tell("What this format can't hold", bullets(JSON.parse(headers.get("Partwise-Warnings"))));
}

/** The blob refers to the files, so they aren't held in memory. */
const joined = (files) => ({
  file: new Blob(files),
  listing: new Blob([JSON.stringify(files.map((file) => [pathOf(file), file.size]))]),
});

const someNames = (files) => someOf(files.map((file) => file.name));

const foldersOf = (files) =>
  [...new Set(files.map((file) => pathOf(file).split("/").at(-2)))].filter(Boolean);
