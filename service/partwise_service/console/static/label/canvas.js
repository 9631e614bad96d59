// Draws the editor's labels on the stage, and turns presses into its commands.

import { s } from "../lib/dom.js";
import { classColour, partColour, percent } from "../lib/format.js";
import {
  boxMark,
  haloMark,
  nameMark,
  partMark,
  partsOnTop,
  screenBox,
  titleMark,
  turnedBoxMark,
} from "../ui/marks.js";
import { boxBetween, boxOf, clamp, corners } from "./boxes.js";

const GRAB_PX = 11;
const DOUBLE_CLICK_PX = 6;
const MOST_NAMED = 8; // with more parts, numbers stand in for the names

export function labelMarks(editor, toScreen) {
  const marks = (editor.labels ?? []).map((label, index) => {
    const [objectClass, chosen] = [editor.classOf(label), index === editor.selected];
    const colour = classColour(editor.classes.indexOf(objectClass));
    const box = screenBox(boxOf(label, editor.photo), toScreen);
    const remark = editor.proposed
      ? ` ${percent(editor.proposed[index] ?? null)}`
      : label.ignored
        ? " (ignored)"
        : "";
    const handle = ({ x, y }) =>
      s("rect.handle", { x: x - 3.5, y: y - 3.5, width: 7, height: 7, stroke: colour });

    function part(each) {
      const [at, number] = [toScreen(each), objectClass.parts.indexOf(each.name)];
      const active = chosen && each.name === editor.part;
      return [
        active && haloMark(at),
        partMark(at, partColour(number), {
          hollow: each.visibility === "hidden",
          radius: chosen ? 4.5 : 3.5,
          classes: "movable",
        }),
        chosen &&
          nameMark(
            at,
            active || objectClass.parts.length <= MOST_NAMED ? each.name : number + 1,
            box,
          ),
      ];
    }

    const style = [editor.proposed && "dashed", !chosen && "faint"];
    const frame = [
      label.turned_box && turnedBoxMark(label.turned_box, toScreen, colour, style),
      (chosen || !label.turned_box) && boxMark(box, colour, style),
      titleMark(box, (label.individual ?? label.class) + remark, colour),
      chosen && editor.placing === null && corners(box).map(handle),
    ];
    return { frame, parts: label.parts.map(part) };
  });
  return partsOnTop(marks);
}

/** What a press at `point` of the photo will do, as the stage's `press` returns it. */
export function gesture(editor, scale, point, event, isRepeat) {
  const { photo, labels } = editor;
  const distance = (other) => scale * Math.hypot(other.x - point.x, other.y - point.y);
  const drop = () => editor.drop();
  const boxFrom = (anchor) => (to) => editor.dragBox(boxBetween(anchor, clamp(to, photo)));

  if (editor.boxing) return { drag: boxFrom(clamp(point, photo)), drop };

  const placing = editor.placing !== null;
  const [nearest] = (labels ?? [])
    .flatMap((label, index) =>
      label.parts.map((part) => ({ index, part, distance: distance(part) })),
    )
    .filter((each) => each.distance <= GRAB_PX && (!placing || each.index === editor.selected))
    .sort((a, b) => a.distance - b.distance);
  const dragPart = (to) => {
    if (placing) editor.part = nearest.part.name;
    editor.dragPart({ x: nearest.part.x + to.x - point.x, y: nearest.part.y + to.y - point.y });
  };

  // Parts may lie close together, so while one is wanted, a click places it even beside another.
  if (placing) {
    const inside = distance(clamp(point, photo)) <= GRAB_PX;
    const last = editor.placed();
    const again = isRepeat && last && distance(last) <= DOUBLE_CLICK_PX;
    return {
      drag: nearest && dragPart,
      drop,
      click: () => inside && !again && editor.place(point, event.shiftKey),
    };
  }
  if (nearest) {
    editor.select(nearest.index, nearest.part.name);
    return { drag: dragPart, drop };
  }
  const own = editor.label ? corners(boxOf(editor.label, photo)) : [];
  const corner = own.findIndex((each) => distance(each) <= GRAB_PX);
  if (corner >= 0) return { drag: boxFrom(own[(corner + 2) % 4]), drop };
  return { click: () => editor.select(smallestAround(editor, point) ?? editor.selected) };
}

function smallestAround({ labels, photo }, { x, y }) {
  return (labels ?? [])
    .map((label, index) => ({ index, ...boxOf(label, photo) }))
    .filter((box) => x >= box.x && y >= box.y && x <= box.x + box.width && y <= box.y + box.height)
    .sort((a, b) => a.width * a.height - b.width * b.height)[0]?.index;
}
