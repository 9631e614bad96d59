// A version's quality report, in plain words and pictures.

import { h } from "../lib/dom.js";
import { ago, count } from "../lib/format.js";
import { links } from "../lib/links.js";
import { heading, linkButton } from "../ui/parts.js";
import { categoriserReport } from "./categoriser.js";
import { detectorReport } from "./detector.js";
import { datasetOf, isCategoriser, loadVersion, versionTitle } from "./load.js";

export async function reportPage({ name, number }) {
  const { model, version } = await loadVersion(name, number);
  const dataset = datasetOf(version);
  const photos = count(version.report.training_photos, "photo");
  const origin = version.dataset
    ? `Trained ${ago(version.created_at)} on ${photos} of “${version.dataset}”${dataset ? "" : ", which has been deleted"}.`
    : `Uploaded ${ago(version.created_at)}.`;
  return h(
    ".page",
    heading(
      versionTitle(model, version),
      origin,
      dataset && linkButton(links.label(dataset), "Label more"),
      linkButton(links.try(name, version === model ? null : number), "Try it", "primary"),
    ),
    (isCategoriser(version) ? categoriserReport : detectorReport)(name, version),
  );
}
