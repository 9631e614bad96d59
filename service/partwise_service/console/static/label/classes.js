// The dialog that names classes and their parts. Labels follow a renamed class or part.

import { api, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { classColour, partColour } from "../lib/format.js";
import { ask } from "../ui/dialogs.js";
import { button, iconButton, swatch } from "../ui/parts.js";

const INTRODUCTION =
  "A class is a kind of thing. Its parts are points that you can click on every one, such as a tip or a corner. With no parts, you draw boxes.";

/** Resolves to the changed dataset, or to undefined. */
export function editClasses(dataset) {
  const draft = (name = null) => ({ name: name ?? "", was: name });
  const newClass = () => ({ ...draft(), parts: [] });
  const classes = dataset.classes.map((kind) => ({
    ...draft(kind.name),
    parts: kind.parts.map(draft),
  }));
  if (!classes.length) classes.push(newClass());
  const [list, consent] = [h(".stack"), h("div")];
  const dropLabels = h("input", { type: "checkbox" });

  function draw(focus) {
    // Each class ends with a blank row, to type the next part into.
    for (const { parts } of classes) if (parts.at(-1)?.name !== "") parts.push(draft());
    fill(list, classes.map(classFields));
    list.querySelector(`[data-key="${focus}"]`)?.focus();
  }

  function input(item, key, label, placeholder, nextKey) {
    function onkeydown(event) {
      if (event.key !== "Enter" || !item.name) return; // Enter on a blank row saves
      event.preventDefault();
      draw(nextKey);
    }
    const oninput = ({ target }) => (item.name = target.value);
    return h("input.grow", {
      value: item.name,
      "aria-label": label,
      placeholder,
      maxlength: 200,
      "data-key": key,
      oninput,
      onkeydown,
    });
  }

  function classFields(kind, k) {
    const change = (edit, focus) => () => (edit(), draw(focus));
    const move = (from, to) =>
      change(() => kind.parts.splice(to, 0, ...kind.parts.splice(from, 1)), `${k}.${to}`);
    const partRow = (part, p) =>
      h(
        ".row.indent",
        swatch(partColour(p), p + 1),
        input(
          part,
          `${k}.${p}`,
          `Part ${p + 1} of class ${k + 1}`,
          "Name a part, then press Enter",
          `${k}.${p + 1}`,
        ),
        p === kind.parts.length - 1
          ? iconButton("plus", `Add a part to class ${k + 1}`, () =>
              draw(`${k}.${part.name ? p + 1 : p}`),
            )
          : [
              iconButton("up", `Move part ${p + 1} up`, move(p, p - 1), { disabled: p === 0 }),
              iconButton("down", `Move part ${p + 1} down`, move(p, p + 1), {
                disabled: p === kind.parts.length - 2,
              }),
              iconButton(
                "close",
                `Remove part ${p + 1}`,
                change(() => kind.parts.splice(p, 1), `${k}.${p}`),
              ),
            ],
      );
    return h(
      ".class-fields",
      h(
        ".row",
        swatch(classColour(k)),
        input(kind, `${k}`, `Name of class ${k + 1}`, "Name the thing, such as valve", `${k}.0`),
        iconButton(
          "trash",
          `Remove class ${k + 1}`,
          change(() => classes.splice(k, 1), 0),
        ),
      ),
      kind.parts.map(partRow),
    );
  }

  async function submit() {
    const change = {
      classes: edits(classes),
      revision: dataset.classes_revision,
      drop_labels: dropLabels.checked,
    };
    try {
      return await api.put(path`v1/datasets/${dataset.name}/classes`, change);
    } catch (error) {
      if (error.code === "stale_revision")
        throw new Error(
          "The classes were changed elsewhere. Reload the page, and edit them again.",
        );
      if (error.code !== "conflict") throw error;
      fill(consent, h("label.row", dropLabels, "Delete those labels for good"));
      throw new Error(error.message.split(" To rename,")[0]);
    }
  }

  draw();
  const add = button("Add a class", () => draw(classes.push(newClass()) - 1), { icon: "plus" });
  return ask("Classes and parts", [h("p.muted", INTRODUCTION), list, h(".row", add), consent], {
    action: "Save",
    submit,
  });
}

function edits(classes) {
  // A name that is left as it was keeps any spaces that an import gave it.
  const tidy = (item) => (item.name === item.was ? item.name : item.name.trim());
  return classes
    .map((kind) => ({ ...kind, parts: kind.parts.filter(tidy) }))
    .filter((kind) => tidy(kind) || kind.was !== null || kind.parts.length)
    .map((kind) => ({
      name: tidy(kind),
      parts: kind.parts.map(tidy),
      renamed_from: kind.was,
      renamed_parts: Object.fromEntries(
        kind.parts.filter((part) => part.was !== null).map((part) => [part.was, tidy(part)]),
      ),
    }));
}
