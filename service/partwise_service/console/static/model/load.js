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
    .flatMap((kind) => kind.parts.map((part) => part.error_share))
    .filter((error) => error !== null);
  return errors.sort((a, b) => a - b)[errors.length >> 1] ?? null;
}
