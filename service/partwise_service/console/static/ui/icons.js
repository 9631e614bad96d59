// Line icons on a grid of 24.

import { s } from "../lib/dom.js";

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  alert: "M12 4 21 20H3zM12 10v4M12 17v.01",
  box: "M4 8V4h4M16 4h4v4M20 16v4h-4M8 20H4v-4M11 4h2M11 20h2M4 11v2M20 11v2",
  camera: `M3 8h4l2-3h6l2 3h4v11H3z${circle(12, 13, 3.2)}`,
  check: "M5 12.5 10 17.5 19 7",
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  down: "M6 9l6 6 6-6",
  empty: `${circle(12, 12, 8)}M6.5 17.5l11-11`,
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  key: `${circle(8, 15, 4)}M11 12l9-9M16 7l3 3`,
  keyboard: "M3 6h18v12H3zM7 10h.01M11 10h.01M15 10h2M8 14.5h8",
  left: "M15 6l-6 6 6 6",
  minus: "M5 12h14",
  more: `${circle(5, 12, 0.8)}${circle(12, 12, 0.8)}${circle(19, 12, 0.8)}`,
  photo: `M3 5h18v14H3zM3 17l6-6 5 5 3-3 4 4${circle(16, 9, 1)}`,
  plus: "M12 5v14M5 12h14",
  redo: "M15 5l5 5-5 5M20 10H9a4.5 4.5 0 0 0 0 9h3",
  right: "M9 6l6 6-6 6",
  search: `${circle(11, 11, 6)}M16 16l4 4`,
  spark: "M11 4l2 6 6 2-6 2-2 6-2-6-6-2 6-2zM19 3v4M17 5h4",
  theme: `${circle(12, 12, 8)}M12 4v16M12 9l4-3.5M12 14l7-6M12 19l8-7`,
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  undo: "M9 5l-5 5 5 5M4 10h11a4.5 4.5 0 0 1 0 9h-3",
  up: "M6 15l6-6 6 6",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
};

export function icon(name) {
  return s(
    "svg.icon",
    { viewBox: "0 0 24 24", "aria-hidden": true },
    s("path", { d: PATHS[name] }),
  );
}
