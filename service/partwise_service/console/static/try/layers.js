// Draws each layer of a detection: heat maps, part hypotheses, groups, and objects with pose.

import { h, s } from "../lib/dom.js";
import { classColour, partColour, percent } from "../lib/format.js";
import {
  boxMark,
  nameMark,
  partMark,
  partsOnTop,
  screenBox,
  titleMark,
  turnedBoxMark,
} from "../ui/marks.js";

const LOOSE = "#bec3cd";
const MOST_NAMED = 14; // more names would hide the photo
const NAMED_CONFIDENCE = 0.5;

export const LAYERS = {
  heat: ["Heat maps", "Where each part's classifier sees evidence of its part."],
  parts: [
    "Parts",
    "The peaks of the heat maps; larger is surer. White ones are parts that the model added itself.",
  ],
  groups: ["Groups", "Parts whose arrangement fits the class. Grey groups joined no object."],
  objects: [
    "Objects",
    "The answer. The arrow shows the angle against the usual view; a ring is a part placed unseen.",
  ],
};

export function palette(classes) {
  const index = (name) => classes.findIndex((cls) => cls.name === name);
  return {
    ofClass: (name) => classColour(index(name)),
    ofPart: (className, name) => partColour(classes[index(className)]?.parts.indexOf(name) ?? -1),
    isLearned(className, name) {
      const parts = classes[index(className)]?.parts ?? [];
      return parts.length > 0 && !parts.includes(name);
    },
  };
}

/** `objects` are those of the reply that reach the threshold. */
export function layerMarks(layer, { parts, groups }, objects, colours, toScreen) {
  const kept = new Set(objects.map((object) => object.id));
  const dot = (part) =>
    partMark(toScreen(part), colours.ofPart(part.class, part.name), {
      radius: 1.5 + 4 * part.confidence,
    });

  if (layer === "parts") {
    const named = parts
      .filter((part) => !part.learned && part.confidence >= NAMED_CONFIDENCE)
      .slice(0, MOST_NAMED);
    return [parts.toReversed().map(dot), named.map((part) => nameMark(toScreen(part), part.name))];
  }
  if (layer === "groups") {
    const byId = new Map(parts.map((part) => [part.id, part]));
    const shape = (group) => {
      const points = group.parts.map((id) => toScreen(byId.get(id))).map(({ x, y }) => `${x},${y}`);
      const colour = kept.has(group.object) ? colours.ofClass(group.class) : LOOSE;
      return s("polygon.group", {
        points: points.join(" "),
        stroke: colour,
        fill: colour,
        opacity: 0.25 + 0.75 * group.confidence,
      });
    };
    return [
      groups.toReversed().map(shape),
      [...new Set(groups.flatMap((group) => group.parts))].map((id) => dot(byId.get(id))),
    ];
  }
  if (layer !== "objects") return [];
  const named = objects.flatMap((object) => object.parts).length <= MOST_NAMED;
  return partsOnTop(
    objects.toReversed().map((object) => objectMark(object, colours, toScreen, named)),
  );
}

function objectMark(object, colours, toScreen, named) {
  const [colour, box, { x, y }] = [
    colours.ofClass(object.class),
    screenBox(object.box, toScreen),
    toScreen(object.pose),
  ];
  const length = Math.max(16, 0.22 * Math.max(box.width, box.height));
  const arrow = {
    d: `M-5 0h10M0 5V${-length}m-5 7 5-7 5 7`,
    transform: `translate(${x} ${y}) rotate(${object.pose.angle_deg})`,
  };
  const frame = [
    object.turned_box ? turnedBoxMark(object.turned_box, toScreen, colour) : boxMark(box, colour),
    s("path.arrow.shade", arrow),
    s("path.arrow", { ...arrow, stroke: colour }),
    titleMark(box, `${object.class} ${percent(object.confidence)}`, colour),
  ];
  const parts = object.parts.map((part) => [
    partMark(toScreen(part), colours.ofPart(object.class, part.name), {
      hollow: !part.seen,
      radius: 4,
    }),
    named && nameMark(toScreen(part), part.name, box),
  ]);
  return { frame, parts: s("g.found", parts) };
}

/** Each grey map as a canvas in its part's colour. They are laid over the photo as light. */
export function heatCanvases(maps, colours) {
  return Promise.all(
    maps.map(async ({ png, width, height, name, class: className }) => {
      const canvas = h("canvas.heat", { width, height });
      const brush = canvas.getContext("2d");
      const bytes = Uint8Array.from(atob(png), (letter) => letter.charCodeAt(0));
      const grey = await createImageBitmap(new Blob([bytes]));
      brush.drawImage(grey, 0, 0);
      Object.assign(brush, {
        globalCompositeOperation: "multiply",
        fillStyle: colours.ofPart(className, name),
      });
      brush.drawImage(grey, 0, 0); // squared, or the faint evidence of many maps adds up to fog
      brush.fillRect(0, 0, width, height);
      return { name, className, canvas, learned: colours.isLearned(className, name) };
    }),
  );
}
