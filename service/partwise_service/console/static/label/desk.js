// Joins the pieces of the labelling page: which photo is open, and what follows each change.

import { coalesced, fill, h, painted, sleep } from "../lib/dom.js";
import { VIEW_SIDE, photoImage } from "../lib/images.js";
import { links } from "../lib/links.js";
import { toast } from "../ui/dialogs.js";
import { errorState } from "../ui/parts.js";
import { Stage } from "../ui/stage.js";
import { Assistant } from "./assistant.js";
import { gesture, labelMarks } from "./canvas.js";
import { Editor } from "./editor.js";
import { PhotoList } from "./list.js";
import { Saver } from "./saver.js";

const SHARPEST_SIDE = 8192;
const REST_MS = 200;

export class Desk {
  #changed = false; // since the assistant was last told

  /** `draw.editor` and `draw.status` redraw what surrounds the stage. */
  constructor(dataset, signal, draw) {
    Object.assign(this, { dataset, signal, draw, problem: h(".cover-all") });
    this.stage = new Stage("The photo. Press ? for the keyboard shortcuts.", signal);
    this.assistant = new Assistant(dataset.name, signal, () => this.#onAssist());
    this.list = new PhotoList(dataset.name, this.assistant, (photo) => this.open(photo));
    this.saver = new Saver(dataset.name, {
      onChange: this.#onSave,
      onReplaced: (photo) => this.#onReplaced(photo),
    });
    this.editor = new Editor(dataset.classes, {
      save: (photo, labels) => {
        this.#changed = true;
        this.saver.save(photo, labels);
      },
      onChange: coalesced(() => {
        this.stage.surface.classList.toggle(
          "placing",
          this.editor.placing !== null || this.editor.boxing,
        );
        this.stage.draw();
        draw.editor();
      }),
    });
    this.stage.marks = (toScreen) => labelMarks(this.editor, toScreen);
    this.stage.press = (point, event) => gesture(this.editor, this.stage.scale, point, event);
    this.stage.onZoom = () => this.#sharpen();
    this.stage.node.append(this.problem);
  }

  async open(photo) {
    if (this.signal.aborted) return;
    this.#teach();
    this.#putInAddress(photo);
    fill(this.problem);
    this.stage.show(null);
    this.stage.fit();
    this.list.show(photo);
    this.editor.open(photo);
    this.#pointOutDoubt();
    this.draw.status();
    this.#propose();
    try {
      const image = await photoImage(this.dataset.name, photo);
      if (photo !== this.editor.photo) return;
      this.stage.show(photo, image);
      // The rest sets the browser and the service to work, which would hold the photo up.
      await painted();
      if (photo !== this.editor.photo || this.signal.aborted) return;
      this.#fetchAhead();
      await this.saver.refresh(photo).catch(() => {}); // if this misses a change, saving meets it
    } catch (error) {
      if (photo === this.editor.photo)
        fill(
          this.problem,
          errorState(error, () => this.open(photo)),
        );
    }
  }

  step = (steps) => {
    const photo = this.list.neighbour(steps);
    if (photo) this.open(photo);
  };

  /** Accepts what is in view, and moves on. */
  next = async () => {
    const { editor, assistant, list } = this;
    if (!this.stage.size) return;
    editor.accept();
    if (assistant.doubt(editor.photo) && this.saver.status === "saved")
      await assistant.confirm(editor.photo);
    const { next } = list;
    if (next) return this.open(next);
    this.#teach();
    toast(
      list.toLabel.length || list.filter === "review"
        ? "That was the last one in this list."
        : "Every photo is labelled. Train a model next.",
    );
  };

  /** On leaving a photo, and not with each click: half a label would teach the wrong thing. */
  async #teach() {
    if (!this.#changed) return;
    this.#changed = false;
    await Promise.all([this.saver.settled, painted()]);
    this.assistant.update();
  }

  /** Once the user rests on it: a new address is dear, and browsers refuse many in a row. */
  async #putInAddress(photo) {
    const before = location.hash;
    await sleep(REST_MS);
    if (photo === this.editor.photo && location.hash === before && !this.signal.aborted)
      history.replaceState(null, "", links.label(this.dataset.name, photo.id));
  }

  async #propose() {
    const { editor } = this;
    const { photo } = editor;
    const proposal = editor.isUntouched && (await this.assistant.proposal(photo));
    if (proposal && editor.photo === photo && editor.isUntouched) editor.propose(proposal);
  }

  #pointOutDoubt() {
    const name = this.assistant.doubt(this.editor.photo)?.part;
    const having = (this.editor.labels ?? []).filter((label) =>
      label.parts.some((part) => part.name === name),
    );
    if (having.length === 1) this.editor.select(this.editor.labels.indexOf(having[0]), name);
  }

  #fetchAhead() {
    for (const photo of this.list.ahead) {
      photoImage(this.dataset.name, photo);
      if (photo.labels === null) this.assistant.proposal(photo);
    }
  }

  /** A large photo comes in full once the zoom shows more than its first version has. */
  async #sharpen() {
    const { photo } = this.editor;
    const side = Math.max(photo.width, photo.height);
    if (side <= VIEW_SIDE || side * this.stage.scale * devicePixelRatio < 1.2 * VIEW_SIDE) return;
    const image = await photoImage(this.dataset.name, photo, SHARPEST_SIDE);
    if (photo === this.editor.photo && !image.isConnected) this.stage.show(photo, image);
  }

  #onSave = coalesced(() => {
    this.list.draw();
    this.draw.status();
  });

  #onReplaced(photo) {
    // The classes were changed elsewhere.
    if (photo.labels?.some((label) => !this.editor.knows(label))) return this.draw.afresh();
    this.editor.forgetHistory(photo);
    if (photo === this.editor.photo) this.editor.open(photo);
    this.list.draw();
  }

  #onAssist() {
    this.list.draw();
    this.draw.status();
    if (!this.editor.photo) return;
    this.#propose();
    if (this.stage.size) this.#fetchAhead();
  }
}
