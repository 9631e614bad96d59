// A dataset's photos as images. They are fetched, because an <img> can't send the key.

import { api, path } from "./api.js";
import { h } from "./dom.js";

export const VIEW_SIDE = 2000; // a phone's photo of 4,000 pixels then decodes at half size
const THUMBNAIL_SIDE = 256;
const KEPT_PIXELS = 60e6;
const THUMBNAILS_AT_ONCE = 2; // leaves the browser's other connections free for the photo in view

const kept = new Map(); // the least recently used first
const waiting = [];
let fetching = 0;

/** A decoded <img> of a photo, at most `side` pixels long. Callers share it. */
export function photoImage(dataset, photo, side = VIEW_SIDE) {
  const id = `${photo.sha256}/${side}`;
  const zoom = Math.min(1, side / Math.max(photo.width, photo.height));
  const entry = kept.get(id) ?? {
    pixels: photo.width * photo.height * zoom ** 2,
    image: api
      .blob(path`v1/datasets/${dataset}/photos/${photo.id}/image?max_side=${side}`)
      .then(decode),
  };
  kept.delete(id);
  kept.set(id, entry);
  entry.image.catch(() => kept.delete(id));
  evict();
  return entry.image;
}

/** An <img> that fills itself, unless it has left the page by the time its turn comes. */
export function thumbnail(dataset, photo, side = THUMBNAIL_SIDE) {
  const element = h("img.thumbnail", { alt: "" });
  const load = async () => (element.src = (await photoImage(dataset, photo, side)).src);
  if (kept.has(`${photo.sha256}/${side}`)) load().catch(() => {});
  else {
    const seen = new IntersectionObserver((changes) => {
      if (!changes.some((change) => change.isIntersecting)) return;
      seen.disconnect();
      waiting.push(() => element.isConnected && load());
      takeTurn();
    });
    seen.observe(element);
  }
  return element;
}

/** Rejects if the browser can't show the file. The caller revokes the image's `src`. */
export async function decode(blob) {
  const image = h("img", { alt: "", draggable: "false", src: URL.createObjectURL(blob) });
  await image.decode();
  return image;
}

async function takeTurn() {
  if (fetching >= THUMBNAILS_AT_ONCE) return;
  fetching++;
  // A thumbnail that fails stays blank: opening its photo tells why.
  while (waiting.length) await Promise.resolve(waiting.shift()()).catch(() => {});
  fetching--;
}

function evict() {
  let pixels = 0;
  for (const entry of kept.values()) pixels += entry.pixels;
  for (const [id, entry] of kept) {
    if (pixels <= KEPT_PIXELS || kept.size <= 4) break;
    pixels -= entry.pixels;
    kept.delete(id);
    entry.image.then(
      (image) => URL.revokeObjectURL(image.src),
      () => {},
    );
  }
}
