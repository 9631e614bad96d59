// Dialogs and passing messages.

import { fill, h } from "../lib/dom.js";
import { button, notice } from "./parts.js";

/**
 * Opens a form in a dialog. Resolves to what `submit` returns, or to undefined if it is cancelled.
 * If `submit` throws, the dialog shows why and stays open.
 */
export function ask(
  title,
  content,
  { action, look = "primary", cancel = "Cancel", submit = () => true },
) {
  return new Promise((resolve) => {
    const [problem, answer] = [h("div"), { value: undefined }];
    const go = action && button(action, null, { type: "submit", look });
    const back = cancel && button(cancel, () => dialog.close());
    const busy = (on) => [go, back].forEach((each) => each && (each.disabled = on));

    async function onsubmit(event) {
      event.preventDefault();
      fill(problem);
      busy(true);
      try {
        answer.value = await submit();
        dialog.close();
      } catch (error) {
        fill(problem, notice("bad", error.message));
      }
      busy(false);
    }

    const dialog = h(
      "dialog",
      { "aria-label": title, oncancel: (event) => go?.disabled && event.preventDefault() },
      h("form.stack", { onsubmit }, h("h2", title), content, problem, h(".row.end", back, go)),
    );
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(answer.value);
    });
    document.body.append(dialog);
    dialog.showModal();
  });
}

export const confirmDeletion = (title, text, submit) =>
  ask(title, h("p", text), { action: "Delete", look: "danger", submit });

export const tell = (title, ...content) => ask(title, content, { cancel: "Close" });

export const tellList = (title, lines) =>
  tell(
    title,
    h(
      "ul.lines",
      lines.map((line) => h("li", line)),
    ),
  );

export function toast(text, tone) {
  const node = h(".toast", { class: tone, onclick: () => node.remove() }, text);
  const toasts = document.getElementById("toasts");
  fill(toasts, [...toasts.children].filter((other) => other.textContent !== text).slice(-2), node);
  setTimeout(() => node.remove(), tone ? 9000 : 3500);
}

export const toastError = (error) => toast(error.message, "bad");
