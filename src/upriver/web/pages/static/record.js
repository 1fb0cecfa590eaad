// A stored file that could not be read: answers become a `decode` rule about it.

import { api } from "./api.js";
import { confirmChange } from "./changes.js";
import { answers, ask } from "./questions.js";

const form = document.getElementById("settle");
const { records, device, setting } = form.dataset;
const record = records.split(" ");

async function settle(keys, dialog) {
  const send = ({ reason, ...query }) =>
    api("rules", query, { body: [{ kind: "decode", device, record, ...keys, reason }] });
  if (await confirmChange({ ...dialog, send })) location.reload();
}

form.querySelector(".primary").hidden = !ask(form, setting);
for (const field of form.querySelectorAll("input")) field.required = true;
form.onsubmit = (event) => {
  event.preventDefault();
  const { start, ...others } = answers(form);
  settle({ ...others, start_date: start }, { title: "Read the file this way?", verb: "Read it" });
};
form.elements.exclude.onclick = () =>
  settle({ exclude: true }, { title: "Leave this file out?", verb: "Leave it out", asksWhy: true });
