// Files that the user drops or picks.

import { h } from "./dom.js";

const PHOTO = /\.(jpe?g|jpe|jfif|png|tiff?|webp|bmp|avif|hei[cf]|p[gp]m)$/i;
const LABELS = /\.(json|xml|[ct]sv|tps|txt|ya?ml|names|slp)$/i;
const VIDEO = /\.(mp4|m4v|mov|avi|mkv|webm|wmv|mpe?g|mts|h264)$/i;
const CLUTTER = /^(\.|thumbs\.db$|desktop\.ini$)/i;
const byName = new Intl.Collator("en", { numeric: true }).compare;
const paths = new WeakMap();

export const isZip = (file) => /\.zip$/i.test(file.name);
export const isBundle = (file) => /\.safetensors$/i.test(file.name);
export const isPhoto = (file) => PHOTO.test(file.name) || file.type.startsWith("image/");
export const isVideo = (file) => VIDEO.test(file.name);
export const mayHoldLabels = (file) => LABELS.test(file.name);

/** Where a file lay among what was dropped: "set/images/1.jpg". */
export const pathOf = (file) => paths.get(file) ?? file.name;

/** Calls `take(files, folderName)` with what is dropped on an element, folders unpacked. */
export function acceptDrops(element, take) {
  const mark = (on) => element.classList.toggle("dropping", on);
  element.addEventListener("dragover", (event) => mark(event.dataTransfer.types.includes("Files")));
  element.addEventListener("dragleave", () => mark(false));
  element.addEventListener("drop", async (event) => {
    mark(false);
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const entries = items.map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
    const files = tidy(await unpack(entries));
    if (files.length) take(files, entries.find((entry) => entry.isDirectory)?.name);
  });
  return element;
}

/** Opens the file picker. */
export function pickFiles(take, { multiple = true } = {}) {
  const input = h("input", {
    type: "file",
    multiple,
    onchange: () => take(tidy(sorted([...input.files]))),
  });
  input.click();
}

// By name, with numbers as numbers: a video's frames must stay in order for the held-out pass.
const sorted = (named) => named.sort((a, b) => byName(a.name, b.name));

const tidy = (files) => files.filter((file) => !CLUTTER.test(file.name));

async function unpack(entries) {
  const files = [];
  for (const entry of tidy(sorted(entries))) {
    if (entry instanceof File) files.push(entry);
    else if (entry.isFile) files.push(await fileOf(entry));
    else files.push(...(await unpack(await children(entry))));
  }
  return files;
}

async function fileOf(entry) {
  const file = await new Promise((...settle) => entry.file(...settle));
  paths.set(file, entry.fullPath.slice(1));
  return file;
}

async function children(folder) {
  const [reader, all] = [folder.createReader(), []];
  for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length;)
    all.push(...some);
  return all;
}
