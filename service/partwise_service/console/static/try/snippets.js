// The lines that call this model from a shell or from Python.

import { key } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { toast } from "../ui/dialogs.js";
import { iconButton, segments } from "../ui/parts.js";

// The key is named, never written out, so that the lines are safe to share.
const WRITERS = {
  curl: (url) => [
    "curl -F image=@photo.jpg \\",
    key.get() && '  -H "Authorization: Bearer $PARTWISE_API_KEY" \\',
    `  '${url}'`,
  ],
  Python: (url, answer) => [
    key.get() && "import os",
    "import requests",
    "",
    'with open("photo.jpg", "rb") as photo:',
    "    reply = requests.post(",
    `        ${JSON.stringify(url)},`,
    '        files={"image": photo},',
    key.get() && '        headers={"Authorization": "Bearer " + os.environ["PARTWISE_API_KEY"]},',
    "    )",
    "reply.raise_for_status()",
    `for found in reply.json()["${answer}"]:`,
    '    print(found["class"], found["confidence"])',
  ],
};

/** `show(address)` writes the lines for an address. `answer` is the reply's field to print. */
export function snippets(answer) {
  const [node, code] = [h(".stack"), h("pre", { tabindex: 0, "aria-label": "Request" })];
  let [language, url] = ["curl", ""];

  async function copy() {
    getSelection().selectAllChildren(code);
    // Browsers offer no clipboard to a page that comes over plain HTTP from another machine.
    if (!navigator.clipboard) return toast("Selected. Press Ctrl-C to copy.");
    await navigator.clipboard.writeText(code.textContent);
    toast("Copied.");
  }

  function draw() {
    code.textContent = WRITERS[language](url, answer)
      .filter((line) => line !== null)
      .join("\n");
    const choices = segments(
      "Language",
      Object.keys(WRITERS).map((name) => [name, name]),
      language,
      (name) => draw((language = name)),
    );
    fill(
      node,
      h(".row", h("h3.grow", "Call it"), choices, iconButton("copy", "Copy the lines", copy)),
      code,
    );
  }

  return { node, show: (address) => draw((url = new URL(address, location.href).href)) };
}
