// The keyboard shortcuts of the labelling page, and the dialog that lists them.

import { h } from "../lib/dom.js";
import { tell } from "../ui/dialogs.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PAN_PX = 60;

const HELP = [
  ["Enter", "Accept, and go to the photo that most needs you"],
  ["A", "Accept the proposal, and stay to add what it missed"],
  ["← →", "Previous and next photo in the list"],
  ["N, 1–9", "Add an object, or one of that class, in place of any proposal"],
  ["S", "Skip the next part"],
  ["H", "Mark the selected part hidden or visible"],
  ["B", "Draw the box"],
  ["E", "Mark the photo as empty"],
  ["X", "Discard the proposal, or clear the labels"],
  ["Delete", "Remove the selected part, or else the object"],
  ["Ctrl Z, Ctrl Y", "Undo and redo"],
  ["O, [ ]", "Select the next object; the previous or next part"],
  ["P", "Place the next part in the middle of the view"],
  ["Shift arrows", "Move the selected part; with Alt, in long steps"],
  ["+ − 0", "Zoom in, zoom out, fit. The wheel zooms too"],
  ["Ctrl arrows", "Pan. So does dragging, and Alt-dragging while drawing a box"],
  ["Esc", "Stop placing parts"],
];

export function showKeys() {
  const keys = (text) => text.split(/,? /).map((key) => h("kbd", key));
  tell(
    "Keyboard shortcuts",
    h(
      "dl.keys",
      HELP.map(([shortcut, text]) => [h("dt", keys(shortcut)), h("dd", text)]),
    ),
  );
}

export function listenForKeys(desk, signal) {
  addEventListener(
    "keydown",
    (event) => {
      const typing = event.target.closest("input, select, dialog, [popover]");
      const pressing = event.key === "Enter" && event.target.closest("button, a");
      const command = !typing && !pressing && desk.editor.photo && commandFor(event, desk);
      if (!command) return;
      event.preventDefault();
      desk.stage.atRest.then(command); // a key often comes before the last click is over
    },
    { signal },
  );
}

function commandFor(event, { editor, stage, accept, next, step }) {
  const [key, arrow] = [event.key.toLowerCase(), ARROWS[event.key]];
  const control = (event.ctrlKey || event.metaKey) && !event.altKey; // with Alt, it is AltGr
  if (arrow && !control && !event.shiftKey)
    return !event.altKey && (() => step(arrow[0] + arrow[1]));
  if (!stage.size) return null; // nothing is changed, or accepted, in a photo that doesn't show yet
  if (arrow && control) return () => stage.pan(-PAN_PX * arrow[0], -PAN_PX * arrow[1]);
  if (arrow)
    return () =>
      editor.nudge(...arrow.map((sign) => (sign * (event.altKey ? 20 : 1)) / stage.scale));
  if (control)
    return { z: () => (event.shiftKey ? editor.redo() : editor.undo()), y: () => editor.redo() }[
      key
    ];
  if (editor.classes[key - 1]) return () => editor.startObject(editor.classes[key - 1]);

  const zoom = (factor) => () => stage.zoom(factor, editor.placed());
  const stepPart = (by) => () => {
    const parts = editor.label ? editor.objectClass.parts : [];
    const from = parts.indexOf(editor.currentPart);
    if (parts.length)
      editor.choosePart(parts.at(from < 0 ? Math.min(by, 0) : (from + by) % parts.length));
  };
  return {
    enter: !event.repeat && next,
    escape: () => editor.select(editor.selected),
    delete: () => editor.remove(),
    backspace: () => editor.remove(),
    a: accept,
    n: () => editor.startObject(),
    s: () => editor.skip(),
    h: () => editor.toggleHidden(),
    b: () => editor.objectClass && editor.toggleBoxing(),
    e: () => editor.reset([]),
    x: () => editor.labels && editor.reset(null),
    o: () => editor.labels?.length && editor.select((editor.selected + 1) % editor.labels.length),
    p: !event.repeat && (() => editor.place(stage.middle)),
    "[": stepPart(-1),
    "]": stepPart(1),
    "+": zoom(1.5),
    "=": zoom(1.5),
    "-": zoom(1 / 1.5),
    0: () => stage.fit(),
    "?": showKeys,
  }[key];
}
