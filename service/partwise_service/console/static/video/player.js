// Plays a job's video with its tracks over it. Times are the results' `time_s`.
import { api } from "../lib/api.js";
import { fill, h, s } from "../lib/dom.js";
import { toast } from "../ui/dialogs.js";
import { button, iconButton, notice, progressBar } from "../ui/parts.js";
import { REPEATS } from "../ui/clicks.js";
import { trackMarks } from "./marks.js";

const MAY_PLAY = /\.(mp4|m4v|mov|webm|mkv)$/i; // no browser plays the others, so they aren't fetched
const TRAIL_S = 0.6;
const KEPT_STRETCHES = 4;
const RETRY_MS = 3000;

export class Player {
  node = h(".stack", progressBar("Loading the video", null));
  #video = h("video", {
    controls: true,
    muted: true,
    controlslist: "nofullscreen", // which would leave the marks behind
    disablepictureinpicture: true,
    "aria-label": "The video, with its tracks",
  });
  #marks = s("svg.marks");
  #counter = h("span.small.muted.grow");
  #stretches = []; // those that were read last
  #reading = false;
  #origin = 0; // the element's time at the results' time 0
  #time = null; // of the frame in view
  #isDrawn = false; // the marks are in the video itself

  constructor(address, summary, signal, onTime) {
    Object.assign(this, { address, summary, signal, onTime });
    this.frameS = (summary.end_s - summary.start_s) / Math.max(summary.frames, 1);
    this.loaded = this.#load().catch((error) => fill(this.node, notice("bad", error.message)));
  }

  /** Pauses at the frame that has this time. */
  async show(time) {
    await this.loaded;
    this.#video.pause();
    // A little into the frame, or rounding could give the one before.
    this.#video.currentTime = this.#origin + time + this.frameS / 4;
  }

  async #load() {
    const { summary } = this;
    this.#isDrawn = !(MAY_PLAY.test(summary.video) && (await this.#open("video")));
    if (this.#isDrawn && !(summary.drawn && (await this.#open("tracks/mp4"))))
      throw new Error("This browser can't play the video. The tables are whole.");
    if (this.signal.aborted) return;
    if (this.#isDrawn) this.#origin -= summary.start_s;
    else if (summary.start_s > 0) this.#video.currentTime += summary.start_s + this.frameS / 4;

    const toggle = button("Tracks", null, { look: "quiet", "aria-pressed": true });
    toggle.onclick = () => (toggle.ariaPressed = !this.#marks.classList.toggle("off"));
    const steps = [
      iconButton("left", "Previous frame", () => this.#step(-1), REPEATS),
      iconButton("right", "Next frame", () => this.#step(1), REPEATS),
    ];
    this.node.lastChild.replaceWith(h(".row", steps, this.#counter, !this.#isDrawn && toggle));
    const resizes = new ResizeObserver(() => this.#draw());
    resizes.observe(this.#video);
    this.signal.addEventListener("abort", () => resizes.disconnect());
    this.#follow(this.#isDrawn ? summary.start_s : 0);
  }

  /** Whether the browser plays the file. It is fetched whole, as an element can't send the key. */
  async #open(file) {
    const blob = await api.blob(`${this.address}/${file}`);
    if (this.signal.aborted) return true;
    const [video, url] = [this.#video, URL.createObjectURL(blob)];
    this.signal.addEventListener("abort", () => URL.revokeObjectURL(url));
    fill(this.node, h(".screen", video, this.#marks), this.node.lastChild);
    const plays = await new Promise((resolve) => {
      video.onerror = () => resolve(false);
      video.onloadeddata = () => resolve(video.videoWidth > 0); // it may know only the sound's codec
      video.src = url;
    });
    this.#origin = video.currentTime; // not every file starts at 0
    return plays;
  }

  #follow(time) {
    this.#time = time;
    this.onTime(time);
    this.#draw();
    this.#video.requestVideoFrameCallback((_, { mediaTime }) =>
      this.#follow(mediaTime - this.#origin),
    );
  }

  /** The frames that are at hand, in order, and the index of the one in view; or null. */
  #inView() {
    const time = this.#time + this.frameS / 3;
    if (time < this.summary.start_s || time > this.summary.end_s + this.frameS / 4) return null;
    const own = this.#stretchAt(time);
    if (!own) return null;
    const next = own.next_s !== null && this.#stretchAt(own.next_s);
    const before = this.#stretches.find(({ next_s }) => next_s === own.frames[0].time_s);
    const frames = [before, own, next].flatMap((stretch) => stretch?.frames ?? []);
    return { frames, index: frames.findLastIndex((frame) => frame.time_s <= time) };
  }

  /** If it isn't at hand, it is fetched and then drawn. */
  #stretchAt(time) {
    const holds = ({ frames, next_s }) => frames[0].time_s <= time && time < (next_s ?? Infinity);
    const found = this.#stretches.find(holds);
    if (found || this.#reading || this.signal.aborted || !this.summary.frames) return found;
    this.#reading = true;
    const done = () => {
      this.#reading = false;
      this.#draw();
    };
    api.get(`${this.address}/stretch?time_s=${time}`).then(
      (stretch) => {
        this.#stretches = [stretch, ...this.#stretches].slice(0, KEPT_STRETCHES);
        done();
      },
      (error) => {
        toast(error.message, "bad");
        if (error.isPassing) setTimeout(done, RETRY_MS);
      },
    );
  }

  #step(by) {
    const seen = this.#inView();
    this.show(seen?.frames[seen.index + by]?.time_s ?? this.#time + by * this.frameS);
  }

  #draw() {
    const seen = this.#inView();
    const frame = seen?.frames[seen.index];
    this.#counter.textContent = frame ? `Frame ${frame.frame}` : "";
    if (!frame || this.#isDrawn) return void fill(this.#marks);
    const { clientWidth, clientHeight, videoWidth, videoHeight } = this.#video;
    const zoom = Math.min(clientWidth / videoWidth, clientHeight / videoHeight);
    const toScreen = ({ x, y }) => ({
      x: clientWidth / 2 + zoom * videoWidth * (x / frame.image.width - 0.5),
      y: clientHeight / 2 + zoom * videoHeight * (y / frame.image.height - 0.5),
    });
    const isRecent = ({ time_s }, n) => n <= seen.index && time_s > frame.time_s - TRAIL_S;
    fill(this.#marks, trackMarks(seen.frames.filter(isRecent), this.summary.skeletons, toScreen));
  }
}
