// The labelling page: photos on the left, the stage in the middle, the guide on the right.

import { addPhotos } from "../home/transfers.js";
import { api, pages, path } from "../lib/api.js";
import { fill, h, update } from "../lib/dom.js";
import { acceptDrops, pickFiles } from "../lib/files.js";
import { links } from "../lib/links.js";
import { confirmDeletion } from "../ui/dialogs.js";
import { icon } from "../ui/icons.js";
import { button, emptyState, iconButton, linkButton, menu } from "../ui/parts.js";
import { editClasses } from "./classes.js";
import { Desk } from "./desk.js";
import { listenForKeys, showKeys } from "./keys.js";
import { assistantStatus, example, examplePhoto, guide, objects } from "./panel.js";

const SAVING = {
  saved: ["check", "Saved"],
  saving: [null, "Saving…"],
  failing: ["alert", "Not saved. Trying again…"],
};

export async function labelPage({ name, number, reload }, signal) {
  const photoPages = pages(path`v1/datasets/${name}/photos`);
  const [dataset, first, queue] = await Promise.all([
    api.get(path`v1/datasets/${name}`),
    photoPages.next(),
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
  const desk = new Desk(dataset, signal, {
    editor: drawEditor,
    status: drawStatus,
    afresh: reload,
  });
  const { editor, list, stage, saver, assistant } = desk;

  // These change what the page was built from, so it is built again.
  const afresh =
    (action) =>
    async (...given) => {
      await saver.settled;
      if ((await action(...given)) !== undefined) reload();
    };
  const add = afresh((files) => addPhotos(name, files).then(() => true));
  const changeClasses = afresh(() => editClasses(dataset));
  const removePhoto = afresh(() =>
    confirmDeletion(
      "Delete this photo?",
      `${editor.photo.name} and its labels go for good.`,
      async () => {
        await api.delete(path`v1/datasets/${name}/photos/${editor.photo.id}`);
        history.replaceState(
          null,
          "",
          links.label(name, (list.neighbour(1) ?? list.neighbour(-1))?.id),
        );
        return true;
      },
    ),
  );
  const addButton = (look) => button("Add photos", () => pickFiles(add), { icon: "upload", look });

  if (!first.value.length) {
    const text =
      "Drop photos or a folder here. About 20 that differ in angle, light and background make a good start.";
    return acceptDrops(
      h(".whole", emptyState("photo", "No photos yet", text, addButton("primary"))),
      add,
    );
  }

  const more = menu("More actions", [
    ["Clear this photo's labels", () => editor.reset(null)],
    ["Delete this photo", removePhoto],
  ]);

  function drawEditor() {
    const { undo, redo } = editor.history;
    const empty = editor.labels?.length === 0;
    update(
      slots.tools,
      iconButton("left", "Previous photo", () => desk.step(-1)),
      iconButton("right", "Next in the list", () => desk.step(1)),
      h("h1.clip", editor.photo.name),
      slots.saving,
      h(".grow"),
      button("Box", () => editor.toggleBoxing(), {
        look: "quiet",
        icon: "box",
        "aria-pressed": editor.boxing,
        disabled: !editor.kind,
        title: "Draw the box (B)",
      }),
      button("Empty", () => editor.reset(empty ? null : []), {
        look: "quiet",
        icon: "empty",
        "aria-pressed": empty,
        title: "The photo shows no object (E)",
      }),
      iconButton("undo", "Undo", () => editor.undo(), { disabled: !undo.length }),
      iconButton("redo", "Redo", () => editor.redo(), { disabled: !redo.length }),
      iconButton("keyboard", "Keyboard shortcuts", showKeys),
      more,
    );
    drawSaving();
    if (!editor.kind) return;
    update(slots.guide, guide(desk));
    update(slots.objects, objects(editor));
    const [photo, part] = [examplePhoto(editor, list.photos), editor.currentPart];
    const shown = JSON.stringify([photo?.id, photo?.revision, editor.kind.name, part]);
    if (slots.example.dataset.shown === shown) return;
    fill(slots.example, photo && example(editor, name, photo)).dataset.shown = shown;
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
    if (!editor.kind) return;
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
    { onclick: backToStage, onchange: () => stage.surface.focus() },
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
      editor.kind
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

  list.photos.push(...first.value);
  const wantedId = number ?? queue.items[0]?.id;
  const wanted = () => list.photos.find((photo) => photo.id === wantedId);
  let unread = wantedId !== undefined;
  while (unread && !wanted()) unread = await readMore();
  // Once the page is in place, so that the list knows its height.
  requestAnimationFrame(async () => {
    desk.open(wanted() ?? list.photos[0]);
    if (editor.kind) assistant.update();
    while (!signal.aborted && (await readMore())) list.draw();
  });
  return acceptDrops(page, add);

  /** After a click on a control, Enter must mean "next photo" again. */
  function backToStage({ detail: clicks, target }) {
    if (
      clicks &&
      !target.closest("select, [popover]") &&
      !target.closest("button")?.popoverTargetElement
    )
      stage.surface.focus();
  }

  async function readMore() {
    const { value, done } = await photoPages.next();
    list.photos.push(...(value ?? []));
    return !done;
  }
}
