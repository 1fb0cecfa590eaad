import { el, note } from "./dom.js";

export const FLAGS = { 1: "good", 2: "not evaluated", 3: "suspect", 4: "fail", 9: "missing" };

const SYMBOLS = new Map(Object.entries(JSON.parse(document.body.dataset.symbols)));
const SHOWN_APART = ["kind", "device", "channel", "from", "until", "through", "reason", "record"];
const MOST_EFFECTS = 5;

export const unit = (name) => SYMBOLS.get(name?.toLowerCase()) ?? name ?? "";

export const plural = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const sentence = (text) =>
  text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

export const failure = (error) => note("bad", sentence(error.message));

/** Why a change that was sent is being previewed again. Only a 4xx says that it was not made. */
export function whyPreviewedAgain({ status, message }) {
  const doubt = status < 500 ? "" : " The change may have been saved all the same.";
  return note("warn", sentence(message) + doubt);
}

export function cell(value, digits = 7) {
  if (typeof value === "number") return String(Number(value.toPrecision(digits)));
  return value ?? "no value";
}

export const kindOf = (rule) => (rule.test ? `${rule.test} check` : rule.kind).replaceAll("_", " ");

/** The keys that are particular to a rule's kind. */
export function settings(rule) {
  return Object.entries(rule)
    .filter(([key]) => key !== "test" && !SHOWN_APART.includes(key))
    .map(([key, value]) => `${key} ${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(", ");
}

const rowsOf = (effect) => effect.rows_changed + effect.rows_added + effect.rows_removed;
const total = (effects, count) => effects.reduce((sum, effect) => sum + count(effect), 0);

export const rowsAffected = (change) => total(change.effects, rowsOf);

/** What a dry run says that a change would do. */
export function outcome(change) {
  const { effects, events, warnings } = change;
  const rows = rowsAffected(change);
  const uncalibrated = total(effects, (effect) => effect.uncalibrated);
  const others = effects.length - MOST_EFFECTS;
  return [
    (rows > 0 || !events.length) &&
      note(
        "info",
        el("strong", rows ? `${plural(rows, "row")} will change.` : "No row will change."),
        !change.summary && " That rule is already in force.",
      ),
    ...events.map(({ summary }) => note("warn", el("strong", sentence(summary)))),
    rows > 0 &&
      el(
        "ul",
        effects.slice(0, MOST_EFFECTS).map(described),
        others > 0 && el("li.quiet", `and ${others} more`),
      ),
    uncalibrated > 0 &&
      note(
        "warn",
        `${plural(uncalibrated, "reading")} will be blank, since no calibration covers them.`,
      ),
    ...warnings.map((warning) => note("warn", sentence(warning))),
  ];
}

function described(effect, _, effects) {
  const counts = [
    [effect.rows_changed - effect.made_null, "changed"],
    [effect.made_null, "blanked"],
    [effect.rows_added, "added"],
    [effect.rows_removed, "removed"],
  ].filter(([count]) => count);
  const words = counts.map(([count, verb]) => `${count.toLocaleString("en")} ${verb}`);
  if (effect.largest_change) words.push(`by up to ${cell(Math.abs(effect.largest_change), 4)}`);
  const isOfOne = effects.every((other) => other.device === effect.device);
  const name = isOfOne ? effect.channel : `${effect.device} ${effect.channel}`;
  return el("li", el("strong", name), " ", el("span.quiet", words.join(", ")));
}
