// Fields for the finer training options, made from the service's own description of them.

import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { field } from "../ui/parts.js";

const ELSEWHERE = ["name", "dataset", "preset"];

/** `values()` gives the options that the user has changed. */
export function optionFields() {
  const [grid, changed] = [h(".options"), {}];

  function optionField([name, schema]) {
    const choices =
      schema.type === "boolean" ? [true, false] : (schema.enum ?? schema.anyOf?.[0].enum);
    const usual = [schema.default].flat()[0];
    const onchange = ({ target }) =>
      (changed[name] = choices ? choices[target.selectedIndex] : target.valueAsNumber);
    const control = choices
      ? h(
          "select",
          { onchange },
          choices.map((choice) => h("option", { selected: choice === usual }, `${choice}`)),
        )
      : h("input", {
          type: "number",
          required: true,
          value: usual,
          min: schema.minimum,
          max: schema.maximum,
          step: schema.type === "integer" ? 1 : "any",
          onchange,
        });
    return field(
      sentence(name.replaceAll("_", " ")),
      control,
      schema.description.replaceAll("`", ""),
    );
  }

  async function ontoggle() {
    if (grid.children.length) return;
    const { properties } = (await api.get("openapi.json")).components.schemas.TrainRequest;
    fill(
      grid,
      Object.entries(properties)
        .filter(([name]) => !ELSEWHERE.includes(name))
        .map(optionField),
    );
  }

  return {
    node: h("details", { ontoggle }, h("summary", "More options"), grid),
    values: () => changed,
  };
}
