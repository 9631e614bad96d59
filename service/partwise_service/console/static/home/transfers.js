// Getting photos and labels into a dataset, and out.

import { api, download, form, path, upload } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { isPhoto, isZip, mayHoldLabels, pathOf } from "../lib/files.js";
import { count } from "../lib/format.js";
import { links } from "../lib/links.js";
import { ask, tell, tellList, toast } from "../ui/dialogs.js";
import { field, notice, progressBar } from "../ui/parts.js";

const COORDINATES = [
  ["upright", "The upright photos, as a viewer shows them"],
  ["stored", "The pixels as stored in the files"],
];

/** Asks for a name, makes a dataset of a zip, an unpacked export or photos, and opens it. */
export async function createDataset(files, folder, takenNames) {
  const zip = files.length === 1 && isZip(files[0]) ? files[0] : null;
  const [photos, labels] = [files.filter(isPhoto), files.filter(mayHoldLabels)];
  if (!zip && !photos.length && !labels.length)
    return tell("No photos there", h("p", "Drop photos, a folder of them, or one zip."));

  const wanted = folder ?? zip?.name.slice(0, -4) ?? "photos";
  const name = h("input", {
    value: freeName(wanted, takenNames),
    required: true,
    maxlength: 100,
    onfocus: () => name.select(),
  });
  const coordinates = h(
    "select",
    COORDINATES.map(([value, text]) => h("option", { value }, text)),
  );
  const [status, question] = [h("div"), h("div")];
  // A folder of photos may hold some other JSON or table, which must not keep the photos out.
  const withLabels = h("input", { type: "checkbox", disabled: !photos.length });
  withLabels.checked = labels.length > 0;
  let sent = null;

  async function submit() {
    const show = (share) => fill(status, progressBar("Upload", share < 1 ? share : null));
    try {
      sent = withLabels.checked ? joined([...photos, ...labels]) : zip && { file: zip };
      const fields = {
        name: name.value.trim(),
        ...sent,
        coordinates: sent && coordinates.isConnected && coordinates.value,
      };
      return await upload("v1/datasets", fields, sent ? show : () => {});
    } catch (error) {
      if (/\bcoordinates\b.*\bupright\b/.test(error.message))
        fill(question, field("The labels refer to", coordinates));
      throw error;
    } finally {
      fill(status);
    }
  }

  const others = zip ? [] : files.filter((file) => !isPhoto(file) && !mayHoldLabels(file));
  const dataset = await ask(
    "New dataset",
    [
      h(
        "p.muted",
        zip ? `The photos and any labels in ${zip.name}.` : `${count(photos.length, "photo")}.`,
      ),
      field("Name", name),
      labels.length > 0 && h("label.row", withLabels, `Import the labels in ${someNames(labels)}`),
      others.length > 0 &&
        notice("warn", `Left out, as neither photos nor labels: ${someNames(others)}`),
      question,
      status,
    ],
    { action: "Create", submit },
  );
  if (!dataset) return;
  if (dataset.warnings.length) await tellList("Imported, with some remarks", dataset.warnings);
  if (!sent) await addPhotos(dataset.name, photos);
  location.hash = links.label(dataset.name);
}

/** Uploads in order, under a dialog that can stop it, and then lists what was not added. */
export async function addPhotos(dataset, files) {
  const [photos, others] = [files.filter(isPhoto), files.filter((file) => !isPhoto(file))];
  const problems = others.length ? [leftOut(others)] : [];
  const status = h(".stack");
  let [done, stopped] = [0, false];
  ask("Adding photos", status, { cancel: "Stop" }).then(() => (stopped = true));
  for (const image of photos) {
    if (stopped) break;
    fill(
      status,
      progressBar("Upload", done / photos.length),
      h("p.muted.clip", `${done + 1} of ${photos.length}: ${image.name}`),
    );
    try {
      await api.post(path`v1/datasets/${dataset}/photos`, form({ image }));
    } catch (error) {
      problems.push(error.message);
      // Only a fault of this one file leaves hope for the rest.
      stopped ||= ![409, 413, 422].includes(error.status);
      if (stopped) break;
    }
    done++;
  }
  status.closest("dialog").close();
  if (done < photos.length)
    problems.push(
      `${count(photos.length - done, "photo")} not sent. Drop the same files again to add the rest.`,
    );
  if (problems.length) await tellList("Not everything was added", problems);
}

export async function exportDataset(name, format) {
  toast("Preparing the zip…");
  const headers = await download(
    path`v1/datasets/${name}/export?format=${format}`,
    `${name}-${format}.zip`,
  );
  if (headers.has("Partwise-Warnings"))
    tellList("What this format can't hold", JSON.parse(headers.get("Partwise-Warnings")));
}

function leftOut(files) {
  return `Left out, as not photos: ${someNames(files)}. To import labels, drop them with their photos on the first page.`;
}

/** The blob refers to the files, so they aren't held in memory. */
const joined = (files) => ({
  file: new Blob(files),
  listing: new Blob([JSON.stringify(files.map((file) => [pathOf(file), file.size]))]),
});

function someNames(files) {
  const names = files.slice(0, 3).map((file) => file.name);
  return names.join(", ") + (files.length > 3 ? ", …" : "");
}

function freeName(wanted, taken) {
  let name = wanted;
  for (let number = 2; taken.includes(name); number++) name = `${wanted} ${number}`;
  return name;
}
