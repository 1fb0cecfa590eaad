// What every page has: times in the reader's zone, menus, undoing, and parts that stay up to date.

import { retire, revoke, undo } from "./changes.js";
import { fill, repeat, toast } from "./dom.js";
import { download, signedFetch } from "./signing_in.js";
import { OWN_ZONE, Zone } from "./zones.js";

const zone = new Zone(OWN_ZONE);
const zoneNames = new Intl.DateTimeFormat("en", { timeZoneName: "short" });

function localise(root) {
  for (const node of root.querySelectorAll("time")) {
    const time = Math.floor(Date.parse(node.dateTime) / 60_000) * 60_000;
    node.title = node.dateTime;
    fill(node, `${zone.moment(time)} ${zoneNames.formatToParts(time).at(-1).value}`);
  }
}

/** Swaps in the server's newer version of each live part, unless the keyboard is in it. */
async function refresh() {
  if (!document.querySelector("[data-live]")) return;
  let fresh;
  try {
    const reply = await signedFetch(location.href);
    if (reply.status === 401) return toast("You are signed out, so this page is out of date.");
    if (reply.status === 404) return location.reload();
    if (!reply.ok) throw new Error();
    fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  } catch {
    return toast("The server does not answer, so this page is out of date.");
  }
  localise(fresh);
  for (const part of document.querySelectorAll("[data-live]")) {
    const newer = fresh.getElementById(part.id);
    if (!newer || part.querySelector(":focus-visible, :active")) continue;
    const opened = [...part.querySelectorAll("details[open]")].map((list) => list.dataset.key);
    for (const list of newer.querySelectorAll("details"))
      list.open = opened.includes(list.dataset.key);
    if (!part.isEqualNode(newer)) part.replaceWith(newer);
  }
}

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  const asked = target.closest("[data-undo], [data-revoke]")?.dataset;
  if (asked && (await (asked.undo ? undo(asked.undo) : revoke(asked.revoke)))) {
    if (location.pathname.startsWith("/rules")) location.reload();
    else location.assign("/history");
  }
  const stale = target.closest("[data-retire]")?.dataset;
  if (stale && (await retire(stale.retire, stale.last))) location.reload();
});

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[download][href^="/"]');
  if (!link) return;
  event.preventDefault();
  download(link).catch(() => toast("The server does not answer."));
});

// A browser sends a plain form without the page key.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-signed]")) return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const reply = await signedFetch(form.action, { method: "POST", body }).catch(() => null);
  if (reply?.ok) location.reload();
  else toast("That was not saved. Load the page again, and try once more.");
});

document.addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector(".menu[open]");
  if (key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

localise(document);
repeat(5, refresh);
