// The small pieces that every page is built from.

import { h } from "../lib/dom.js";
import { links } from "../lib/links.js";
import { icon } from "./icons.js";

/** `look` is "primary", "quiet" or "danger"; `shortcut` shows a key. The rest are attributes. */
export function button(text, onclick, { look, icon: name, shortcut, ...attributes } = {}) {
  return h(
    "button.button",
    { type: "button", class: look, "data-key": text, onclick, ...attributes },
    name && icon(name),
    text,
    shortcut && h("kbd", { "aria-hidden": true }, shortcut),
  );
}

export function iconButton(name, label, onclick, attributes) {
  const named = { title: label, "aria-label": label, "data-key": label };
  return h(
    "button.button.quiet.square",
    { type: "button", onclick, ...named, ...attributes },
    icon(name),
  );
}

export const linkButton = (href, text, look) => h("a.button", { href, class: look }, text);

/** A row of buttons, of which one is on. `choices` are `[value, ...content]`. */
export function segments(label, choices, chosen, choose) {
  return h(
    ".segments",
    { role: "group", "aria-label": label },
    choices.map(([value, ...content]) =>
      h(
        "button",
        {
          type: "button",
          "aria-pressed": value === chosen,
          "data-key": `${label} ${value}`,
          onclick: () => choose(value),
        },
        content,
      ),
    ),
  );
}

/** A button that opens a list of `[text, action]`. */
export function menu(label, actions) {
  const list = h(
    ".menu",
    { popover: "auto", onclick: () => list.hidePopover() },
    actions.map(([text, action]) => button(text, action, { look: "quiet" })),
  );
  const opener = iconButton("more", label, () => {
    // Towards the window's middle, where there is room. Its size isn't known until it is open.
    const { top, bottom, left, right } = opener.getBoundingClientRect();
    const [downward, leftward] = [top + bottom < innerHeight, left + right > innerWidth];
    Object.assign(list.style, {
      top: downward ? `${bottom + 4}px` : "",
      bottom: downward ? "" : `${innerHeight - top + 4}px`,
      left: leftward ? "" : `${left}px`,
      right: leftward ? `${innerWidth - right}px` : "",
    });
  });
  opener.popoverTargetElement = list;
  return [opener, list];
}

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

/** For the name of a dataset or a model. */
export const nameInput = (value, attributes) =>
  h("input", { value, required: true, maxlength: 100, ...attributes });

/** `choices` are `[value, text]`. */
export function select(attributes, choices, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", attributes, choices.map(option));
}

export function bullets(lines) {
  const items = lines.map((line) => h("li", line));
  return h("ul.lines", items);
}

export const badge = (text, tone) => h("span.badge", { class: tone }, text);

export const swatch = (colour, text) => h("span.swatch", { style: { background: colour } }, text);

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);

export function notice(tone, ...content) {
  const role = tone === "bad" ? "alert" : null;
  return h(
    ".notice",
    { class: tone, role },
    icon(tone === "good" ? "check" : "alert"),
    h("div", content),
  );
}

export function progressBar(label, share) {
  return h("progress", { "aria-label": label, max: 1, value: share });
}

export function table(headings, rows) {
  const head = h(
    "tr",
    headings.map((text) => h("th", { scope: "col" }, text)),
  );
  return h(
    ".table",
    h(
      "table",
      h("thead", head),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            row.map((cell) => h("td", [cell])),
          ),
        ),
      ),
    ),
  );
}

export function heading(title, subtitle, ...actions) {
  return h(
    ".heading",
    h("div", h("h1", title), subtitle && h("p.muted", subtitle)),
    h(".row", actions),
  );
}

export function emptyState(name, title, text, ...actions) {
  return h(
    ".empty",
    h(".emblem", icon(name)),
    h("h2", title),
    text && h("p", text),
    h(".row", actions),
  );
}

export function errorState(error, retry) {
  if (error.name !== "ApiError") console.error(error);
  const home = linkButton(links.home, "Go to the start");
  if (error.status === 404) return emptyState("search", "Not found", error.message, home);
  return emptyState(
    "alert",
    "This can't be shown",
    error.message,
    button("Try again", retry, { look: "primary" }),
  );
}
