// The angles and sizes at which a model looks for each class.

import { h } from "../lib/dom.js";
import { card, table } from "../ui/parts.js";

/** For each class, its `name` and its `angles`, `sizes` and `mirrored` in words, where known. */
export function coverage({ details }) {
  // The kinds that scan with a window report theirs in another form.
  const scanned = Object.entries(details.object_size_px ?? {}).map(([name, size_px]) => ({
    name,
    size_px,
    angles: details.turning_classes?.includes(name) ? "Every quarter turn" : "As labelled",
  }));
  return (details.classes ?? scanned).map((cls) => ({
    name: cls.name,
    angles: cls.angles ?? anglesText(cls.angle_deg),
    sizes: cls.any_size
      ? `${cls.size_px[0]} px to the whole photo`
      : `${cls.size_px.map(Math.round).join(" to ")} px`,
    mirrored: { true: "Yes", false: "No" }[cls.mirrored],
  }));
}

export function coverageCard(report) {
  const classes = coverage(report);
  const mirrors = classes.some((cls) => cls.mirrored);
  const row = ({ name, angles, sizes, mirrored }) =>
    [h("strong", name), angles, sizes].concat(mirrors ? [mirrored] : []);
  return (
    classes.length > 0 &&
    card(
      "What it covers",
      h(
        "p.muted",
        "Objects outside these ranges may be missed. Sizes are lengths in photos like the labelled ones.",
      ),
      table(
        ["Class", "Angles", "Sizes"].concat(mirrors ? ["Mirror images"] : []),
        classes.map(row),
      ),
    )
  );
}

function anglesText([low, high]) {
  return high - low >= 360 ? "Any angle" : `${Math.round(low)}° to ${Math.round(high)}°`;
}
