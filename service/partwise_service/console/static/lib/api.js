// The public API. Addresses are relative, so that the console also works under a proxy's prefix.

import { describeProblem } from "./messages.js";

const KEY = "partwise-key";
const PAGE_SIZE = 500;

/** A request that failed. Its `message` is for people. The status is 0 if no reply came. */
export class ApiError extends Error {
  name = "ApiError";

  constructor(status, problem) {
    super(describeProblem(status, problem));
    Object.assign(this, { status, problem, code: problem?.code });
  }

  /** Whether the same request may succeed a moment later. */
  get isPassing() {
    return this.status === 0 || (this.status >= 502 && this.status <= 504);
  }
}

export const key = {
  get: () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY),
  set(value, remember) {
    key.forget();
    (remember ? localStorage : sessionStorage).setItem(KEY, value);
  },
  forget() {
    sessionStorage.removeItem(KEY);
    localStorage.removeItem(KEY);
  },
};

/** A template tag that escapes each value: path`v1/models/${name}`. */
export function path(texts, ...values) {
  // An apostrophe too, so that an address can stand between quotes in a shell.
  return String.raw(
    texts,
    ...values.map((value) => encodeURIComponent(value).replaceAll("'", "%27")),
  );
}

export async function request(method, url, body) {
  const plain = body?.constructor === Object;
  const headers = { ...authorisation(), ...(plain && { "Content-Type": "application/json" }) };
  // A save that is under way outlives its tab. Browsers allow that for small bodies only.
  const sent = plain ? JSON.stringify(body) : body;
  const keepalive = plain && sent.length < 8000;
  const reply = await fetch(url, { method, headers, body: sent, keepalive }).catch(lost);
  if (!reply.ok) throw new ApiError(reply.status, await reply.json().catch(() => null));
  return reply;
}

/** A reply can break off before its headers, or after them. */
function lost() {
  throw new ApiError(0);
}

async function json(method, url, body) {
  return (await request(method, url, body)).json().catch(lost);
}

export const api = {
  get: (url) => json("GET", url),
  put: (url, body) => json("PUT", url, body),
  post: (url, body) => json("POST", url, body),
  delete: (url) => request("DELETE", url),
  blob: async (url) => (await request("GET", url)).blob().catch(lost),
};

/** The items of a list, a page at a time. */
export async function* pages(url) {
  for (let offset = 0, total = 1; offset < total; offset += PAGE_SIZE) {
    const page = await api.get(
      `${url}${url.includes("?") ? "&" : "?"}limit=${PAGE_SIZE}&offset=${offset}`,
    );
    total = page.total;
    yield page.items;
  }
}

export async function everything(url) {
  const items = [];
  for await (const page of pages(url)) items.push(...page);
  return items;
}

export function form(fields) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) data.append(name, value);
  return data;
}

/** POSTs a form and reports the share that is sent, which `fetch` can't. */
export function upload(url, fields, onProgress) {
  return new Promise((resolve, reject) => {
    const call = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    call.open("POST", url);
    for (const header of Object.entries(authorisation())) call.setRequestHeader(...header);
    call.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    call.onerror = () => reject(new ApiError(0));
    call.onload = () =>
      call.status < 300 ? resolve(call.response) : reject(new ApiError(call.status, call.response));
    call.send(form(fields));
  });
}

/** Saves a reply as a file, and returns its headers. A plain link could not send the key. */
export async function download(url, fileName) {
  const reply = await request("GET", url);
  const href = URL.createObjectURL(await reply.blob().catch(lost));
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return reply.headers;
}

function authorisation() {
  return key.get() ? { Authorization: `Bearer ${key.get()}` } : {};
}
