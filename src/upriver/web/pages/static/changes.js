// A change that is first tried out and shown, and made only when the person agrees.

import { api } from "./api.js";
import { busy, fill } from "./dom.js";
import { failure, outcome } from "./words.js";

/** Gives the change that was made, or null. `send` takes the query to add to its request. */
export function confirmChange({ title, verb, asksWhy = false, send }) {
  const dialog = document.getElementById("confirm");
  const form = dialog.querySelector("form");
  const { go, cancel, reason } = form.elements;
  const place = form.querySelector(".outcome");
  let made = null;

  fill(form.querySelector("h2"), title);
  fill(go, verb);
  fill(place, busy("Working out what would change…"));
  form.reset();
  reason.disabled = reason.parentElement.hidden = !asksWhy;
  go.disabled = true;
  cancel.disabled = false;
  cancel.onclick = () => dialog.close();
  // Once it is sent the change is made, and closing the dialog would only hide that.
  dialog.oncancel = (event) => cancel.disabled && event.preventDefault();
  const submit = async (event) => {
    event.preventDefault();
    go.disabled = cancel.disabled = true;
    try {
      made = await send(asksWhy ? { reason: reason.value.trim() } : {});
      dialog.close();
    } catch (error) {
      fill(place, failure(error));
      go.disabled = cancel.disabled = false;
    }
  };
  form.onsubmit = submit;
  dialog.showModal();
  const isStillAsked = () => form.onsubmit === submit;
  send({ dry_run: true }).then(
    (change) => {
      if (!isStillAsked()) return;
      fill(place, outcome(change));
      go.disabled = false;
    },
    (error) => isStillAsked() && fill(place, failure(error)),
  );
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(made);
  });
}

export const undo = (commit) =>
  confirmChange({
    title: `Undo commit ${commit}?`,
    verb: "Undo",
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
