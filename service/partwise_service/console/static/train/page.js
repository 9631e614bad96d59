// The training page: what there is to learn from, one button, and the job's progress.

import { showRemarks } from "../home/transfers.js";
import { api, everything, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { ago, classColour, count, freeName, sentence } from "../lib/format.js";
import { links } from "../lib/links.js";
import { forPeople } from "../lib/messages.js";
import { datasetOf, isCategoriser, nameHint } from "../model/load.js";
import {
  badge,
  button,
  card,
  field,
  heading,
  nameInput,
  notice,
  progressBar,
  swatch,
  table,
} from "../ui/parts.js";
import { optionFields } from "./options.js";
import { followJob } from "./progress.js";

const GOOD_PHOTOS = 20;
const TONES = { succeeded: "good", failed: "bad" };

/** `item` names a model to train again. Without it, the dataset's latest model is offered. */
export async function trainPage({ name, item }, signal) {
  const [dataset, photos, jobs, models, options] = await Promise.all([
    api.get(path`v1/datasets/${name}`),
    everything(path`v1/datasets/${name}/photos?labelled=true`),
    api.get(path`v1/jobs?kind=train&dataset=${name}&limit=8`),
    everything("v1/models"),
    optionFields(explain),
  ]);
  const named = (wanted) => models.find((model) => model.name === wanted);
  const running = jobs.items.find((job) => !job.finished_at && (!item || job.model === item));
  const ended = jobs.items.filter((job) => job.finished_at);
  const [latest] = models
    .filter((model) => datasetOf(model) === name)
    .sort((a, b) => new Date(b.created_at) - new Date(a.created_at));
  const offered = item || (running?.model ?? latest?.name ?? freeName(name, models));
  const modelName = nameInput(offered, { oninput: rename });
  const slots = { hint: h("span"), warnings: h(".stack"), action: h(".stack") };

  function rename() {
    options.inherit((named(modelName.value.trim()) ?? named(offered))?.options ?? {});
    explain();
  }

  function explain() {
    const known = named(modelName.value.trim());
    fill(slots.hint, nameHint(known));
    fill(
      slots.warnings,
      known &&
        replacementWarnings(known, name, options.values()).map((text) => notice("warn", text)),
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

  async function follow(started) {
    const job = await followJob(started, slots.action, signal);
    if (signal.aborted) return;
    if (job.status === "succeeded") location.hash = links.report(job.model, job.version);
    else
      offer(
        job.error
          ? notice("bad", forPeople(job.error))
          : notice("warn", "The training was cancelled. No version was made."),
      );
  }

  async function onsubmit(event) {
    event.preventDefault();
    const submit = slots.action.querySelector("[type=submit]:not([aria-disabled])");
    if (!submit) return;
    submit.ariaDisabled = true;
    await api
      .post("v1/models", { ...options.values(), name: modelName.value.trim(), dataset: name })
      .then(follow)
      .catch(refused);
  }

  const refused = (error) => offer(notice("bad", error.message));
  rename();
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
        field("Model name", modelName, slots.hint),
        slots.warnings,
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

/** How the next version of `model` would differ from what its callers get now. */
function replacementWarnings(model, dataset, options) {
  const change = isCategoriser(model)
    ? "names whole photos. The new version would find objects, and refuse requests to /classify."
    : "finds objects. The new version would only name whole photos.";
  return [
    datasetOf(model) !== dataset &&
      `“${model.name}” wasn't trained on this dataset. To leave it as it is, choose another name.`,
    isCategoriser(model) !== isCategoriser({ options }) && `“${model.name}” ${change}`,
  ].filter(Boolean);
}

function material(dataset, photos) {
  const classRow = (cls, index) => {
    const shown = photos.filter((photo) =>
      photo.labels.some((label) => label.class === cls.name && !label.ignored),
    ).length;
    return h(
      ".field",
      h(
        ".row",
        swatch(classColour(index)),
        h("strong.clip", cls.name),
        h("span.muted.grow", cls.parts.length ? count(cls.parts.length, "part") : "boxes"),
        count(shown, "photo"),
      ),
      progressBar(`Photos of ${cls.name}`, shown / GOOD_PHOTOS),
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
    dataset.warnings.length > 0 &&
      h(
        ".row",
        button(
          `${count(dataset.warnings.length, "remark")} from the import`,
          () => showRemarks(dataset),
          { icon: "alert" },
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
    [
      badge(sentence(job.status), TONES[job.status]),
      job.error && h("p.small.muted", forPeople(job.error)),
    ],
    job.photos,
    job.started_at
      ? `${Math.round((new Date(job.finished_at) - new Date(job.started_at)) / 1000)} s`
      : "–",
    h("span.muted", ago(job.finished_at)),
  ];
}
