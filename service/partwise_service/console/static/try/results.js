// Lists what a layer holds, beside the photo.

import { h } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";
import { notice, progressBar, swatch } from "../ui/parts.js";

const MOST_LISTED = 30;

const line = (colour, text, value) =>
  h(".row", swatch(colour), h("span.clip.grow", text), h("span.muted", value));

const millimetres = ({ x_mm: x, y_mm: y }) => `${x.toFixed(2)}, ${y.toFixed(2)} mm`;

export function objectList(objects, { objects: candidates, truncated }, colours) {
  if (!objects.length) {
    const best = candidates[0];
    return h(
      "p.muted",
      best
        ? `Nothing reaches the threshold. The best candidate is “${best.class}”, at ${percent(best.confidence)}.`
        : "Nothing was found.",
    );
  }
  const item = ({ pose, pose_3d: solid, visible_share: shown = null, ...object }) =>
    h(
      "details.object",
      h(
        "summary",
        line(colours.ofClass(object.class), h("strong", object.class), percent(object.confidence)),
        h(
          ".small.muted",
          `At ${Math.round(pose.x)}, ${Math.round(pose.y)} · turned ${Math.round(pose.angle_deg)}° · scale ${pose.scale.toFixed(2)}`,
        ),
        object.turned_box &&
          h(
            ".small.muted",
            `${object.turned_box.width.toFixed(1)} × ${object.turned_box.height.toFixed(1)} px`,
          ),
        object.plane &&
          h(".small", `${millimetres(object.plane)} · ${object.plane.angle_deg.toFixed(2)}°`),
        shown !== null && h(".small.muted", `${percent(shown)} of it is visible`),
        solid && h(".small.muted", describe3d(solid)),
      ),
      object.parts.map((part) =>
        line(
          colours.ofPart(object.class, part.name),
          part.plane ? `${part.name}: ${millimetres(part.plane)}` : part.name,
          `${part.seen ? "" : "unseen · "}${percent(part.confidence)}`,
        ),
      ),
    );
  // Those that were cut off score lowest, so none reaches a threshold that hides a listed one.
  const cutOff = truncated && objects.length === candidates.length;
  return [
    h("h3", count(objects.length, "object")),
    cutOff && notice("warn", "The photo has more objects than a reply may list."),
    objects.slice(0, MOST_LISTED).map(item),
  ];
}

function describe3d({ translation_mm: place, confidence = null, error_mm: error = null }) {
  const facts = [
    `In 3-D: ${place.map(Math.round).join(", ")} mm`,
    error !== null && `± ${error.toFixed(1)} mm`,
    confidence !== null && `${percent(confidence)} sure`,
  ];
  return facts.filter(Boolean).join(" · ");
}

export function partList(parts, colours) {
  const item = (part) =>
    line(
      colours.ofPart(part.class, part.name),
      `${part.class}: ${part.name}`,
      percent(part.confidence),
    );
  return [
    h("h3", count(parts.length, "hypothesis", "hypotheses")),
    parts.slice(0, MOST_LISTED).map(item),
  ];
}

export function groupList({ groups, parts }, colours) {
  const names = new Map(parts.map((part) => [part.id, part.name]));
  const item = (group) =>
    line(
      colours.ofClass(group.class),
      group.parts.map((id) => names.get(id)).join(", "),
      percent(group.confidence),
    );
  return [h("h3", count(groups.length, "group")), groups.slice(0, MOST_LISTED).map(item)];
}

/** Choosing a map shows it alone. `chosen` is its index, or null for all. */
export function heatList(maps, chosen, colours, choose) {
  const item = (index, ...content) =>
    h(
      "button.plain.part-row",
      {
        type: "button",
        "aria-current": index === chosen,
        "data-key": `map ${index}`,
        onclick: () => choose(index),
      },
      content,
    );
  const named = ({ className, name }, index) =>
    item(index, swatch(colours.ofPart(className, name)), h("span.clip", `${className}: ${name}`));
  return h("div", item(null, "All named parts"), maps.map(named));
}

export function classList(classes, colours) {
  const item = (each) =>
    h(
      ".field",
      line(colours.ofClass(each.class), each.class, percent(each.confidence)),
      progressBar(each.class, each.confidence),
    );
  return classes.slice(0, MOST_LISTED).map(item);
}
