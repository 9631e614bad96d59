// The dialog that names classes and their parts. Labels follow a renamed class or part.

import { api } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { classColour, partColour } from "../lib/format.js";
import { STAY_OPEN, ask } from "../ui/dialogs.js";
import { button, iconButton, notice, swatch } from "../ui/parts.js";

const INTRODUCTION =
  "A class is a kind of thing. Its parts are points that you can click on every one, such as a tip or a corner. With no parts, you draw boxes.";
const STALE = "The classes were changed elsewhere meanwhile. Cancel, and edit them again.";
const AFTERMATH =
  "A photo that loses all its objects becomes unlabelled. In one that keeps others, the removed ones count as background.";

/** Resolves once the dialog is closed, and `copy` has the classes as they are then. */
export async function editClasses(copy, saver) {
  const { dataset } = copy;
  const draft = (name = null) => ({ name: name ?? "", was: name });
  const newClass = () => ({ ...draft(), parts: [] });
  const classes = dataset.classes.map((objectClass) => ({
    ...draft(objectClass.name),
    parts: objectClass.parts.map(draft),
  }));
  if (!classes.length) classes.push(newClass());
  const original = JSON.stringify(edits(classes));
  const [list, question] = [h(".stack", { oninput: withdrawQuestion }), h(".stack")];
  /** `{ warning, box }` while the user is asked to agree to a deletion. */
  let asked = null;

  function withdrawQuestion() {
    asked = null;
    fill(question);
  }

  function draw(focus) {
    withdrawQuestion();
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

  function classFields(objectClass, k) {
    const change = (edit, focus) => () => (edit(), draw(focus));
    const move = (from, to) =>
      change(
        () => objectClass.parts.splice(to, 0, ...objectClass.parts.splice(from, 1)),
        `${k}.${to}`,
      );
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
        p === objectClass.parts.length - 1
          ? iconButton("plus", `Add a part to class ${k + 1}`, () =>
              draw(`${k}.${part.name ? p + 1 : p}`),
            )
          : [
              iconButton("up", `Move part ${p + 1} up`, move(p, p - 1), { disabled: p === 0 }),
              iconButton("down", `Move part ${p + 1} down`, move(p, p + 1), {
                disabled: p === objectClass.parts.length - 2,
              }),
              iconButton(
                "close",
                `Remove part ${p + 1}`,
                change(() => objectClass.parts.splice(p, 1), `${k}.${p}`),
              ),
            ],
      );
    return h(
      ".class-fields",
      h(
        ".row",
        swatch(classColour(k)),
        input(
          objectClass,
          `${k}`,
          `Name of class ${k + 1}`,
          "Name the thing, such as valve",
          `${k}.0`,
        ),
        iconButton(
          "trash",
          `Remove class ${k + 1}`,
          change(() => classes.splice(k, 1), 0),
        ),
      ),
      objectClass.parts.map(partRow),
    );
  }

  async function submit() {
    const change = { classes: edits(classes), revision: dataset.classes_revision };
    const unnamed = classes.findIndex((each) => !each.name.trim() && edits([each]).length);
    if (unnamed >= 0) throw new Error(`Give class ${unnamed + 1} a name, or remove it.`);
    await saver.flush();
    const put = (drop_labels) => api.put(`${copy.address}/classes`, { ...change, drop_labels });
    try {
      // Consent holds for one warning, so first see whether the warning is still that one.
      await put(false).catch((error) =>
        asked?.box.checked && asked.warning === error.message ? put(true) : Promise.reject(error),
      );
    } catch (error) {
      if (error.code === "stale_revision") throw new Error(STALE);
      if (error.code !== "conflict") throw error;
      asked = { warning: error.message, box: h("input", { type: "checkbox" }) };
      const losesClass = dataset.classes.some(
        ({ name }) => !classes.some(({ was }) => was === name),
      );
      fill(
        question,
        notice("bad", error.message, losesClass && ` ${AFTERMATH}`),
        h("label.row", asked.box, "Delete those labels for good"),
      ).scrollIntoView({ block: "center" });
      return STAY_OPEN;
    }
    // Before the dialog closes, so that the next click has the new classes.
    await copy.readClasses().catch(() => {});
    return true;
  }

  draw();
  const add = button("Add a class", () => draw(classes.push(newClass()) - 1), { icon: "plus" });
  const content = [h("p.muted", INTRODUCTION), list, h(".row", add), question];
  const holdsWork = () => JSON.stringify(edits(classes)) !== original;
  if (!(await ask("Classes and parts", content, { action: "Save", submit, holdsWork })))
    await copy.readClasses().catch(() => {});
}

function edits(classes) {
  // A name that is left as it was keeps any spaces that an import gave it.
  const tidy = (item) => (item.name === item.was ? item.name : item.name.trim());
  return classes
    .map((objectClass) => ({ ...objectClass, parts: objectClass.parts.filter(tidy) }))
    .filter(
      (objectClass) => tidy(objectClass) || objectClass.was !== null || objectClass.parts.length,
    )
    .map((objectClass) => ({
      name: tidy(objectClass),
      parts: objectClass.parts.map(tidy),
      renamed_from: objectClass.was,
      renamed_parts: Object.fromEntries(
        objectClass.parts.filter((part) => part.was !== null).map((part) => [part.was, tidy(part)]),
      ),
    }));
}
