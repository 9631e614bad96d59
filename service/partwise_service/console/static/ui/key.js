// Asks for the API key, in place of a page that the service refused.

import { key } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { icon } from "./icons.js";
import { button, field, notice } from "./parts.js";

export function keyPage(refusal, retry) {
  const input = h("input", {
    type: "password",
    required: true,
    autofocus: true,
    pattern: "[ -~]+",
    autocomplete: "current-password",
  });
  const remember = h("input", { type: "checkbox" });
  const tried = key.get() !== null || refusal.status === 403;
  key.forget();

  function onsubmit(event) {
    event.preventDefault();
    key.set(input.value.trim(), remember.checked);
    retry();
  }

  return h(
    "form.card.stack.key",
    { onsubmit },
    h(".emblem", icon("key")),
    h("h1", "This service needs a key"),
    field("API key", input, "The value of PARTWISE_API_KEY where the service runs."),
    h("label.row", remember, "Remember it in this browser"),
    tried && notice("bad", refusal.message),
    button("Continue", null, { type: "submit", look: "primary" }),
  );
}
