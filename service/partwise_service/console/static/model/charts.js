// The report's two charts.

import { h, s } from "../lib/dom.js";
import { partColour, percent } from "../lib/format.js";
import { swatch } from "../ui/parts.js";

const [WIDTH, HEIGHT, LEFT, TOP, RIGHT, BOTTOM] = [480, 320, 58, 14, 462, 276];
const TICKS = [0, 0.25, 0.5, 0.75, 1];
const LEAST_RANGE = 0.05; // so that small errors look small

export function errorBars(classes) {
  const range = Math.max(
    LEAST_RANGE,
    ...classes.flatMap((cls) => cls.parts.map((part) => part.error_share)),
  );
  const row = (part, index) => [
    h(".row", swatch(partColour(index)), h("span.clip", part.name)),
    h(".track", h("div", { style: { width: percent(part.error_share / range, 1) } })),
    h("span", percent(part.error_share, 1)),
    h("span.muted", part.error_px === null ? "" : `${part.error_px.toFixed(1)} px`),
  ];
  const shaped = classes.filter((cls) => cls.parts.length);
  return h(
    ".bars",
    shaped.map((cls) => [classes.length > 1 && h("h3", cls.name), cls.parts.map(row)]),
  );
}

export function curveChart(held, threshold) {
  if (!held.curve.length)
    return h("p", "Nothing was found in the held-out photos, so there is no curve.");
  const x = (recall) => LEFT + recall * (RIGHT - LEFT);
  const y = (precision) => BOTTOM - precision * (BOTTOM - TOP);
  const points = [{ ...held.curve[0], recall: 0 }, ...held.curve].map(
    (point) => `${x(point.recall)},${y(point.precision)}`,
  );
  const answers = held.found + held.false_alarms;
  const [recall, precision] = [
    held.found / (held.found + held.missed),
    answers ? held.found / answers : 1,
  ];
  const words = `At the model's threshold, ${percent(threshold)}, it finds ${percent(recall)} of the objects, and ${percent(precision)} of its answers are right.`;
  const describe = (point) =>
    `Threshold ${percent(point.confidence)}: recall ${percent(point.recall)}, precision ${percent(point.precision)}`;
  const leftward = recall > 0.4;

  const chart = s(
    "svg.chart",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": words },
    TICKS.map((tick) => [
      s("line", { x1: LEFT, x2: RIGHT, y1: y(tick), y2: y(tick) }),
      s("text", { x: LEFT - 8, y: y(tick) + 4, "text-anchor": "end" }, percent(tick)),
      s("text", { x: x(tick), y: BOTTOM + 18, "text-anchor": "middle" }, percent(tick)),
    ]),
    s(
      "text",
      { x: x(0.5), y: HEIGHT - 4, "text-anchor": "middle" },
      "Recall: objects that are found",
    ),
    s(
      "text",
      { transform: `translate(11 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" },
      "Precision: answers that are right",
    ),
    s("polygon.area", {
      points: [`${LEFT},${BOTTOM}`, ...points, `${x(held.curve.at(-1).recall)},${BOTTOM}`].join(
        " ",
      ),
    }),
    s("polyline", { points: points.join(" ") }),
    held.curve.map((point) =>
      s(
        "circle.probe",
        { cx: x(point.recall), cy: y(point.precision), r: 5 },
        s("title", describe(point)),
      ),
    ),
    s("circle.threshold", { cx: x(recall), cy: y(precision), r: 6 }),
    s(
      "text.strong",
      {
        x: x(recall) + (leftward ? -12 : 12),
        y: y(precision) + (precision > 0.2 ? 22 : -12),
        "text-anchor": leftward ? "end" : "start",
      },
      `Threshold ${percent(threshold)}`,
    ),
  );
  return [chart, h("p", words)];
}
