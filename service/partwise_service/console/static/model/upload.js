// Uploading a bundle, as a new model or as a model's next version.

import { everything, path, upload } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { pickFiles } from "../lib/files.js";
import { freeName } from "../lib/format.js";
import { links } from "../lib/links.js";
import { ask } from "../ui/dialogs.js";
import { button, field, nameInput, progressBar } from "../ui/parts.js";
import { nameHint } from "./load.js";

export const uploadButton = (modelName) =>
  button(
    "Upload a bundle",
    () => pickFiles(([file]) => uploadBundle(file, modelName), { multiple: false }),
    { icon: "upload" },
  );

/** With no `modelName` it suggests a free one, so that Enter replaces no model that is in use. */
export async function uploadBundle(file, modelName) {
  const models = await everything("v1/models");
  const [hint, status] = [h("span"), h("div")];
  const suggested = modelName ?? freeName(file.name.replace(/(-\d+)?\.safetensors$/i, ""), models);
  const name = nameInput(suggested, { onfocus: () => name.select(), oninput: explain });

  function explain() {
    fill(hint, nameHint(models.find((model) => model.name === name.value.trim())));
  }

  function submit() {
    // These would change the address, so the service would never see them as a name.
    if (/^$|^\.|[/\\]/.test(name.value.trim()))
      throw new Error("Give the model a name, with no slash in it and no dot at its start.");
    return upload(path`v1/models/${name.value.trim()}/versions`, { file }, (share) =>
      fill(status, progressBar("Upload", share < 1 ? share : null)),
    ).finally(() => fill(status));
  }

  explain();
  const content = [h("p.muted.clip", file.name), field("Model name", name, hint), status];
  const version = await ask("Upload a bundle", content, { action: "Upload", submit });
  if (version) location.hash = links.report(version.model, version.version);
}
