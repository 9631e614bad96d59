// Dialogs and passing messages.

import { fill, h } from "../lib/dom.js";
import { ignoreDoubleClicks } from "./clicks.js";
import { button, notice } from "./parts.js";

/** What a dialog's `submit` returns when it has put a further question into the dialog. */
export const STAY_OPEN = Symbol("stay open");

/**
 * Opens a form in a dialog. Resolves to what `submit` returns, or to undefined if it is cancelled.
 * If `submit` throws, the dialog shows why and stays open. Escape cancels, except while `submit`
 * runs or `holdsWork()` is true.
 */
export function ask(
  title,
  content,
  { action, look = "primary", cancel = "Cancel", submit = () => true, holdsWork = () => false },
) {
  const problem = h("div");
  const go = action && button(action, null, { type: "submit", look });
  const back = cancel && button(cancel, () => end(), { autofocus: !action });
  const busy = (on) => [go, back].forEach((each) => each && (each.disabled = on));

  async function onsubmit(event) {
    event.preventDefault();
    fill(problem);
    busy(true);
    try {
      const value = await submit();
      if (value !== STAY_OPEN) end(value);
    } catch (error) {
      fill(problem, notice("bad", error.message));
    }
    busy(false);
  }

  const { answer, end } = open(
    title,
    h("form.stack", { onsubmit }, h("h2", title), content, problem, h(".row.end", back, go)),
    () => go?.disabled || holdsWork(),
  );
  return answer;
}

/**
 * Resolves to the value of one of `choices`, which are `[value, text]`. It is for questions that
 * come unasked, so no key that the user was about to press answers it: no button has the focus,
 * and Escape does nothing.
 */
export function choose(title, content, choices) {
  const buttons = choices.map(([value, text]) => button(text, () => end(value)));
  const heading = h("h2", { tabindex: -1, autofocus: true }, title);
  const body = h(".stack", heading, content, h(".row.end", buttons));
  const { answer, end } = open(title, body, () => true);
  return answer;
}

/** Shows a modal dialog until `end(value)`, or until Escape while `isHeld()` is false. */
function open(title, body, isHeld) {
  const { promise: answer, resolve } = Promise.withResolvers();
  const closed = new AbortController();
  // The key and not the `cancel` event, which a page may refuse only once in a row.
  const onkeydown = (event) => event.key === "Escape" && isHeld() && event.preventDefault();
  addEventListener("keydown", onkeydown, { signal: closed.signal });
  // A phone's "back" closes it with no key.
  const onclose = () => dialog.isConnected && (isHeld() ? dialog.showModal() : end());
  const dialog = ignoreDoubleClicks(h("dialog", { "aria-label": title, onclose }, body));

  function end(value) {
    closed.abort();
    dialog.close();
    dialog.remove();
    resolve(value);
  }

  document.body.append(dialog);
  dialog.showModal();
  return { answer, end };
}

export const confirmDeletion = (title, text, submit) =>
  ask(title, h("p", text), { action: "Delete", look: "danger", submit });

export const tell = (title, ...content) => ask(title, content, { cancel: "Close" });

export function toast(text, tone) {
  const node = h(".toast", { class: tone, onclick: () => node.remove() }, text);
  const toasts = document.getElementById("toasts");
  fill(toasts, [...toasts.children].filter((other) => other.textContent !== text).slice(-2), node);
  setTimeout(() => node.remove(), tone ? 9000 : 3500);
}
