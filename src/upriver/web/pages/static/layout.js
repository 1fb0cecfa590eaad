// How a table was read: the parts of its layout, and its first rows as they were understood.

import { el } from "./dom.js";
import { typed } from "./questions.js";

const ORIGINS = {
  given: "you said so",
  declared: "the file says so",
  profile: "its maker’s format",
  inferred: "inferred",
};

function words(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (value.constructor !== Object) return typed(value);
  return Object.entries(value)
    .map(([name, each]) => `${name} = ${typed(each)}`)
    .join("; ");
}

function table(spec, heads, rows) {
  const line = (tag) => (cells) => el("tr", cells.map((cell) => el(tag, cell)));
  const content = el(spec, el("thead", line("th")(heads)), el("tbody", rows.map(line("td"))));
  return el("div.scroll", { tabIndex: 0 }, content);
}

/** Returns the view of a layout. `changeButton` gives a part's button, if it can be changed. */
export function layoutView({ parts, channels, rows }, open, changeButton) {
  const names = Object.keys(channels);
  const cell = (row, name) => (name in row.values ? String(row.values[name] ?? "missing") : "");
  const devices = rows.some((row) => row.device) ? ["Device"] : [];
  return el(
    "details.layout",
    { open },
    el("summary", "How it is read"),
    table(
      "table.rows-read",
      ["Line", "Time", ...devices, ...names.map((n) => (channels[n] ? `${n} [${channels[n]}]` : n))],
      rows.map((row) => [
        String(row.line),
        row.time,
        ...devices.map(() => row.device),
        ...names.map((name) => cell(row, name)),
      ]),
    ),
    table(
      "table",
      ["Part", "Value", "From", "Change"],
      parts.map((part) => [
        part.setting.replaceAll("_", " "),
        words(part.value),
        ORIGINS[part.origin],
        changeButton(part),
      ]),
    ),
  );
}
