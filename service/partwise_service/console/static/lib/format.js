// Numbers, times and colours, written the same way on every page.

const CLASS_COLOURS = [
  "#40e0d0",
  "#ffc43d",
  "#ff80bf",
  "#96e25a",
  "#80b8ff",
  "#ff8f5c",
  "#c4a0ff",
  "#f0f096",
];
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
];

export const count = (n, one, many = `${one}s`) =>
  `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

export const percent = (share, digits = 0) =>
  share === null ? "–" : `${(100 * share).toFixed(digits)}%`;

/** The first few of `names`. */
export const someOf = (names) => names.slice(0, 3).join(", ") + (names.length > 3 ? ", …" : "");

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** `wanted`, with a number added if one of `others` has that name. */
export function freeName(wanted, others) {
  let name = wanted;
  for (let n = 2; others.some((other) => other.name === name); n++) name = `${wanted} ${n}`;
  return name;
}

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
  return unit ? `${count(Math.floor(seconds / size), unit)} ago` : "just now";
}

export const classColour = (index) => CLASS_COLOURS[Math.max(index, 0) % CLASS_COLOURS.length];

/** Steps of the golden angle keep neighbours apart in hue. A part with no index is white. */
export const partColour = (index) =>
  index < 0 ? "#fff" : `hsl(${(191 + 137.5 * index) % 360} 100% 70%)`;
