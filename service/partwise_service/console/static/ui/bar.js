// The bar at the top: where you are, the tabs of a dataset or model, and the theme.

import { key } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { links } from "../lib/links.js";
import { iconButton } from "./parts.js";

const TABS = { datasets: ["label", "train"], models: ["report", "try", "video", "versions"] };
const THEME = "partwise-theme";
const root = document.documentElement;

root.dataset.theme = localStorage.getItem(THEME) ?? "";

export function showBar({ section, name, tab, number }) {
  document.title = name ? `${name} · ${sentence(tab)} · partwise` : "partwise";
  // The Video tab's item is a job, and the other tabs' is a version.
  const version = (each) => (section === "models" && ![tab, each].includes("video") ? number : null);
  const tabLink = (each) =>
    h(
      "a",
      { href: links[each](name, version(each)), "aria-current": each === tab ? "page" : null },
      sentence(each),
    );
  fill(
    document.getElementById("bar"),
    h(
      "a.brand",
      { href: links.home },
      h("img", { src: "console/logo.svg", alt: "" }),
      h("span", "partwise"),
    ),
    name &&
      h(
        ".place",
        h("span.muted", section === "models" ? "Model" : "Dataset"),
        h("strong.clip", name),
      ),
    name && h("nav.tabs", { "aria-label": "Pages" }, TABS[section].map(tabLink)),
    h(".grow"),
    h("a.button.quiet", { href: "docs", target: "_blank" }, "API"),
    key.get() && iconButton("key", "Forget the key", forgetKey),
    iconButton("theme", "Switch between light and dark", switchTheme),
  );
}

/** Back at the system's theme, the console follows the system again. */
function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  root.dataset.theme = root.dataset.theme === other ? "" : other;
  localStorage.setItem(THEME, root.dataset.theme);
}

function forgetKey() {
  key.forget();
  location.reload();
}
