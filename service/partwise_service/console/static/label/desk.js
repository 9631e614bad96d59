// Joins the pieces of the labelling page: which photo is open, and what follows each change.

import { coalesced, fill, h, painted, sleep } from "../lib/dom.js";
import { VIEW_SIDE, photoImage } from "../lib/images.js";
import { links } from "../lib/links.js";
import { toast } from "../ui/dialogs.js";
import { errorState } from "../ui/parts.js";
import { Stage } from "../ui/stage.js";
import { Assistant } from "./assistant.js";
import { gesture, labelMarks } from "./canvas.js";
import { DatasetCopy } from "./copy.js";
import { Editor } from "./editor.js";
import { PhotoList } from "./list.js";
import { Saver } from "./saver.js";

const SHARPEST_SIDE = 8192;
const REST_MS = 200;
const GLANCE_MS = 400; // what has been in view for less can't have been looked at

export class Desk {
  #changed = false; // since the assistant was last told
  #glance = { offer: null, over: false };

  /**
   * `draw.editor` and `draw.status` redraw what surrounds the stage, and `draw.afresh` builds the
   * page again. `onListed` is told when more photos have been read.
   */
  constructor(dataset, signal, draw, onListed) {
    Object.assign(this, { name: dataset.name, signal, draw, problem: h(".cover-all") });
    this.stage = new Stage("The photo. Press ? for the keyboard shortcuts.", signal);
    this.copy = new DatasetCopy(dataset, signal, {
      atRest: () => this.stage.atRest,
      isUnsaved: (photo) => this.saver.has(photo),
      onClasses: (renaming) => this.#onClasses(renaming),
      onReplaced: (photo) => {
        this.editor.forgetHistory(photo);
        if (photo === this.editor.photo) this.editor.open(photo);
        this.#redraw();
      },
      onListed: () => (this.editor.photo ? this.#redraw() : onListed()),
    });
    this.assistant = new Assistant(this.name, signal, () => this.#onAssist());
    this.list = new PhotoList(this.name, this.copy.photos, this.assistant, (photo) =>
      this.open(photo),
    );
    this.saver = new Saver(this.copy, {
      onChange: this.#redraw,
      onChoice: (photo, passedOver) => {
        this.open(photo); // the user may have moved on before the question came
        this.editor.restartHistory(photo, passedOver);
      },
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
        this.#timeGlance();
        draw.editor();
      }),
    });
    this.stage.marks = (toScreen) => labelMarks(this.editor, toScreen);
    this.stage.press = (...press) =>
      this.editor.proposed && this.isUnseen ? {} : gesture(this.editor, this.stage.scale, ...press);
    this.stage.onZoom = () => this.#sharpen();
    this.stage.node.append(this.problem);
    // Coming back from another tab, where the photo or the classes may have been changed.
    const refresh = () => this.editor.photo && this.copy.refresh(this.editor.photo);
    addEventListener("focus", refresh, { signal });
  }

  /**
   * Whether a proposal or a review has only just come into view. A key or click that comes now
   * was meant for what was there before, so it must not vouch for them.
   */
  get isUnseen() {
    const offer = this.#offer;
    return Boolean(offer) && !(offer === this.#glance.offer && this.#glance.over);
  }

  /** What moving on with `next` would vouch for. */
  get #offer() {
    const { photo, proposed } = this.editor;
    return proposed ?? (photo && this.assistant.reviewOf(photo) && photo);
  }

  async open(photo) {
    if (this.signal.aborted) return;
    this.#teach();
    this.#putInAddress(photo);
    fill(this.problem);
    this.#glance = { offer: null, over: false };
    this.stage.show(null);
    this.stage.fit();
    this.list.show(photo);
    this.editor.open(photo);
    this.#pointOutReview();
    this.draw.status();
    this.#propose();
    try {
      const image = await photoImage(this.name, photo);
      if (photo !== this.editor.photo) return;
      this.stage.show(photo, image);
      this.#timeGlance();
      // The rest sets the browser and the service to work, which would hold the photo up.
      await painted();
      if (photo !== this.editor.photo || this.signal.aborted) return;
      this.#fetchAhead();
      this.copy.refresh(photo);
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

  /** Stores the proposal in view, and stays on its photo. */
  accept = () => this.isUnseen || this.editor.accept();

  /** Accepts what is in view, and moves on. */
  next = () => {
    const { editor, assistant, list } = this;
    if (!this.stage.size || this.isUnseen) return this.#redraw();
    editor.accept();
    if (assistant.reviewOf(editor.photo) && !this.saver.has(editor.photo))
      assistant.confirm(editor.photo);
    const { next } = list;
    if (next) return this.open(next);
    this.#teach();
    toast(
      list.toLabel.length || list.filter === "review"
        ? "That was the last one in this list."
        : "Every photo is labelled. Train a model next.",
    );
  };

  async deletePhoto(photo) {
    const neighbour = this.list.neighbour(1) ?? this.list.neighbour(-1);
    await this.copy.delete(photo);
    this.saver.forget(photo);
    this.#changed = true;
    const next = neighbour ?? this.copy.photos[0];
    if (next) this.open(next);
    else this.draw.afresh();
  }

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
      history.replaceState(null, "", links.label(this.name, photo.id));
  }

  async #propose() {
    const { editor } = this;
    const { photo } = editor;
    const proposal = editor.isUntouched && (await this.assistant.proposal(photo));
    if (!proposal) return;
    await this.stage.atRest; // or the press would end on the proposal, and accept it
    if (!this.copy.isCurrent(proposal)) return this.copy.refresh(photo);
    if (editor.photo === photo && editor.isUntouched) editor.propose(proposal);
  }

  #pointOutReview() {
    const name = this.assistant.reviewOf(this.editor.photo)?.part;
    const having = (this.editor.labels ?? []).filter((label) =>
      label.parts.some((part) => part.name === name),
    );
    if (having.length === 1) this.editor.select(this.editor.labels.indexOf(having[0]), name);
  }

  #fetchAhead() {
    for (const photo of this.list.ahead) {
      photoImage(this.name, photo);
      if (photo.labels === null) this.assistant.proposal(photo);
    }
  }

  /** A large photo comes in full once the zoom shows more than its first version has. */
  async #sharpen() {
    const { photo } = this.editor;
    const side = Math.max(photo.width, photo.height);
    if (side <= VIEW_SIDE || side * this.stage.scale * devicePixelRatio < 1.2 * VIEW_SIDE) return;
    const image = await photoImage(this.name, photo, SHARPEST_SIDE);
    if (photo === this.editor.photo && !image.isConnected) this.stage.show(photo, image);
  }

  async #timeGlance() {
    const offer = this.stage.size && this.#offer;
    if (!offer || offer === this.#glance.offer) return;
    const glance = (this.#glance = { offer, over: false });
    await sleep(GLANCE_MS);
    glance.over = true;
    if (glance === this.#glance) this.draw.status();
  }

  #redraw = coalesced(() => {
    this.#timeGlance();
    this.list.draw();
    this.draw.status();
  });

  #onClasses(renaming) {
    const { classes } = this.copy.dataset;
    this.saver.follow(renaming);
    if (this.signal.aborted) return;
    // With no classes, the page has other panels.
    if (!classes.length || !this.editor.classes.length || !this.editor.photo)
      return this.draw.afresh();
    this.editor.follow(classes, renaming);
    this.assistant.restart();
    this.#redraw();
  }

  #onAssist() {
    this.#redraw();
    if (!this.editor.photo) return;
    this.#propose();
    if (this.stage.size) this.#fetchAhead();
  }
}
