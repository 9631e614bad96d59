// A label's box. One that nobody has drawn is null, and follows the parts.

const PADDING = 0.1;
const LONE_PART_PADDING = 0.05;

export const clamp = ({ x, y }, photo) => ({
  x: Math.round(100 * Math.min(Math.max(x, 0), photo.width)) / 100,
  y: Math.round(100 * Math.min(Math.max(y, 0), photo.height)) / 100,
});

export const boxBetween = (a, b) => ({
  x: Math.min(a.x, b.x),
  y: Math.min(a.y, b.y),
  width: Math.abs(a.x - b.x),
  height: Math.abs(a.y - b.y),
});

/** In order around the box, so that corner `i + 2` is opposite corner `i`. */
export const corners = ({ x, y, width, height }) => [
  { x, y },
  { x: x + width, y },
  { x: x + width, y: y + height },
  { x, y: y + height },
];

export const boxOf = (label, photo) => label.box ?? boxAround(label.parts, photo);

/** Frees a box that is, within a share of its size, the one that its parts would get. */
export function loosened(label, photo, tolerance = 0.001) {
  if (!label.box || !label.parts.length) return label;
  const derived = boxAround(label.parts, photo);
  const slack = tolerance * Math.max(derived.width, derived.height);
  const same = Object.keys(derived).every(
    (side) => Math.abs(derived[side] - label.box[side]) <= slack,
  );
  return same ? { ...label, box: null } : label;
}

/** What the service makes of a label with no box. */
function boxAround(parts, photo) {
  const [xs, ys] = [parts.map((part) => part.x), parts.map((part) => part.y)];
  const [left, top, right, bottom] = [
    Math.min(...xs),
    Math.min(...ys),
    Math.max(...xs),
    Math.max(...ys),
  ];
  const pad =
    PADDING * Math.max(right - left, bottom - top) ||
    LONE_PART_PADDING * Math.min(photo.width, photo.height);
  return boxBetween(
    clamp({ x: left - pad, y: top - pad }, photo),
    clamp({ x: right + pad, y: bottom + pad }, photo),
  );
}
