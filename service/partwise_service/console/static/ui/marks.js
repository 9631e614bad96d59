// The marks that are drawn on photos. Positions are the screen's.

import { s } from "../lib/dom.js";

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;

export function screenBox(box, toScreen) {
  const [near, far] = [toScreen(box), toScreen({ x: box.x + box.width, y: box.y + box.height })];
  return { ...near, width: far.x - near.x, height: far.y - near.y };
}

export const boxMark = (box, colour, classes) =>
  s("rect.outline", { ...box, rx: 3, stroke: colour, class: classes });

/** A disc, or a ring for a part that can't be seen. */
export function partMark({ x, y }, colour, { hollow, radius = 5, classes } = {}) {
  return s(
    "g.part",
    { transform: `translate(${x} ${y})`, class: classes },
    s("circle.shade", { r: radius }),
    s("circle", { r: radius, fill: hollow ? "none" : colour, stroke: colour }),
  );
}

export const haloMark = ({ x, y }, classes) =>
  s("circle.halo", { cx: x, cy: y, r: 12, class: classes });

/** A part's name, on the side away from the middle of its object's `box`, where there is room. */
export function nameMark({ x, y }, text, box) {
  const left = box && x < box.x + box.width / 2;
  return s(
    "text",
    { x: x + (left ? -15 : 15), y: y + 4, "text-anchor": left ? "end" : "start" },
    text,
  );
}

/** A tab on top of a box. */
export function titleMark(box, text, colour) {
  return s(
    "g.title",
    { transform: `translate(${box.x - 1} ${Math.max(box.y - 22, 0)})` },
    s("rect", { width: ruler.measureText(text).width + 12, height: 18, rx: 4, fill: colour }),
    s("text", { x: 6, y: 13 }, text),
  );
}

/** Orders objects' `{ frame, parts }`, so that one's title never hides another's part. */
export const partsOnTop = (objects) => [
  objects.map(({ frame }) => frame),
  objects.map(({ parts }) => parts),
];
