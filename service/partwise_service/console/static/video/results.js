// A video's tracks: the player, a timeline of its doubtful frames, and the downloads.
import { api, download, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { links } from "../lib/links.js";
import { toast } from "../ui/dialogs.js";
import { button, card, heading, notice, swatch, table } from "../ui/parts.js";
import { trackColour } from "./marks.js";
import { Player } from "./player.js";

const DOWNLOADS = [
  ["deeplabcut", "DeepLabCut CSV", "csv"],
  ["h5", "DeepLabCut HDF5", "h5"],
  ["slp", "SLEAP", "slp"],
  ["csv", "Plain CSV", "csv"],
  ["mp4", "Drawn video", "mp4"],
];
const REASONS = {
  missing: "a missing object",
  filled: "a filled gap",
  jump: "a jump",
  swap: "a possible swap",
  part: "doubtful parts",
};
const MOST_MARKS = 1000; // on the timeline, which has no more pixels

/** `dataset` is the name of the one that doubtful frames go to, or null. */
export async function results(job, dataset, signal) {
  const address = path`v1/jobs/${job.id}`;
  const summary = await api.get(`${address}/tracks`);
  const stem = summary.video.replace(/\.\w+$/, "");
  const share = (seconds) => `${(100 * seconds) / (summary.end_s - summary.start_s)}%`;
  const head = h(".head");
  const moveHead = (time) => (head.style.left = share(time - summary.start_s));
  const player = new Player(address, summary, signal, moveHead);

  async function review() {
    const { photos } = await api.post(`${address}/review`, { dataset });
    if (photos.length) location.hash = links.label(dataset, photos[0].id);
    toast(photos.length ? `Added ${count(photos.length, "frame")}.` : "The dataset has them all.");
  }

  const save = ([format, text, suffix]) =>
    button(text, () => download(`${address}/tracks/${format}`, `${stem}.tracks.${suffix}`));
  const marks = doubtMarks(summary, share, player);
  const doubts = summary.doubtful.length > 0;
  return h(
    ".page",
    heading(
      summary.video,
      `${count(summary.frames, "frame")}, by version ${job.version}.`,
      doubts && dataset && button("Label the doubtful frames", review, { look: "primary" }),
    ),
    summary.warnings.map((warning) => notice("warn", warning)),
    card(
      null,
      player.node,
      h(".timeline", { role: "group", "aria-label": "Doubtful frames" }, marks, head),
      h("p.small.muted", doubts ? "Click a mark to see a doubtful frame." : "No frame is doubtful."),
    ),
    table(
      ["Object", "Track", "Found", "Filled in", "Missing"],
      summary.tracks.map((each) => [
        each.name,
        each.track ? h(".row", swatch(trackColour(each.track)), `#${each.track}`) : "None",
        ...[each.found, each.filled, each.missing].map((frames) => count(frames, "frame")),
      ]),
    ),
    card("Download", h(".row.downloads", DOWNLOADS.slice(0, summary.drawn ? 5 : 4).map(save))),
  );
}

function doubtMarks({ doubtful, start_s: start }, share, player) {
  const worst = doubtful.toSorted((a, b) => b.urgency - a.urgency).slice(0, MOST_MARKS);
  const mark = (span) => {
    const reasons = span.reasons.map((reason) => REASONS[reason]).join(", ");
    const text = `Frames ${span.first} to ${span.last}: ${reasons}`;
    return h("button", {
      type: "button",
      title: text,
      "aria-label": text,
      class: span.reasons[0],
      style: { left: share(span.start_s - start), width: share(span.end_s - span.start_s) },
      onclick: () => player.show(span.worst_s),
    });
  };
  return worst.sort((a, b) => a.first - b.first).map(mark);
}
