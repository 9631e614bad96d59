// The Try page's settings for gauging: a region to search, and a calibration for millimetres.

import { api, everything, form, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ask } from "../ui/dialogs.js";
import { boxMark, screenBox } from "../ui/marks.js";
import { button, field, nameInput, select } from "../ui/parts.js";

const SMALL = { look: ["quiet", "tight"] };

/** `onchange` is called when `query()`, the settings as a request's parameters, has changed. */
export async function gaugeFields(stage, onchange) {
  const node = h(".pad.field.ruled");
  let calibrations = await everything("v1/calibrations");
  const state = { calibration: "", region: null, drawing: false };

  function change(fields) {
    Object.assign(state, fields);
    draw();
    onchange();
  }

  async function calibrate() {
    const made = await calibrationDialog();
    if (!made) return;
    calibrations = await everything("v1/calibrations");
    change({ calibration: made.name });
  }

  stage.press = (start) =>
    state.drawing
      ? {
          drag(end) {
            state.region = between(start, end);
            stage.draw();
          },
          drop: () => change({ drawing: false }),
        }
      : {};

  function draw() {
    const { region, drawing, calibration } = state;
    const plane = calibrations.find(({ name }) => name === calibration)?.plane;
    const choices = [["", "None"], ...calibrations.map(({ name }) => [name, name])];
    const choose = ({ target }) => change({ calibration: target.value });
    fill(
      node,
      h(
        ".row",
        h("h3.grow", "Region"),
        drawing && h("span.small.muted", "Drag on the photo"),
        region || drawing
          ? button("Whole photo", () => change({ region: null, drawing: false }), SMALL)
          : button("Draw a region", () => draw((state.drawing = true)), SMALL),
      ),
      h(".row", h("h3.grow", "Calibration"), button("Calibrate", calibrate, SMALL)),
      calibrations.length > 0 &&
        select({ "aria-label": "Calibration", onchange: choose }, choices, calibration),
      plane && h("small", describe(plane)),
    );
  }

  draw();
  return {
    node,
    mark: (toScreen) =>
      state.region && boxMark(screenBox(state.region, toScreen), "#fff", "dashed"),
    query: () => ({
      ...(state.region && { region: Object.values(state.region).join(",") }),
      ...(state.calibration && { calibration: state.calibration }),
    }),
  };
}

function between(start, end) {
  const [x, y] = [Math.min(start.x, end.x), Math.min(start.y, end.y)].map(Math.round);
  const side = (from, to) => Math.max(Math.round(Math.abs(to - from)), 1);
  return { x, y, width: side(start.x, end.x), height: side(start.y, end.y) };
}

function describe({ width, height, error_mm: error }) {
  const accuracy =
    error === null
      ? "Four points can't show its error"
      : `Its error is ${error.toPrecision(2)} mm`;
  return `For photos of ${width}×${height}. ${accuracy}.`;
}

function calibrationDialog() {
  const length = () => h("input", { type: "number", min: 0, step: "any" });
  const name = nameInput("");
  const inputs = {
    image: h("input", { type: "file", required: true }),
    board: h("input", { placeholder: "9x7" }),
    square_mm: length(),
    marker_mm: length(),
    dictionary: h("input", { placeholder: "4X4_250" }),
    pairs: h("input", { type: "file" }),
  };
  const content = [
    field("Name", name, "It replaces a calibration of the same name."),
    field("Photo", inputs.image, "From the camera, with the board on the plane if you use one."),
    h(
      ".options",
      field("Squares", inputs.board),
      field("Side of a square, mm", inputs.square_mm),
      field("Side of a marker, mm", inputs.marker_mm, "Only for a ChArUco board."),
      field("Dictionary", inputs.dictionary),
    ),
    field("Pairs", inputs.pairs, "For a robot's frame: a CSV file of x, y in pixels, x, y in mm."),
  ];
  function submit() {
    const values = Object.entries(inputs).map(([key, each]) => [key, each.files?.[0] ?? each.value]);
    return api.put(path`v1/calibrations/${name.value.trim()}`, form(Object.fromEntries(values)));
  }
  return ask("Calibrate a plane", content, { action: "Calibrate", submit });
}
