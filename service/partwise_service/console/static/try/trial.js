// One photo, and what a version of a model says of it.

import { api, path, request } from "../lib/api.js";
import { decode } from "../lib/images.js";
import { isCategoriser } from "../model/load.js";
import { heatCanvases } from "./layers.js";

export const LEAST_THRESHOLD = 0.01;
const PREVIEW_SIDE = 4096;

/** Asks for nearly every candidate, so that moving the threshold needs no further request. */
export async function runTrial(name, version, colours, file, fromCamera, settings) {
  const query = new URLSearchParams({ min_confidence: LEAST_THRESHOLD, ...settings });
  const address = (action) => path`v1/models/${name}/${action}?version=${version.version}`;
  const [reply, image] = await Promise.all([
    api.post(
      isCategoriser(version)
        ? address("classify")
        : `${address("detect")}&${query}`,
      file,
    ),
    fromCamera ? decode(file) : preview(file),
  ]);
  URL.revokeObjectURL(image.src);
  const trial = {
    reply: { objects: [], groups: [], parts: [], ...reply },
    image,
    heat: null,
    async loadHeat() {
      trial.heat ??= await heatCanvases((await api.post(address("heat-maps"), file)).maps, colours);
    },
  };
  return trial;
}

/** Browsers differ from the service, and from each other, in the formats that they show and turn. */
async function preview(file) {
  const reply = await request("POST", `v1/preview?max_side=${PREVIEW_SIDE}`, file);
  return decode(await reply.blob());
}
