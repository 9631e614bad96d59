// A model's versions: compare two, and pin the one that its endpoint serves.

import { api, download, everything, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago, percent } from "../lib/format.js";
import { links } from "../lib/links.js";
import { confirmDeletion } from "../ui/dialogs.js";
import { badge, button, heading, linkButton, menu, select, table } from "../ui/parts.js";
import { coverage } from "./coverage.js";
import { datasetOf, isCategoriser, originOf, typicalError, versionTitle } from "./load.js";
import { uploadButton } from "./upload.js";

const twoPlaces = (value) => value.toFixed(2);
const onePlace = (share) => percent(share, 1);

export async function versionsPage({ name, reload }) {
  const address = path`v1/models/${name}`;
  const [model, versions] = await Promise.all([
    api.get(address),
    everything(`${address}/versions`),
  ]);

  function row(version) {
    const number = version.version;
    const pinned = model.pinned_version === number;
    const pin = () =>
      (pinned ? api.delete(`${address}/pin`) : api.put(`${address}/pin`, { version: number })).then(
        reload,
      );
    const remove = () =>
      confirmDeletion(
        `Delete version ${number}?`,
        versions.length > 1
          ? "It can't be restored."
          : "It is the only one, so the model and its endpoint go with it.",
        async () => {
          await api.delete(`${address}/versions/${number}`);
          if (versions.length > 1) reload();
          else location.hash = links.home;
        },
      );
    const actions = menu(`Actions for version ${number}`, [
      ["Try", () => (location.hash = links.try(name, number))],
      [
        "Download the bundle",
        () => download(`${address}/versions/${number}/bundle`, `${name}-${number}.safetensors`),
      ],
      ["Delete", remove],
    ]);
    return [
      h("a.strong", { href: links.report(name, number) }, versionTitle(model, version)),
      originOf(version),
      version.options.kind + (isCategoriser(version) ? "" : `, ${version.options.preset}`),
      `${(version.size_bytes / 1e6).toFixed(1)} MB`,
      h("span.muted", ago(version.created_at)),
      h(
        ".row.end",
        button(pinned ? "Unpin" : "Pin", pin, {
          "aria-label": `${pinned ? "Unpin" : "Pin"} version ${number}`,
        }),
        actions,
      ),
    ];
  }

  const serving = model.pinned_version
    ? `The endpoint serves version ${model.pinned_version}, whatever is trained later.`
    : "The endpoint serves the newest version. Pin one to hold it there, or to roll back.";
  return h(
    ".page",
    heading(
      "Versions",
      serving,
      uploadButton(name),
      datasetOf(model) && linkButton(links.train(model.dataset, name), "Train again"),
    ),
    table(["Version", "Dataset", "Options", "Size", "Made", ""], versions.map(row)),
    versions.length > 1
      ? await comparison(address, versions)
      : h("p.muted", "Train this name again, and its versions can be compared here."),
  );
}

async function comparison(address, versions) {
  const result = h("div");
  const choices = versions.map(({ version }) => [version, `Version ${version}`]);
  const chooser = (label, { version }) =>
    select({ "aria-label": label, onchange: compare }, choices, version);
  const choosers = [chooser("Compare", versions[1]), chooser("With", versions[0])];

  async function compare() {
    const pair = await Promise.all(
      choosers.map(({ value }) => api.get(`${address}/versions/${value}`)),
    );
    if (pair.some((each, side) => `${each.version}` !== choosers[side].value)) return;
    const [before, after] = pair.map(figures);
    const rows = [...new Set([...before.keys(), ...after.keys()])].map((label) =>
      figureRow(label, before.get(label), after.get(label)),
    );
    const options = Object.keys(pair[1].options)
      .map((option) => [`Option ${option}`, ...pair.map((each) => `${each.options[option]}`), ""])
      .filter(([, a, b]) => a !== b);
    fill(
      result,
      table(
        ["", ...pair.map((each) => `Version ${each.version}`), "Change"],
        [...rows, ...options],
      ),
    );
  }

  await compare();
  const caution =
    "Each version is scored on its own held-out photos, so harder photos can lower a better model's figures.";
  return [
    h(
      ".heading",
      h("div", h("h2", "Compare"), h("p.muted", caution)),
      h(".row", choosers[0], "with", choosers[1]),
    ),
    result,
  ];
}

/** Label: the value, how to write it, and whether more is better (1), worse (-1) or neither (0). */
function figures(version) {
  const { report } = version;
  const held = report.held_out;
  const parts = held.classes.flatMap((cls) =>
    cls.parts.map((part) => [`Error of ${cls.name}: ${part.name}`, part.error_share, onePlace, -1]),
  );
  const ranges = coverage(report).flatMap(({ name, angles, sizes, mirrored }) => [
    [`Angles of ${name}`, angles, String, 0],
    [`Sizes of ${name}`, sizes, String, 0],
    [`Mirror images of ${name}`, mirrored ?? null, String, 0],
  ]);
  const scores = [
    ["Objects found", held.found / (held.found + held.missed), percent, 1],
    ["False alarms a photo", held.false_alarms / held.photos, twoPlaces, -1],
    ["Box AP50", held.box_ap50, twoPlaces, 1],
    ["Keypoint AP", held.keypoint_ap, twoPlaces, 1],
    ["Typical part error", typicalError(held), onePlace, -1],
    ...parts,
  ];
  const detecting = [...(held.photos ? scores : []), ...ranges];
  const naming = [["Photos named rightly", report.details.held_out_accuracy, percent, 1]];
  const all = [
    ["Training photos", report.training_photos, String, 0],
    ...(isCategoriser(version) ? naming : detecting),
  ];
  return new Map(
    all
      .filter(([, value]) => value !== null)
      .map(([label, value, write, better]) => [label, { value, write, better }]),
  );
}

function figureRow(label, before, after) {
  const [a, b] = [before, after].map((each) => each?.write(each.value) ?? "–");
  if (!before || !after || a === b || typeof after.value === "string") return [label, a, b, ""];
  const change = after.value - before.value;
  const [tone, word] = { 1: ["good", "Better"], "-1": ["bad", "Worse"] }[
    Math.sign(change * after.better)
  ] ?? [null, change > 0 ? "More" : "Fewer"];
  return [label, a, b, badge(word, tone)];
}
