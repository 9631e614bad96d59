// The API's errors are written for programmers. This rewords them for the console's users.

import { sentence } from "./format.js";

const UNREACHABLE = "The service doesn't answer. Check that it is running, and try again.";
// For replies with no problem in them, which come from a proxy or not at all.
const BY_STATUS = {
  0: UNREACHABLE,
  413: "This is larger than the proxy in front of the service allows.",
  502: UNREACHABLE,
  503: UNREACHABLE,
  504: UNREACHABLE,
};
const STALE = "This was changed in another tab, or by somebody else. Open it again.";
const NO_ROUTE = "The service has changed since this page was opened. Reload the page.";
const ADVICE_FOR_PROGRAMS =
  /(?<=\.) (?:(?:GET|POST|PUT|DELETE) \/v1\/|Send 'Authorization:|To rename, give ').*/s;
const FIELD_FAULT = /(?<=^|\. )'([\w.]+)': (Field required|(?:Input|String|List) should)?/g;

/** What to tell a user of a reply's status and RFC 9457 problem, if it has one. */
export function describeProblem(status, problem) {
  if (typeof problem?.detail !== "string")
    return BY_STATUS[status] ?? `The service answered with status ${status}.`;
  if (problem.detail.endsWith("see /docs.")) return NO_ROUTE;
  return problem.code === "stale_revision" ? STALE : forPeople(problem.detail);
}

/** An error's text with no routes or headers, and with fields called as the forms call them. */
export function forPeople(text) {
  return text
    .replace(ADVICE_FOR_PROGRAMS, "")
    .replace(FIELD_FAULT, (_, path, fault) => {
      const field = path.split(".").findLast((step) => !/^\d+$/.test(step)) ?? path;
      const words = field.replaceAll("_", " ");
      if (fault === "Field required") return `Fill in the ${words}`;
      return fault ? `The ${words} should` : `${sentence(words)}: `;
    })
    .replace(" after validation,", ",");
}
