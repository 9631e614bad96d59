// The labelling page: photos on the left, the stage in the middle, the guide on the right.

import { api, path } from "../lib/api.js";
import { fill, h, painted, update } from "../lib/dom.js";
import { acceptDrops, pickFiles } from "../lib/files.js";
import { links } from "../lib/links.js";
import { REPEATS, ignoreDoubleClicks } from "../ui/clicks.js";
import { confirmDeletion } from "../ui/dialogs.js";
import { icon } from "../ui/icons.js";
import { button, emptyState, iconButton, linkButton, menu } from "../ui/parts.js";
import { addPhotos } from "./adding.js";
import { editClasses } from "./classes.js";
import { Desk } from "./desk.js";
import { listenForKeys, showKeys } from "./keys.js";
import { assistantStatus, example, examplePhoto, guide, objects } from "./panel.js";

const SAVING = {
  saved: ["check", "Saved"],
  saving: [null, "Saving…"],
  failing: ["alert", "Not saved. Trying again…"],
  refused: ["alert", "Not saved"],
};

export async function labelPage({ name, number, reload }, signal) {
  const [dataset, queue] = await Promise.all([
    api.get(path`v1/datasets/${name}`),
    api.get(path`v1/datasets/${name}/assist/queue?limit=1`),
  ]);
  const slots = {
    tools: h(".toolbar"),
    saving: h(".saving.small", { role: "status" }),
    guide: h("div", { "aria-live": "polite" }),
    example: h("div"),
    objects: h(".objects"),
    assistant: h(".assistant"),
  };
  let drawn = {};
  const afresh = () => signal.aborted || reload();
  const wantedId = number ?? queue.items[0]?.id;
  const wanted = () => copy.photos.find((photo) => photo.id === wantedId);
  const listed = Promise.withResolvers();
  const draw = { editor: drawEditor, status: drawStatus, afresh };
  const desk = new Desk(dataset, signal, draw, () => {
    if (wantedId === undefined || wanted()) listed.resolve();
  });
  const { copy, editor, list, stage, saver, assistant } = desk;
  // The rest of a long list comes while the user works.
  await Promise.race([listed.promise, copy.readPhotos()]);

  // Each of these opens its dialog at once, about what is in view, even while saving has to wait.
  async function add(files) {
    if (!(await addPhotos(name, files))) return;
    if (!editor.photo) return afresh();
    stage.surface.focus();
    await copy.readPhotos();
    if (editor.objectClass) assistant.update();
  }

  async function changeClasses() {
    await editClasses(copy, saver);
    stage.surface.focus();
  }

  async function removePhoto() {
    const { photo } = editor;
    const text = `${photo.name} and its labels go for good.`;
    await confirmDeletion("Delete this photo?", text, () => desk.deletePhoto(photo));
    stage.surface.focus();
  }

  const addButton = (look) => button("Add photos", () => pickFiles(add), { icon: "upload", look });

  if (!copy.photos.length) {
    const text =
      "Drop photos or a folder here. About 20 that differ in angle, light and background make a good start.";
    return acceptDrops(
      h(".whole", emptyState("photo", "No photos yet", text, addButton("primary"))),
      add,
    );
  }

  const more = menu("More actions", [
    ["Clear this photo's labels", () => stage.size && editor.reset(null)],
    ["Delete this photo", removePhoto],
  ]);

  function drawEditor() {
    const { undo, redo } = editor.history;
    const empty = editor.labels?.length === 0;
    update(
      slots.tools,
      iconButton("left", "Previous photo", () => desk.step(-1), REPEATS),
      iconButton("right", "Next in the list", () => desk.step(1), REPEATS),
      h("h1.clip", editor.photo.name),
      slots.saving,
      h(".grow"),
      button("Box", () => editor.toggleBoxing(), {
        look: "quiet",
        icon: "box",
        "aria-pressed": editor.boxing,
        disabled: !editor.objectClass,
        title: "Draw the box (B)",
      }),
      button("Empty", () => stage.size && editor.reset(empty ? null : []), {
        look: "quiet",
        icon: "empty",
        "aria-pressed": empty,
        title: "The photo shows no object (E)",
      }),
      iconButton("undo", "Undo", () => editor.undo(), { ...REPEATS, disabled: !undo.length }),
      iconButton("redo", "Redo", () => editor.redo(), { ...REPEATS, disabled: !redo.length }),
      iconButton("keyboard", "Keyboard shortcuts", showKeys),
      more,
    );
    drawSaving();
    if (!editor.objectClass) return;
    update(slots.guide, guide(desk));
    // Buttons that look the same may stand for other classes now, so none of them is kept.
    if (drawn.classes !== editor.classes) fill(slots.objects);
    update(slots.objects, objects(editor, list.photos));
    const [photo, part] = [examplePhoto(editor, list.photos), editor.currentPart];
    const current = [copy.dataset.classes_revision, editor.objectClass.name, part];
    const now = {
      classes: editor.classes,
      example: JSON.stringify([photo?.id, photo?.revision, ...current]),
      row: JSON.stringify([editor.photo.id, editor.selected, ...current]),
    };
    if (now.example !== drawn.example) fill(slots.example, photo && example(editor, name, photo));
    if (now.example !== drawn.example || now.row !== drawn.row) showCurrentRow();
    drawn = now;
  }

  /** After the frame: scrolling lays the page out, which would hold up a new photo. */
  async function showCurrentRow() {
    await painted();
    slots.objects.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  function drawSaving() {
    const [mark, text] =
      editor.proposed && saver.status === "saved"
        ? [null, "Not accepted yet"]
        : SAVING[saver.status];
    update(slots.saving, h(".row", mark && icon(mark), text));
    slots.saving.dataset.status = saver.status;
  }

  function drawStatus() {
    drawSaving();
    if (!editor.objectClass) return;
    update(slots.assistant, assistantStatus(assistant));
    if (editor.photo) update(slots.guide, guide(desk));
  }

  const naming = h(
    ".guide.accent",
    h("h2", "What should it find?"),
    h("p", "Name the thing and its parts. Then click those parts in each photo."),
    h(".row", button("Name classes and parts", changeClasses, { look: "primary" })),
  );
  const page = h(
    ".workspace.labelling",
    { onchange: () => stage.surface.focus() },
    h(
      "aside.side",
      { "aria-label": "Photos" },
      h(".pad", list.filters),
      list.scroller,
      h(".foot.row", addButton(), linkButton(links.train(name), "Train", "primary")),
    ),
    h("section.middle", slots.tools, stage.node),
    h(
      "aside.side",
      { "aria-label": "Labels" },
      editor.objectClass
        ? [
            h(".pad", slots.guide),
            h(
              ".scroller.stack.panel",
              slots.example,
              h(
                ".row",
                h("h3.grow", "Objects"),
                button("Edit classes", changeClasses, { look: "quiet" }),
              ),
              slots.objects,
            ),
            h(".foot", slots.assistant),
          ]
        : h(".pad", naming),
    ),
  );
  stage.surface.autofocus = true;
  listenForKeys(desk, signal);

  // Once the page is in place, so that the list knows its height.
  requestAnimationFrame(() => {
    desk.open(wanted() ?? copy.photos[0]);
    if (editor.objectClass) assistant.update();
  });
  // Before the clicks that are ignored stop, since those move the focus too.
  page.addEventListener("click", backToStage, { capture: true });
  return acceptDrops(ignoreDoubleClicks(page), add);

  /** After a click on a control, Enter must mean "next photo" again. */
  function backToStage({ detail: clicks, target }) {
    if (
      clicks &&
      !target.closest("select, [popover]") &&
      !target.closest("button")?.popoverTargetElement
    )
      stage.surface.focus();
  }
}
