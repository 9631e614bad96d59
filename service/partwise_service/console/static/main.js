// Shows the page that the address names. A page is `async (names, signal) => node`, and its signal
// aborts when the user leaves it.

import { homePage } from "./home/page.js";
import { labelPage } from "./label/page.js";
import { fill } from "./lib/dom.js";
import { links } from "./lib/links.js";
import { reportPage } from "./model/report.js";
import { versionsPage } from "./model/versions.js";
import { trainPage } from "./train/page.js";
import { tryPage } from "./try/page.js";
import { showBar } from "./ui/bar.js";
import { toast } from "./ui/dialogs.js";
import { keyPage } from "./ui/key.js";
import { emptyState, errorState, linkButton } from "./ui/parts.js";
import { videoPage } from "./video/page.js";

const PAGES = new Map([
  ["/", homePage],
  ["datasets/label", labelPage],
  ["datasets/train", trainPage],
  ["models/report", reportPage],
  ["models/try", tryPage],
  ["models/video", videoPage],
  ["models/versions", versionsPage],
]);

const main = document.getElementById("page");
let leaving = new AbortController();

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  main.ariaBusy = "true";
  let node;
  try {
    const [, section = "", name, tab = "", item] = location.hash.split("/").map(decodeURIComponent);
    const page = PAGES.get(`${section}/${tab}`) ?? lostPage;
    const number = Number(item) || null;
    showBar(page === lostPage ? {} : { section, name, tab, number });
    node = await page({ name, item, number, reload: route }, signal);
  } catch (error) {
    node =
      error.status === 401 || error.status === 403
        ? keyPage(error, route)
        : errorState(error, route);
  }
  if (signal.aborted) return;
  main.ariaBusy = "false";
  fill(main, node);
  main.scrollTop = 0;
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

function lostPage() {
  return emptyState(
    "search",
    "There is no such page",
    "",
    linkButton(links.home, "Go to the start"),
  );
}

addEventListener("hashchange", route);
// An action that fails says why, so that no handler has to.
addEventListener("unhandledrejection", (event) => {
  if (event.reason?.name !== "ApiError") return;
  event.preventDefault();
  toast(event.reason.message, "bad");
});
// A file that misses its target must not replace the console.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
route();
