// The marks over a video: a colour for each track, its skeleton, and where it has just been.
import { s } from "../lib/dom.js";
import { boxMark, partMark, partsOnTop, screenBox, titleMark, turnedBoxMark } from "../ui/marks.js";

const NOTES = { swap: "swap?", jump: "jump?" };

/** As in the drawn video. */
export const trackColour = (track) => `hsl(${360 * ((0.12 + 0.382 * track) % 1)} 100% 62%)`;

/** `recent` are the frames of the trail, of which the last is in view. */
export function trackMarks(recent, skeletons, toScreen) {
  const line = (points, stroke) =>
    s("polyline.outline", { points: points.map(toScreen).map(({ x, y }) => `${x},${y}`), stroke });
  const marks = recent.at(-1).objects.map((found) => {
    const [colour, box] = [trackColour(found.track), screenBox(found.box, toScreen)];
    const past = recent.flatMap(({ objects }) => objects.filter((o) => o.track === found.track));
    const notes = [found.filled && "filled", ...found.doubts.map((doubt) => NOTES[doubt])];
    const words = [found.individual ?? found.class, `#${found.track}`, ...notes.filter(Boolean)];
    const edges = skeletons[found.class].map((edge) => edge.map((part) => found.parts[part]));
    return {
      frame: [
        [past.map(({ pose }) => pose), ...edges].map((points) => line(points, colour)),
        found.turned_box
          ? turnedBoxMark(found.turned_box, toScreen, colour)
          : !found.parts.length && boxMark(box, colour),
        titleMark(box, words.join(" "), colour),
      ],
      parts: found.parts.map((part) =>
        partMark(toScreen(part), colour, { hollow: !part.seen, radius: 2.5 }),
      ),
    };
  });
  return partsOnTop(marks);
}
