// Training photos that went badly, each a link to its labels.

import { api, everything, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { links } from "../lib/links.js";
import { excerpt } from "../ui/excerpt.js";
import { datasetOf } from "./load.js";

const MOST_SHOWN = 8;

/** Each of `photos` has a `name`, a `remark`, and perhaps a `part` to ring. */
export function photoGallery(name, version, photos) {
  const gallery = h(".gallery", !photos.length && h("p", "None went wrong."));
  if (photos.length)
    figures(name, version, photos.slice(0, MOST_SHOWN)).then((all) => fill(gallery, all));
  return gallery;
}

/** The labels are those of the training. The pictures come from the dataset, if it still has them. */
async function figures(model, version, photos) {
  const dataset = datasetOf(version);
  const [taught, present] = dataset
    ? await Promise.all([
        api.get(path`v1/models/${model}/versions/${version.version}/labels`),
        everything(path`v1/datasets/${dataset}/photos?labelled=true`),
      ])
    : [{ photos: [] }, []];

  return photos.map(({ name, remark, part }) => {
    const then = taught.photos.find((photo) => photo.name === name);
    const now = present.find((photo) => photo.name === name && photo.sha256 === then?.sha256);
    const caption = [h(".clip.strong", name), h(".small.muted", remark)];
    if (!now) return h("div", h(".excerpt.absent.small", "Not in a dataset here"), caption);
    return h(
      "a",
      { href: links.label(dataset, now.id) },
      excerpt(dataset, now, then.labels, version.classes, part),
      caption,
    );
  });
}
