// Signing in again. Once something has been typed, that happens in a dialog, so nothing is lost.

import { el, fill, note } from "./dom.js";

let hasTyped = false;
let wasDeclined = false;
let asking = null;

document.addEventListener("input", () => (hasTyped = true));
for (const field of document.getElementsByName("page_key")) field.value = pageKey();

/** What a request needs beside the cookie. Unlike that, it never goes to the host's other ports. */
export function pageKey() {
  localStorage.pageKey ??= crypto.getRandomValues(new Uint32Array(8)).join("-");
  return localStorage.pageKey;
}

/** Fetches for a page's script. If the sign-in has expired, it asks for a token and tries again. */
export async function signedFetch(url, options = {}) {
  const headers = { "X-Requested-With": "fetch", "X-Page-Key": pageKey(), ...options.headers };
  const isWrite = (options.method ?? "GET") !== "GET";
  for (;;) {
    const reply = await fetch(url, { ...options, headers });
    if (reply.status !== 401) return reply;
    if (!hasTyped && !isWrite) {
      location.assign(`/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`);
      return reply;
    }
    // A page that refreshes itself would otherwise ask again every few seconds.
    if (wasDeclined && !isWrite) return reply;
    asking ??= ask().finally(() => (asking = null));
    wasDeclined = !(await asking);
    if (wasDeclined) return reply;
  }
}

/** Downloads what a link leads to. The browser sends no page key for that, so it needs a pass. */
export async function download(link) {
  const path = new URLSearchParams({ path: link.pathname });
  await signedFetch(`/sign-in/pass?${path}`, { method: "POST" });
  el("a", { href: link.href, download: link.download }).click();
}

/** Gives whether the person has signed in. */
function ask() {
  const token = el("input", { type: "password", required: true, autocomplete: "current-password" });
  const place = el("div.outcome", { ariaLive: "polite" });
  const form = el(
    "form",
    el("h2", "Sign in again"),
    el("p.quiet", "Your sign-in has expired. What you typed is still on the page."),
    el("label.field", "Token ", token),
    place,
    el(
      "div.actions",
      el("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
      el("button.primary", "Sign in"),
    ),
  );
  const dialog = el("dialog", { ariaLabel: "Sign in again" }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const body = new URLSearchParams({ token: token.value, page_key: pageKey() });
    const reply = await fetch("/sign-in", { method: "POST", body, redirect: "manual" }).catch(() => null);
    if (reply?.type === "opaqueredirect") return dialog.close("signed in");
    const isUnknown = reply?.status === 400;
    fill(place, note("bad", isUnknown ? "That token is not known here." : "The server does not answer."));
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(Boolean(dialog.returnValue));
    };
  });
}
