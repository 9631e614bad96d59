// The page for trying a model on a photo or the camera.

import { api, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { acceptDrops, pickFiles } from "../lib/files.js";
import { percent } from "../lib/format.js";
import { thumbnail } from "../lib/images.js";
import { datasetOf, isCategoriser, loadVersion, versionTitle } from "../model/load.js";
import { button, emptyState, notice, segments } from "../ui/parts.js";
import { Stage } from "../ui/stage.js";
import { openCamera } from "./camera.js";
import { gaugeFields } from "./gauge.js";
import { LAYERS, layerMarks, palette } from "./layers.js";
import { classList, groupList, heatList, objectList, partList } from "./results.js";
import { snippets } from "./snippets.js";
import { LEAST_THRESHOLD, runTrial } from "./trial.js";

const SAMPLES = 5;

export async function tryPage({ name, number }, signal) {
  const { model, version } = await loadVersion(name, number);
  const [colours, naming] = [palette(version.classes), isCategoriser(version)];
  const [stage, lines] = [
    new Stage("The photo, with what the model found.", signal),
    snippets(naming ? "classes" : "objects"),
  ];
  const slots = {
    tools: h(".toolbar"),
    cover: h(".cover-all"),
    problem: h("div"),
    results: h(".stack"),
    threshold: h(".row"),
  };
  const state = {
    layer: "objects",
    threshold: version.threshold,
    map: null,
    trial: null,
    camera: null,
  };
  const change = (fields) => draw(Object.assign(state, fields));
  const fail = (error) => void fill(slots.problem, notice("bad", error.message));
  const objects = () =>
    state.trial.reply.objects.filter((object) => object.confidence >= state.threshold);
  let [newest, turns] = [null, 0];
  const gauge = await gaugeFields(stage, () => {
    draw();
    if (newest && !state.camera) look(newest);
  });

  /** `file` may be a promise of one. Only the newest photo's outcome is shown. */
  async function look(file) {
    const turn = ++turns;
    newest = file;
    stage.node.ariaBusy = !state.camera;
    try {
      const live = Boolean(state.camera);
      const trial = await runTrial(name, version, colours, await file, live, gauge.query());
      if (state.layer === "heat") await trial.loadHeat();
      if (turn !== turns) return;
      fill(slots.problem);
      if (!state.camera) stage.fit();
      state.trial = trial;
      drawTrial();
    } catch (error) {
      if (turn !== turns) return;
      change({ camera: null, trial: null }); // the last photo's result would pass for this one's
      fail(error);
    }
    stage.node.ariaBusy = false;
  }

  function take([file]) {
    stopCamera();
    look(file);
  }

  async function startCamera() {
    const camera = await openCamera().catch(fail);
    if (!camera) return;
    stopCamera();
    change({ camera });
    while (state.camera === camera && !signal.aborted) await look(await camera.frame());
    camera.close();
  }

  function stopCamera() {
    if (state.camera) change({ camera: null });
  }

  async function chooseLayer(layer) {
    if (layer === "heat") await state.trial?.loadHeat();
    change({ layer });
  }

  const slider = h("input", {
    type: "range",
    min: LEAST_THRESHOLD,
    max: 1,
    step: 0.01,
    value: state.threshold,
    "aria-label": "Threshold",
    oninput: () => change({ threshold: slider.valueAsNumber }),
  });
  const choose = (look) =>
    button("Choose a photo", () => pickFiles(take, { multiple: false }), { icon: "upload", look });
  const cameraButton = () =>
    state.camera
      ? button("Stop the camera", stopCamera, { icon: "camera", "data-key": "camera" })
      : button("Use the camera", startCamera, { icon: "camera", "data-key": "camera" });

  function draw() {
    const [layers, own] = [
      Object.entries(LAYERS).map(([layer, [text]]) => [layer, text]),
      state.threshold === version.threshold,
    ];
    const reset = () => change({ threshold: (slider.value = version.threshold) });
    fill(
      slots.tools,
      h("h1", versionTitle(model, version)),
      h(".grow"),
      !naming && segments("Layer", layers, state.layer, chooseLayer),
      h(".grow"),
      cameraButton(),
      choose(),
    );
    fill(
      slots.threshold,
      h("h3.grow", "Threshold"),
      own
        ? h("span.small.muted", "the model's own")
        : button("Reset", reset, { look: ["quiet", "tight"] }),
      h("strong", percent(state.threshold)),
    );
    const query = new URLSearchParams({
      ...(number && { version: number }),
      ...(!own && { min_confidence: state.threshold }),
      ...gauge.query(),
    });
    lines.show(
      path`v1/models/${name}/${naming ? "classify" : "detect"}` + (query.size ? `?${query}` : ""),
    );
    drawTrial();
  }

  function drawTrial() {
    if (!state.trial) return drawInvitation();
    const { layer, map, trial } = state;
    const heat = (layer === "heat" && trial.heat) || [];
    const list = {
      heat: () => heatList(heat, map, colours, (chosen) => change({ map: chosen })),
      parts: () => partList(trial.reply.parts, colours),
      groups: () => groupList(trial.reply, colours),
      objects: () => objectList(objects(), trial.reply, colours),
    };
    fill(slots.cover);
    fill(
      slots.results,
      naming
        ? classList(trial.reply.classes, colours)
        : [h("p.small.muted", LAYERS[layer][1]), list[layer]()],
    );
    stage.node.dataset.layer = layer;
    stage.show(
      trial.reply.image,
      trial.image,
      heat
        .filter((each, index) => (map === null ? !each.learned : index === map))
        .map((each) => each.canvas),
    );
  }

  function drawInvitation() {
    const advice = "Or paste one. A photo that the model was not trained on is the fair test.";
    stage.show(null);
    fill(
      slots.cover,
      emptyState("photo", "Drop a photo here", advice, choose("primary"), cameraButton()),
    );
    fill(slots.results, h("p.muted", "What the model finds is listed here."));
  }

  stage.marks = (toScreen) => [
    gauge.mark(toScreen),
    layerMarks(state.layer, state.trial.reply, objects(), colours, toScreen),
  ];
  stage.node.append(slots.cover);
  addEventListener(
    "paste",
    ({ clipboardData }) => clipboardData.files.length && take(clipboardData.files),
    { signal },
  );
  draw();

  const page = h(
    ".workspace.trying",
    h("section.middle", slots.tools, stage.node, await samples(datasetOf(version), take)),
    h(
      "aside.side",
      { "aria-label": "Results" },
      !naming && h(".pad.field.ruled", slots.threshold, slider),
      !naming && gauge.node,
      h(".scroller.stack.panel", slots.problem, slots.results),
      h(".foot", lines.node),
    ),
  );
  return acceptDrops(page, take);
}

/** A few photos of the model's dataset: unlabelled ones if it has any, since those are new to it. */
async function samples(dataset, take) {
  const some = (query) =>
    api.get(`${path`v1/datasets/${dataset}`}/photos?limit=${SAMPLES}&${query}`).then(
      (page) => page.items,
      () => [],
    );
  const [unlabelled, test, any] = dataset
    ? await Promise.all(["labelled=false", "split=test", ""].map(some))
    : [[], [], []];
  const unseen = unlabelled.length ? unlabelled : test;
  const sample = (photo) => {
    const onclick = () => take([api.blob(path`v1/datasets/${dataset}/photos/${photo.id}/file`)]);
    return h(
      "button",
      { type: "button", title: photo.name, "aria-label": `Try ${photo.name}`, onclick },
      thumbnail(dataset, photo),
    );
  };
  const caption = h(
    "span.small.muted",
    unseen.length ? "Photos that it has not learned from" : "Photos that it has learned from",
  );
  return any.length > 0 && h(".samples", (unseen.length ? unseen : any).map(sample), caption);
}
