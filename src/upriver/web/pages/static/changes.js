// A change that is first tried out and shown, and made only when the person agrees.

import { api } from "./api.js";
import { busy, el, fill } from "./dom.js";
import { failure, outcome, whyPreviewedAgain } from "./words.js";

/** Gives the change that was made, or null. `send` takes the query to add to its request. */
export function confirmChange({ title, verb, asksWhy = false, send }) {
  const dialog = document.getElementById("confirm");
  const form = dialog.querySelector("form");
  const { go, cancel, reason } = form.elements;
  const place = form.querySelector(".outcome");
  let made = null;
  let stack; // true once the person has overruled a refusal
  let preview; // The server makes the change only if it is still the one with this token.

  fill(form.querySelector("h2"), title);
  fill(go, verb);
  form.reset();
  reason.disabled = reason.parentElement.hidden = !asksWhy;
  go.disabled = true;
  cancel.disabled = false;
  cancel.onclick = () => dialog.close();
  // Once it is sent the change is made, and closing the dialog would only hide that.
  dialog.oncancel = (event) => cancel.disabled && event.preventDefault();
  const why = () => (asksWhy ? { reason: reason.value.trim() || undefined } : {});
  const isStillAsked = () => form.onsubmit === submit;

  async function tryOut(notice) {
    fill(place, notice, busy("Working out what would change…"));
    try {
      const change = await send({ ...why(), stack, dry_run: true });
      if (!isStillAsked()) return;
      fill(place, notice, outcome(change));
      preview = change.preview;
      go.disabled = !change.summary;
    } catch (error) {
      if (isStillAsked()) fill(place, notice, failure(error), error.can_stack && anyway);
    }
  }

  const anyway = el("button", { type: "button", onclick: overrule }, "It is right, so preview it");

  function overrule() {
    stack = true;
    tryOut();
  }

  async function submit(event) {
    event.preventDefault();
    if (go.disabled) return;
    go.disabled = cancel.disabled = true;
    try {
      made = await send({ ...why(), stack, preview });
      dialog.close();
    } catch (error) {
      cancel.disabled = false;
      tryOut(whyPreviewedAgain(error));
    }
  }

  form.onsubmit = submit;
  dialog.showModal();
  tryOut();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(made);
  });
}

export const undo = (commit) =>
  confirmChange({
    title: `Undo commit ${commit}?`,
    verb: "Undo",
    asksWhy: true,
    send: (query) => api(`commits/${commit}/undo`, query, { method: "POST" }),
  });

export const retire = (device, retired) =>
  confirmChange({
    title: `Retire ${device} until it has new readings?`,
    verb: "Retire",
    asksWhy: true,
    send: ({ reason, ...query }) =>
      api("rules", query, { body: [{ kind: "device", device, retired, reason }] }),
  });

export const revoke = (rule) =>
  confirmChange({
    title: `Revoke rule ${rule}?`,
    verb: "Revoke",
    asksWhy: true,
    send: (query) => api(`rules/${rule}`, query, { method: "DELETE" }),
  });
