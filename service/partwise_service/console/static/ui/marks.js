// The marks that are drawn on photos. Positions are the screen's.

import { s } from "../lib/dom.js";

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;

const [NAME_GAP_PX, NAME_HEIGHT_PX] = [13, 15];
// In gaps towards the preferred side and in lines down, best first.
const NAME_PLACES = [1, 2, 3].flatMap((gaps) =>
  [0, 1, -1, 2, -2, 3, -3].flatMap((down) => [gaps, -gaps].map((across) => [across, down])),
);
const names = new WeakMap();

export function screenBox(box, toScreen) {
  const [near, far] = [toScreen(box), toScreen({ x: box.x + box.width, y: box.y + box.height })];
  return { ...near, width: far.x - near.x, height: far.y - near.y };
}

export const boxMark = (box, colour, classes) =>
  s("rect.outline", { ...box, rx: 3, stroke: colour, class: classes });

/** The rectangle of an object's or a label's `turned_box`. */
export function turnedBoxMark(turned, toScreen, colour, classes) {
  const centre = { x: turned.centre_x, y: turned.centre_y };
  const { x, y, width, height } = screenBox({ ...turned, ...centre }, toScreen);
  return s(
    "g.turned",
    { transform: `translate(${x} ${y}) rotate(${turned.angle_deg})` },
    boxMark({ x: -width / 2, y: -height / 2, width, height }, colour, classes),
  );
}

/** A disc, or a ring for a part that can't be seen. */
export function partMark({ x, y }, colour, { hollow, radius = 5, classes } = {}) {
  return s(
    "g.part",
    { transform: `translate(${x} ${y})`, class: classes },
    s("circle.shade", { r: radius }),
    s("circle", { r: radius, fill: hollow ? "none" : colour, stroke: colour }),
  );
}

export const haloMark = ({ x, y }) => s("circle.halo", { cx: x, cy: y, r: 12 });

/** A part's name, if possible on the side away from the middle of its object's `box`. */
export function nameMark({ x, y }, text, box) {
  const mark = s("g.name", s("path.leader"), s("text", { "text-anchor": "middle" }, text));
  const side = box && x < box.x + box.width / 2 ? -1 : 1;
  names.set(mark, { x, y, side, width: ruler.measureText(text).width + 4 });
  return mark;
}

/** Puts each name under `svg` where it is in view, and covers no other name or named part. */
export function placeNames(svg, view) {
  const marks = [...svg.querySelectorAll(".name")];
  const taken = marks.map((mark) => ({ ...names.get(mark), width: 12, height: 12 }));
  const whole = { ...view, x: view.width / 2, y: view.height / 2 };
  for (const mark of marks) {
    const { x, y, side, width } = names.get(mark);
    const inView = overlap({ x, y, width: 1, height: 1 }, whole) > 0;
    let best = { cost: Infinity };
    for (const [across, down] of inView ? NAME_PLACES : NAME_PLACES.slice(0, 1)) {
      const [dx, dy] = [side * across * NAME_GAP_PX, down * NAME_HEIGHT_PX];
      const place = {
        x: x + dx + (Math.sign(dx) * width) / 2,
        y: y + dy,
        width,
        height: NAME_HEIGHT_PX,
      };
      const outside = width * NAME_HEIGHT_PX - overlap(place, whole);
      const cost = taken.reduce((sum, other) => sum + overlap(place, other), 3 * outside);
      if (cost < best.cost) best = { ...place, cost, dx, dy };
      if (cost < 1) break;
    }
    taken.push(best);
    const [leader, text] = mark.children;
    text.setAttribute("x", best.x);
    text.setAttribute("y", best.y + 4);
    const { dx, dy } = best;
    const rim = 6 / Math.hypot(dx, dy);
    if (dy || Math.abs(dx) > NAME_GAP_PX)
      leader.setAttribute("d", `M${x + rim * dx} ${y + rim * dy}L${x + dx} ${y + dy}`);
  }
}

/** The area that two rectangles share. Their `x` and `y` are their middles. */
function overlap(a, b) {
  const shared = (at, size) =>
    Math.max(0, Math.min(a[size], b[size], (a[size] + b[size]) / 2 - Math.abs(a[at] - b[at])));
  return shared("x", "width") * shared("y", "height");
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
