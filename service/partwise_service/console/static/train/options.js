// Fields for the training options, made from the service's own description of them.

import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { field, segments, select } from "../ui/parts.js";

const PRESETS = {
  fast: "Seconds to train, and the quickest to detect.",
  accurate: "Places parts more closely. Trains and detects several times as slowly.",
  finetuned: "Also trains a network on your photos: about a minute a class, and more with many.",
};

const titleOf = (name) => sentence(name.replaceAll("_", " "));
// A list of one name equals that name.
const textOf = (value) => [value].flat().join(" + ");

/**
 * `inherit(options)` shows a model's options, under any that the user has changed. `values()`
 * gives those that the chosen kind uses and that differ from their defaults.
 */
export async function optionFields(onchange) {
  const { properties } = (await api.get("openapi.json")).components.schemas.TrainRequest;
  const [preset, summary, grid] = [h(".field"), h("summary"), h(".options")];
  const details = h("details", summary, grid);
  const changed = {};
  let inherited = {};

  const usual = (name) => properties[name].default ?? null;
  const value = (name) => ({ [name]: usual(name), ...inherited, ...changed })[name];
  const used = () =>
    Object.keys(properties).filter((name) => properties[name]["x-kinds"]?.includes(value("kind")));
  const unusual = () => used().filter((name) => textOf(value(name)) !== textOf(usual(name)));

  function choose(name, chosen) {
    changed[name] = chosen;
    draw();
    onchange();
  }

  function control(name) {
    const schema = { ...properties[name], ...properties[name].anyOf?.[0] };
    const choices = schema.type === "boolean" ? [true, false] : schema.enum;
    if (!choices && schema.type === "string") return namesInput(name);
    if (!choices) return numberInput(name, schema);
    // An inherited value may be none of them: several bases together, or none chosen.
    const extra = [usual(name), inherited[name] ?? usual(name)];
    const byText = new Map([...choices, ...extra].map((choice) => [textOf(choice), choice]));
    const onchange = ({ target }) => choose(name, byText.get(target.value));
    const texts = [...byText.keys()].map((text) => [text, text]);
    return select({ "data-key": name, onchange }, texts, textOf(value(name)));
  }

  function numberInput(name, schema) {
    return h("input", {
      type: "number",
      required: usual(name) !== null,
      value: value(name),
      min: schema.minimum,
      max: schema.maximum,
      step: schema.type === "integer" ? 1 : "any",
      oninput({ target }) {
        changed[name] = target.value === "" ? null : target.valueAsNumber;
        summarise();
      },
      // A browser can't point at a fault that is folded away, and then says nothing.
      oninvalid: () => (details.open = true),
    });
  }

  function namesInput(name) {
    return h("input", {
      value: [value(name)].flat().join(", "),
      oninput({ target }) {
        changed[name] = target.value.split(",").flatMap((each) => each.trim() || []);
        summarise();
      },
    });
  }

  function summarise() {
    const listed = unusual()
      .filter((name) => name !== "preset")
      .map((name) => `${titleOf(name).toLowerCase()} ${textOf(value(name))}`);
    fill(summary, "More options", listed.length > 0 && `: ${listed.join(", ")}`);
  }

  function draw() {
    const presets = properties.preset.enum.map((each) => [each, sentence(each)]);
    fill(
      preset,
      used().includes("preset") && [
        h("span", "Preset"),
        segments("Preset", presets, value("preset"), (chosen) => choose("preset", chosen)),
        h("small", PRESETS[value("preset")]),
      ],
    );
    const fieldOf = (name) =>
      field(titleOf(name), control(name), properties[name].description.replaceAll("`", ""));
    fill(
      grid,
      used()
        .filter((name) => name !== "preset")
        .map(fieldOf),
    );
    summarise();
  }

  return {
    node: [preset, details],
    inherit: (options) => draw((inherited = options)),
    values: () => Object.fromEntries(unusual().map((name) => [name, value(name)])),
  };
}
