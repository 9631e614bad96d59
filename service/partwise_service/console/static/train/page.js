// The training page: what there is to learn from, one button, and the job's progress.

import { api, everything, path } from "../lib/api.js";
import { fill, h, sleep } from "../lib/dom.js";
import { ago, classColour, count, percent, sentence } from "../lib/format.js";
import { links } from "../lib/links.js";
import {
  badge,
  button,
  card,
  field,
  heading,
  notice,
  progressBar,
  segments,
  swatch,
  table,
} from "../ui/parts.js";
import { optionFields } from "./options.js";

const POLL_MS = 300;
const GOOD_PHOTOS = 20;
const PRESETS = {
  fast: "Seconds to train, and the quickest to detect.",
  accurate: "Places parts more closely. Trains and detects several times as slowly.",
};
const TONES = { succeeded: "good", failed: "bad" };

export async function trainPage({ name }, signal) {
  const [dataset, photos, jobs, models] = await Promise.all([
    api.get(path`v1/datasets/${name}`),
    everything(path`v1/datasets/${name}/photos?labelled=true`),
    api.get(path`v1/jobs?kind=train&dataset=${name}&limit=8`),
    everything("v1/models"),
  ]);
  const modelName = h("input", {
    value: jobs.items[0]?.model ?? name,
    required: true,
    maxlength: 100,
    oninput: () => draw(),
  });
  const [slots, options] = [
    { name: h("span"), preset: h(".field"), action: h(".stack") },
    optionFields(),
  ];
  let preset = "fast";

  function draw() {
    const known = models.find((model) => model.name === modelName.value.trim());
    const serving = known?.pinned_version
      ? `It stays pinned to version ${known.pinned_version}.`
      : "Its endpoint serves that at once.";
    fill(
      slots.name,
      known
        ? `This model exists, so it gets a new version. ${serving}`
        : "The name becomes part of the endpoint's address.",
    );
    const choices = Object.keys(PRESETS).map((each) => [each, sentence(each)]);
    fill(
      slots.preset,
      h("span", "Preset"),
      segments("Preset", choices, preset, (chosen) => draw((preset = chosen))),
      h("small", PRESETS[preset]),
    );
  }

  function offer(...remark) {
    fill(
      slots.action,
      remark,
      h(
        ".row",
        button("Train", null, { type: "submit", look: ["primary", "large"], "data-key": "action" }),
      ),
    );
  }

  async function follow(job) {
    const address = path`v1/jobs/${job.id}`;
    const [stage, share, bar] = [
      h("strong.grow.clip", { role: "status" }),
      h("span.muted"),
      progressBar("Training", 0),
    ];
    const cancel = button("Cancel", () => api.post(`${address}/cancel`), { "data-key": "action" });
    fill(slots.action, h(".row", stage, share, cancel), bar);
    while (!job.finished_at && !signal.aborted) {
      const words = job.status === "queued" ? "Waiting for a worker" : sentence(job.stage);
      if (stage.textContent !== words) stage.textContent = words;
      [share.textContent, bar.value] = [percent(job.progress), job.progress];
      await sleep(POLL_MS);
      job = await api
        .get(address)
        .catch((error) => (error.isPassing ? job : Promise.reject(error)));
    }
    if (signal.aborted) return;
    if (job.status === "succeeded") location.hash = links.report(job.model, job.version);
    else
      offer(
        job.error
          ? notice("bad", job.error)
          : notice("warn", "The training was cancelled. No version was made."),
      );
  }

  async function onsubmit(event) {
    event.preventDefault();
    const submit = slots.action.querySelector("[type=submit]:not([aria-disabled])");
    if (!submit) return;
    submit.ariaDisabled = true;
    await api
      .post("v1/models", {
        ...options.values(),
        name: modelName.value.trim(),
        dataset: name,
        preset,
      })
      .then(follow)
      .catch(refused);
  }

  const refused = (error) => offer(notice("bad", error.message));
  const running = jobs.items.find((job) => !job.finished_at);
  const ended = jobs.items.filter((job) => job.finished_at);
  draw();
  if (running) follow(running).catch(refused);
  else offer();
  return h(
    ".page",
    heading(
      "Train a model",
      "It learns from the labels as they are now, and tests itself on photos that it holds out.",
    ),
    h(
      ".columns",
      h(
        "form.card.stack",
        { onsubmit },
        field("Model name", modelName, slots.name),
        slots.preset,
        options.node,
        slots.action,
      ),
      material(
        dataset,
        photos.filter((photo) => photo.split !== "test"),
      ),
    ),
    ended.length > 0 && [
      h("h2", "Earlier trainings"),
      table(["Model", "Outcome", "Photos", "Took", "When"], ended.map(jobRow)),
    ],
  );
}

function material(dataset, photos) {
  const classRow = (kind, index) => {
    const shown = photos.filter((photo) =>
      photo.labels.some((label) => label.class === kind.name && !label.ignored),
    ).length;
    return h(
      ".field",
      h(
        ".row",
        swatch(classColour(index)),
        h("strong.clip", kind.name),
        h("span.muted.grow", kind.parts.length ? count(kind.parts.length, "part") : "boxes"),
        count(shown, "photo"),
      ),
      progressBar(`Photos of ${kind.name}`, shown / GOOD_PHOTOS),
    );
  };
  const [empty, unlabelled] = [
    photos.filter((photo) => !photo.labels.length).length,
    dataset.images - dataset.labelled_images,
  ];
  const tests = dataset.labelled_images - photos.length;
  return card(
    "What it learns from",
    dataset.classes.map(classRow),
    h(
      "p.muted",
      `About ${GOOD_PHOTOS} photos of each class make a good model. `,
      empty > 0 &&
        `${count(empty, "photo is", "photos are")} marked as empty, which teaches what to pass over.`,
    ),
    tests > 0 &&
      h(
        "p.muted",
        `${count(tests, "photo is", "photos are")} in the test split, and not trained on.`,
      ),
    (unlabelled > 0 || !photos.length) &&
      h(
        "p",
        h(
          "a",
          { href: links.label(dataset.name) },
          unlabelled ? `${count(unlabelled, "photo")} still to label` : "Add and label photos",
        ),
      ),
  );
}

function jobRow(job) {
  return [
    job.version
      ? h(
          "a",
          { href: links.report(job.model, job.version) },
          `${job.model}, version ${job.version}`,
        )
      : job.model,
    [badge(sentence(job.status), TONES[job.status]), job.error && h("p.small.muted", job.error)],
    job.photos,
    job.started_at
      ? `${Math.round((new Date(job.finished_at) - new Date(job.started_at)) / 1000)} s`
      : "–",
    h("span.muted", ago(job.finished_at)),
  ];
}
