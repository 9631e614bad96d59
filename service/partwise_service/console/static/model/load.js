// What the pages of a model share.

import { api, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { badge } from "../ui/parts.js";

/** The model, and one of its versions: by default, the one that it serves. */
export async function loadVersion(name, number) {
  const model = await api.get(path`v1/models/${name}`);
  const other = number && number !== model.version;
  return {
    model,
    version: other ? await api.get(path`v1/models/${name}/versions/${number}`) : model,
  };
}

export function versionTitle(model, version) {
  const serving = version.version === model.version;
  return h(
    "span.row",
    `Version ${version.version}`,
    serving && badge(model.pinned_version ? "Pinned" : "Serving", "accent"),
  );
}

/** The median, over all parts, of each one's median error as a share of the object's size. */
export function typicalError(heldOut) {
  const errors = heldOut.classes
    .flatMap((cls) => cls.parts.map((part) => part.error_share))
    .filter((error) => error !== null);
  return errors.sort((a, b) => a - b)[errors.length >> 1] ?? null;
}

export const isCategoriser = ({ options }) => options.kind === "categoriser";

/** The name of the dataset that a version was trained on, or null if that isn't here. */
export const datasetOf = (version) => (version.dataset_exists ? version.dataset : null);

/** Where a version came from, for a table. */
export const originOf = (version) =>
  datasetOf(version) ??
  h("span.muted", version.dataset ? `${version.dataset} (deleted)` : "Uploaded");

/** What training or uploading under a name does, given the model that has it now, if any. */
export function nameHint(model) {
  if (!model) return "The name becomes part of the endpoint's address.";
  const serving = model.pinned_version
    ? `It stays pinned to version ${model.pinned_version}.`
    : "Its endpoint serves that at once.";
  return `This model exists, so it gets a new version. ${serving}`;
}
