// Adds photos to a dataset, and says what became of each.

import { api, form, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { isPhoto, isVideo } from "../lib/files.js";
import { count } from "../lib/format.js";
import { ask, tell, toast } from "../ui/dialogs.js";
import { bullets, progressBar } from "../ui/parts.js";

const MOST_SHOWN = 5; // a longer list starts folded

/**
 * Uploads in order, under a dialog that can stop it. A video gives the frames that differ most.
 * Resolves to the number of photos added.
 */
export async function addPhotos(dataset, files) {
  const isWanted = (file) => isPhoto(file) || isVideo(file);
  const [photos, others] = [files.filter(isWanted), files.filter((file) => !isWanted(file))];
  const [renamed, duplicates, refused] = [[], [], []];
  const status = h(".stack");
  let [sent, added, stopped, failure] = [0, 0, false, null];
  ask("Adding photos", status, { cancel: "Stop", holdsWork: () => !stopped }).then(
    () => (stopped = true),
  );
  for (const image of photos) {
    if (stopped || failure) break;
    fill(
      status,
      progressBar("Upload", sent / photos.length),
      h("p.muted.clip", `${sent + 1} of ${photos.length}: ${image.name}`),
    );
    try {
      if (isVideo(image)) {
        const frames = await api.post(path`v1/datasets/${dataset}/frames`, form({ file: image }));
        added += frames.photos.length;
        if (frames.already_there)
          duplicates.push(`The dataset has ${count(frames.already_there, "frame")} of ${image.name}.`);
      } else {
        const { name } = await api.post(path`v1/datasets/${dataset}/photos`, form({ image }));
        added++;
        if (name !== image.name) renamed.push(`${image.name} is now ${name}`);
      }
    } catch (error) {
      if (error.code === "name_taken") duplicates.push(error.message);
      // Only a fault of this one file leaves hope for the rest.
      else if ([413, 422].includes(error.status)) refused.push(error.message);
      else failure = error.message;
    }
    if (!failure) sent++;
  }
  stopped = true;
  status.closest("dialog").close();

  const notPhotos = others.map((file) => file.name);
  const remarks = [
    lines(`${count(renamed.length, "photo")} renamed, as the name was taken`, renamed),
    lines(`${count(duplicates.length, "duplicate")} left out`, duplicates),
    lines(`${count(refused.length, "photo")} refused`, refused),
    lines(
      `${count(others.length, "other file")} left out`,
      notPhotos,
      "To import labels, drop them with their photos on the first page.",
    ),
    lines(
      `${count(photos.length - sent, "photo")} not sent`,
      photos.slice(sent).map((file) => file.name),
      `${failure ?? ""} Drop the same files again to add the rest.`,
    ),
  ].filter(Boolean);
  const title = `Added ${count(added, "photo")}`;
  if (remarks.length) await tell(title, remarks);
  else toast(`${title}.`);
  return added;
}

function lines(title, items, advice) {
  if (!items.length) return null;
  return h(
    ".outcome",
    h("details", { open: items.length <= MOST_SHOWN }, h("summary.strong", title), bullets(items)),
    advice && h("p.small.muted", advice),
  );
}
