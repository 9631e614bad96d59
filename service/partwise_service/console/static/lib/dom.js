// Builds elements. Strings always become text nodes, so a user's names are never parsed as markup.

/** `h("a.button", { href, onclick }, "Open")`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, rest);
}

/** Like `h`, for SVG. */
export function s(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

/**
 * Replaces an element's children. Those that it has already are not moved, so a click on one
 * survives and it isn't drawn again. The focus stays on the control with the same `data-key`.
 */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  const wanted = new Set(nodes(children));
  for (const child of [...element.childNodes]) if (!wanted.has(child)) child.remove();
  let next = element.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else element.insertBefore(child, next);
  }
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
  return element;
}

/** Like `fill`, but a child that equals its successor stays, with its handlers. */
export function update(element, ...children) {
  const old = element.childNodes;
  fill(
    element,
    nodes(children).map((child, place) => (child.isEqualNode(old[place]) ? old[place] : child)),
  );
}

/** A function that calls `draw` once, however often one event's handler asks for it. */
export function coalesced(draw) {
  let asked = null;
  return () =>
    void (asked ??= Promise.resolve().then(() => {
      asked = null;
      draw();
    }));
}

/** Resolves once the changes made so far are on the screen. */
export function painted() {
  return new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}

export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

function build(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "class") element.classList.add(...present([value]));
    else if (name === "style") {
      // One by one: the content security policy forbids a style attribute.
      for (const [property, setting] of Object.entries(value))
        element.style.setProperty(property, setting);
    } else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(rest));
  return element;
}

function nodes(children) {
  return present(children).map((child) => (child instanceof Node ? child : new Text(child)));
}

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}
