// A photo that zooms and pans, under an SVG of marks that keep their size on screen.

import { fill, h, s } from "../lib/dom.js";
import { REPEATS } from "./clicks.js";
import { placeNames } from "./marks.js";
import { iconButton } from "./parts.js";

const MARGIN_PX = 20;
// A quick click often slips. So a drag must go far or, as a fine correction does, take its time.
const [DRAG_PX, SLOW_DRAG_PX, SLOW_DRAG_MS] = [10, 4, 350];
const DOUBLE_CLICK_MS = 500;
const MOST_SCALE = 40;

export class Stage {
  /** Returns the marks, given `toScreen`. */
  marks = () => [];
  /**
   * Given a press's point, its event and whether it comes right after a click, returns
   * `{ drag, drop, click }`. With no `drag`, dragging pans.
   */
  press = () => ({});
  onZoom = () => {};
  scale = 1;
  size = null;
  /** Resolves once no press is under way. */
  atRest = Promise.resolve();
  #clickedAt = -Infinity;
  #pressing = null;
  #x = 0;
  #y = 0;
  #fitted = true;

  constructor(label, signal) {
    this.picture = h(".picture");
    this.svg = s("svg.marks", { "aria-hidden": true });
    this.surface = h(
      ".surface",
      {
        tabindex: 0,
        role: "application",
        "aria-label": label,
        onpointerdown: (event) => this.#press(event),
      },
      this.picture,
      this.svg,
    );
    this.surface.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    const zoomer = h(
      ".zoomer",
      iconButton("minus", "Zoom out", () => this.zoom(1 / 1.5), REPEATS),
      iconButton("fit", "Fit the photo", () => this.fit()),
      iconButton("plus", "Zoom in", () => this.zoom(1.5), REPEATS),
    );
    this.node = h(".stage", this.surface, zoomer);
    const resizes = new ResizeObserver(() => (this.#fitted ? this.fit() : this.draw()));
    resizes.observe(this.surface);
    signal.addEventListener("abort", () => {
      resizes.disconnect();
      this.#pressing?.abort();
    });
  }

  /** Shows elements that each span a photo of this `size`, or nothing if it is null. */
  show(size, ...layers) {
    this.size = size;
    fill(this.picture, layers);
    if (this.#fitted) this.fit();
    else this.draw();
  }

  fit() {
    this.#fitted = true;
    if (this.size) {
      const { clientWidth, clientHeight } = this.surface;
      const { width, height } = this.size;
      this.scale = Math.max(
        1e-3,
        Math.min((clientWidth - 2 * MARGIN_PX) / width, (clientHeight - 2 * MARGIN_PX) / height),
      );
      this.#x = (clientWidth - this.scale * width) / 2;
      this.#y = (clientHeight - this.scale * height) / 2;
    }
    this.draw();
  }

  /** Zooms about a point of the photo, which is the middle of the view unless given. */
  zoom(factor, about = this.middle) {
    if (!this.size) return;
    const scale = Math.min(
      Math.max(this.scale * factor, 100 / Math.max(this.size.width, this.size.height)),
      MOST_SCALE,
    );
    const change = this.scale - scale;
    this.scale = scale;
    this.pan(about.x * change, about.y * change);
    this.onZoom();
  }

  pan(dx, dy) {
    this.#fitted = false;
    this.#x += dx;
    this.#y += dy;
    this.draw();
  }

  get middle() {
    return this.#toPhoto(this.surface.clientWidth / 2, this.surface.clientHeight / 2);
  }

  toScreen = ({ x, y }) => ({ x: this.#x + this.scale * x, y: this.#y + this.scale * y });

  draw() {
    if (!this.size) return void fill(this.svg);
    const view = { width: this.surface.clientWidth, height: this.surface.clientHeight };
    Object.assign(this.picture.style, {
      translate: `${this.#x}px ${this.#y}px`,
      width: `${this.scale * this.size.width}px`,
      height: `${this.scale * this.size.height}px`,
    });
    fill(this.svg, this.marks(this.toScreen));
    placeNames(this.svg, view);
  }

  #toPhoto(x, y) {
    return { x: (x - this.#x) / this.scale, y: (y - this.#y) / this.scale };
  }

  #at(event) {
    const { left, top } = this.surface.getBoundingClientRect();
    return this.#toPhoto(event.clientX - left, event.clientY - top);
  }

  #wheel(event) {
    event.preventDefault();
    const perPixel = event.ctrlKey ? 0.01 : 0.002; // a pinch comes as small steps with Ctrl
    this.zoom(Math.exp(-perPixel * event.deltaY * (event.deltaMode ? 20 : 1)), this.#at(event));
  }

  #press(down) {
    if (!this.size || down.button > 1 || !down.isPrimary) return;
    const pans = down.button === 1 || down.altKey;
    const isRepeat = down.timeStamp - this.#clickedAt < DOUBLE_CLICK_MS;
    const gesture = pans ? {} : this.press(this.#at(down), down, isRepeat);
    const [done, size] = [(this.#pressing = new AbortController()), this.size];
    this.atRest = new Promise((resolve) => done.signal.addEventListener("abort", resolve));
    let stray = false;
    let last = null; // the latest event of a drag
    const listen = (type, handle) =>
      this.surface.addEventListener(
        type,
        (event) => event.isPrimary && this.size === size && handle(event),
        done,
      );
    const move = (event) => {
      const moved = Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY);
      const slow = gesture.drag && event.timeStamp - down.timeStamp >= SLOW_DRAG_MS;
      if (!last && moved < (slow ? SLOW_DRAG_PX : DRAG_PX)) return;
      last ??= down;
      if (gesture.drag) gesture.drag(this.#at(event));
      else this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
      last = event;
    };

    this.surface.setPointerCapture(down.pointerId);
    this.surface.addEventListener("lostpointercapture", () => done.abort(), done);
    // The end of a double click that began on a dialog or a menu, which has gone.
    const onmousedown = ({ detail: clicks }) => (stray = clicks > 1 && !isRepeat);
    this.surface.addEventListener("mousedown", onmousedown, done);
    listen("pointermove", move);
    listen("pointerup", (up) => {
      move(up);
      if (last) return gesture.drop?.();
      this.#clickedAt = up.timeStamp;
      if (!stray) gesture.click?.();
    });
    listen("pointercancel", () => last && gesture.drop?.());
  }
}
