// The panel beside the photo: what to do next, the objects and their parts.

import { h } from "../lib/dom.js";
import { classColour, count, partColour, percent } from "../lib/format.js";
import { forPeople } from "../lib/messages.js";
import { REPEATS } from "../ui/clicks.js";
import { ask } from "../ui/dialogs.js";
import { excerpt } from "../ui/excerpt.js";
import { icon } from "../ui/icons.js";
import { badge, button, iconButton, progressBar, swatch } from "../ui/parts.js";

const MOST_CLASS_BUTTONS = 4;

/** Says what the next step is, and offers it. */
export function guide({ editor, assistant, isUnseen, accept, next }) {
  const { objectClass, labels, placing } = editor;
  const review = assistant.reviewOf(editor.photo);
  const step = (tone, title, text, ...actions) =>
    h(".guide", { class: tone }, h("h2", title), h("p", text), h(".row.wrap", actions));
  const onward = (text) =>
    button(text, next, { look: "primary", shortcut: "↵", "data-key": "next", disabled: isUnseen });

  if (editor.boxing)
    return step(
      "accent",
      ["Drag a box around the ", h("em", objectClass.name)],
      "From one corner to the opposite one.",
    );
  if (placing !== null) {
    const title = [
      "Click ",
      swatch(
        partColour(objectClass.parts.indexOf(placing)),
        objectClass.parts.indexOf(placing) + 1,
      ),
      h("em", placing),
    ];
    const skip = button("Skip this part", () => editor.skip(), { shortcut: "S", ...REPEATS });
    return step("accent", title, "Covered? Shift-click where it must be.", skip);
  }
  if (editor.proposed) {
    const discard = button("Discard", () => editor.reset(null), { shortcut: "X" });
    const stay = button("Accept and add more", accept, { shortcut: "A", disabled: isUnseen });
    const text = "It trains nothing until you accept it. A correction accepts it too.";
    return step(
      "model",
      ["Proposal", !isUnseen && badge("Model-labelled", "model")],
      text,
      onward("Accept"),
      discard,
      stay,
    );
  }
  if (review) return step("warn", "Worth a second look", review.detail, onward("These are right"));
  if (!labels)
    return step(
      null,
      "Not labelled",
      "Add an object, or mark the photo as empty.",
      onward("Next photo"),
    );
  if (!labels.length)
    return step(
      null,
      "Marked as empty",
      "It teaches the model what to pass over.",
      onward("Next photo"),
    );
  return step(
    null,
    "Labelled",
    "Drag a part to correct it. Give every object in the photo a label.",
    onward("Next photo"),
  );
}

/** Another photo, in which the editor's class and part are labelled. */
export function examplePhoto(editor, photos) {
  return photos.find((photo) => photo !== editor.photo && exampleLabel(editor, photo));
}

function exampleLabel(editor, photo) {
  const name = editor.currentPart;
  const has = (label) => name === null || label.parts.some((part) => part.name === name);
  return photo.labels?.find(
    (label) => label.class === editor.objectClass.name && label.box && has(label),
  );
}

export function example(editor, dataset, photo) {
  const name = editor.currentPart;
  const picture = excerpt(dataset, photo, [exampleLabel(editor, photo)], editor.classes, name);
  return h(
    "figure",
    picture,
    h(
      "figcaption.small.muted.clip",
      `Example: “${name ?? editor.objectClass.name}” in ${photo.name}`,
    ),
  );
}

/** `photos` are the dataset's, whose individuals' names are offered. */
export function objects(editor, photos) {
  const starting = !editor.label && (editor.placing !== null || editor.boxing);
  const isSeveral =
    editor.label?.individual ||
    photos.some(({ labels }) => labels?.filter((l) => l.class === editor.label?.class).length > 1);
  const item = (objectClass, open, title, ...actions) =>
    h(
      ".object",
      { class: open && "open" },
      h(".row", swatch(classColour(editor.classes.indexOf(objectClass))), title, actions),
      open && partRows(editor),
      open && editor.label && isSeveral && individualChooser(editor, photos),
    );
  const existing = (label, index) => {
    const objectClass = editor.classOf(label);
    const tally =
      objectClass.parts.length > 0 &&
      h("span.muted", `${label.parts.length}/${objectClass.parts.length}`);
    const title = h(
      "button.plain.grow",
      { type: "button", "data-key": `object ${index}`, onclick: () => editor.select(index) },
      h("span.clip.strong", label.class),
      label.individual && h("span.clip", label.individual),
      tally,
    );
    return item(
      objectClass,
      index === editor.selected,
      title,
      iconButton("trash", `Remove ${label.class} ${index + 1}`, () => editor.removeObject(index)),
    );
  };
  return [
    editor.labels?.map(existing),
    starting &&
      item(
        editor.objectClass,
        true,
        h(".plain.grow", h("span.clip.strong", editor.objectClass.name), h("span.muted", "new")),
      ),
    h(".row.wrap", adders(editor)),
  ];
}

