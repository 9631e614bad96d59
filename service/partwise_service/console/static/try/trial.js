// One photo, and what a version of a model says of it.

import { api, path, request } from "../lib/api.js";
import { decode } from "../lib/images.js";
import { heatCanvases } from "./layers.js";

export const LEAST_THRESHOLD = 0.01;

/** Asks for nearly every candidate, so that moving the threshold needs no further request. */
export async function runTrial(name, version, colours, file) {
  const address = (action) => path`v1/models/${name}/${action}?version=${version.version}`;
  const naming = version.options.kind === "categoriser";
  const [reply, shown] = await Promise.all([
    api.post(
      naming ? address("classify") : `${address("detect")}&min_confidence=${LEAST_THRESHOLD}`,
      file,
    ),
    decode(file).catch(() => null),
  ]);
  // Browsers can't show TIFF or HEIC. The service draws the photo, with no object at this threshold.
  const image =
    shown ??
    (await decode(
      await (
        await request("POST", `${address("detect")}&format=image&min_confidence=1`, file)
      ).blob(),
    ));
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
