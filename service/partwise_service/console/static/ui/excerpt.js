// A small picture of labelled objects, cut from their photo.

import { h, s } from "../lib/dom.js";
import { classColour, partColour } from "../lib/format.js";
import { thumbnail } from "../lib/images.js";
import { boxMark, haloMark, partMark, screenBox } from "./marks.js";

const [WIDTH, HEIGHT] = [280, 170];

/** `ringed` names a part to point out. The picture spans the labels `framed`, or the whole photo. */
export function excerpt(dataset, photo, labels, classes, ringed, framed = labels) {
  const boxes = framed.length ? framed.map((label) => label.box) : [{ ...photo, x: 0, y: 0 }];
  const span = (start, length) => [
    Math.min(...boxes.map((b) => b[start])),
    Math.max(...boxes.map((b) => b[start] + b[length])),
  ];
  const [[left, right], [top, bottom]] = [span("x", "width"), span("y", "height")];
  const scale = 0.88 * Math.min(WIDTH / (right - left), HEIGHT / (bottom - top));
  const shift = {
    x: offset(WIDTH, scale * photo.width, (scale * (left + right)) / 2),
    y: offset(HEIGHT, scale * photo.height, (scale * (top + bottom)) / 2),
  };
  const toScreen = ({ x, y }) => ({ x: shift.x + scale * x, y: shift.y + scale * y });

  const whole = screenBox({ x: 0, y: 0, width: photo.width, height: photo.height }, toScreen);
  const image = thumbnail(dataset, photo, 1024);
  Object.assign(image.style, {
    left: `${(100 * whole.x) / WIDTH}%`,
    top: `${(100 * whole.y) / HEIGHT}%`,
    width: `${(100 * whole.width) / WIDTH}%`,
    height: `${(100 * whole.height) / HEIGHT}%`,
  });

  const marks = labels.map((label) => {
    const index = classes.findIndex((each) => each.name === label.class);
    const colour = (part) => partColour(classes[index]?.parts.indexOf(part.name) ?? -1);
    return [
      boxMark(screenBox(label.box, toScreen), classColour(index), "faint"),
      label.parts.map((part) => [
        part.name === ringed && haloMark(toScreen(part)),
        partMark(toScreen(part), colour(part), { radius: 3, hollow: part.visibility === "hidden" }),
      ]),
    ];
  });
  return h(
    ".excerpt",
    image,
    s("svg.marks", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-hidden": true }, marks),
  );
}

/** Where a picture starts in a window, so as to centre `middle` but leave no needless gap. */
function offset(window, picture, middle) {
  if (picture <= window) return (window - picture) / 2;
  return Math.min(0, Math.max(window - picture, window / 2 - middle));
}