/** Says which one of its class the selected object is. Its track in a video keeps the name. */
function individualChooser(editor, photos) {
  const labels = photos.flatMap((photo) => photo.labels ?? []);
  const known = labels.filter((label) => label.class === editor.label.class && label.individual);
  const names = [...new Set(known.map((label) => label.individual))].sort();
  async function choose(index) {
    if (index !== names.length) return editor.nameIndividual(names[index] ?? "");
    const field = h("input", { "aria-label": "Name", required: true, maxlength: 200 });
    const text = h("p.muted", "Such as male or female. Use one name for one animal in every photo.");
    if (await ask("Which individual is it?", [text, field], { action: "Name it" }))
      editor.nameIndividual(field.value);
  }
  const choices = [...names, "Another name…", "No name"];
  return h(".row.part-actions", chooser("Individual…", choices, choose));
}

function adders(editor) {
  const { classes } = editor;
  const add = (objectClass, index) =>
    button(objectClass.name, () => editor.startObject(objectClass), {
      icon: "plus",
      shortcut: `${index + 1}`,
      "aria-label": `Add ${objectClass.name}`,
    });
  if (classes.length <= MOST_CLASS_BUTTONS) return classes.map(add);
  return chooser(
    "Add an object…",
    classes.map((each) => each.name),
    (index) => editor.startObject(classes[index]),
  );
}

function partRows(editor) {
  const row = (name, index) => {
    const part = editor.placed(name);
    const waiting =
      editor.placing !== null && index > editor.objectClass.parts.indexOf(editor.placing);
    const state =
      name === editor.placing ? "next" : part ? part.visibility : waiting ? "" : "skipped";
    const current = name === editor.currentPart;
    return h(
      "button.plain.part-row",
      {
        type: "button",
        class: !part && "unplaced",
        "aria-current": current,
        "data-key": `part ${index}`,
        onclick: () => editor.choosePart(name),
      },
      swatch(partColour(index), index + 1),
      h("span.clip.grow", name),
      state === "visible" ? icon("check") : h("span.small.muted", state),
    );
  };
  return [editor.objectClass.parts.map(row), editor.placed() && partActions(editor)];
}

function partActions(editor) {
  const others = editor.objectClass.parts.filter((name) => name !== editor.part);
  const hidden = editor.placed().visibility === "hidden";
  return h(
    ".row.wrap.part-actions",
    { role: "group", "aria-label": `Part ${editor.part}` },
    editor.placing !== null && h("span.small.muted.clip", `${editor.part}:`),
    button("Hidden", () => editor.toggleHidden(), { shortcut: "H", "aria-pressed": hidden }),
    editor.placing === null && button("Remove", () => editor.remove()),
    editor.placing === null &&
      others.length > 0 &&
      chooser("Swap with…", others, (index) => editor.swapParts(editor.part, others[index])),
  );
}

function chooser(prompt, names, choose) {
  const onchange = ({ target }) => {
    const index = target.selectedIndex - 1;
    target.selectedIndex = 0;
    choose(index);
  };
  return h(
    "select",
    { "aria-label": prompt, onchange },
    [prompt, ...names].map((name) => h("option", name)),
  );
}

export function assistantStatus(assistant) {
  const { model, job } = assistant.state;
  const line = (text, ...more) => [
    h(".row", icon("spark"), h("strong.grow", "Assistant")),
    h("p.small.muted", text),
    more,
  ];
  const retry = button("Try again", () => assistant.update());
  if (assistant.obstacle)
    return line(
      assistant.obstacle.message,
      assistant.obstacle.code !== "too_few_examples" && retry,
    );
  if (job?.status === "failed") return line(forPeople(job.error), retry);
  if (assistant.isWorking) {
    const doing =
      job.stage === "ranking"
        ? "Finding the photos that it is least sure of"
        : `Learning from ${count(job.photos, "photo")}`;
    return line(
      job.status === "queued" ? "Waiting for a worker." : `${doing}: ${percent(job.progress)}.`,
      progressBar("Assistant", job.progress),
    );
  }
  return line(
    model ? `Proposing from ${count(model.trained_photos, "labelled photo")}.` : "Starting.",
  );
}
