// Each change of the form is tried as a dry run. Only what was last shown can be stored.

import { address, api, latestOnly } from "./api.js";
import { busy, el, fill, icon, note } from "./dom.js";
import { layoutView } from "./layout.js";
import { answers, ask, canAsk, forgetQuestions, offerToAccept, typed } from "./questions.js";
import { failure, plural, sentence, whyPreviewedAgain } from "./words.js";
import { Zone } from "./zones.js";

const form = document.getElementById("upload");
const { device, files, check, store, other_zone: otherZone } = form.elements;
const [found, drop, actions] = ["#found", ".drop", ":scope > .actions"].map((part) =>
  form.querySelector(part),
);
const products = JSON.parse(form.dataset.products);
const latest = latestOnly();
let tried = null; // the fields of the last dry run
let preview; // its token. The server stores only what it showed.

const fields = () => ({ device: device.value.trim(), ...answers(form) });

function send(given, query) {
  const body = new FormData();
  for (const [name, values] of Object.entries({ ...given, files: [...files.files] })) {
    for (const value of [values].flat()) body.append(name, value);
  }
  return api("uploads", query, { body });
}

async function tryOut() {
  if (!files.files.length || tried === JSON.stringify(fields())) return;
  tried = JSON.stringify(fields());
  store.disabled = true;
  if (!fields().device) {
    latest(null);
    fill(
      found,
      note("info", `${plural(files.files.length, "file")} chosen. Now name the device above.`),
    );
    return device.focus();
  }
  fill(found, busy(`Reading ${plural(files.files.length, "file")}…`));
  actions.hidden = false;
  try {
    const result = await latest(send({ ...fields(), dry_run: true }));
    if (!result) return;
    preview = result.preview;
    show(result);
  } catch (error) {
    tried = null;
    check.hidden = false;
    fill(found, failure(error));
  }
}

function show({ files: reports, warnings, added, revised, revoked }) {
  const questions = reports.flatMap((report) => ask(form, report.details?.setting) ?? []);
  for (const report of reports) {
    const doubts = [report, ...report.skipped].map((each) => each.details?.code);
    for (const doubt of doubts) offerToAccept(form, doubt);
  }
  const isKnown = [...form.querySelectorAll("#devices option")].some(
    (o) => o.value === fields().device,
  );
  const isNews =
    reports.some((r) => r.new_bytes || r.readings) || [added, revised, revoked].flat().length > 0;
  const readings = reports.reduce((sum, report) => sum + report.readings, 0);
  const isUnread = !questions.length && reports.every((report) => report.error);
  fill(
    found,
    reports.map(described),
    warnings.map((warning) => note("warn", sentence(warning))),
    !isKnown &&
      !questions.length &&
      note("info", el("strong", fields().device), " will be a new device."),
  );
  check.hidden = !form.querySelector(".question:not([hidden])");
  otherZone.hidden =
    !form.elements.timezone.disabled || !reports.some((report) => report.zones.length);
  store.disabled = questions.length > 0 || !isNews;
  fill(
    store,
    readings ? `Store ${plural(readings, "reading")}` : isUnread ? "Keep it unread" : "Store",
  );
  store.classList.toggle("primary", !isUnread);
  (questions[0]?.querySelector("label:not([hidden]) input") ?? (isUnread ? files : store)).focus();
}

const causeOf = ({ line, cause, note }) =>
  (line ? `line ${line}: ` : "") + cause + (note ? ` (${note})` : "");

function described(report) {
  const error = report.details;
  const isQuestion = canAsk(form, error?.setting);
  const [level, state] = error
    ? isQuestion
      ? ["warn", "One question"]
      : ["bad", "Cannot be read"]
    : report.new_bytes || report.readings
      ? ["good", "Ready"]
      : ["info", "Already stored"];
  const zone = new Zone(report.zones.length === 1 ? report.zones[0] : "UTC");
  const facts = {
    Format: report.format,
    Channels: report.first && report.channels.toLocaleString("en"),
    "New readings": report.first && report.readings.toLocaleString("en"),
    "First reading": report.first && zone.moment(Date.parse(report.first)),
    "Last reading": report.last && zone.moment(Date.parse(report.last)),
    "Time zone": report.first && (report.zones.join(", ") || "UTC"),
  };
  const fact = ([name, value]) => value && el("div", el("dt", name), el("dd", value));
  const skipped = ({ cause, count, positions }) =>
    el(
      "p.quiet",
      `${count.toLocaleString("en")} skipped, the first at line ${positions[0]}: ${cause}`,
    );
  return el(
    "div.file.stack",
    el("div.spread", el("h2", report.file), el(`span.pill.${level}`, icon(level), state)),
    error ? el("p", sentence(causeOf(error))) : el("dl.facts", Object.entries(facts).map(fact)),
    error?.setting !== "accept" && likelyAnswers(error),
    report.skipped.map(skipped),
    report.layout && layoutView(report.layout, Boolean(error), changeButton),
  );
}

/** Returns buttons that each give one of an error's likely answers, if they are to be typed. */
function likelyAnswers(error) {
  const field = error && canAsk(form, error.setting) && form.elements[error.setting];
  if (field?.type !== "text" || error.code === "no_zone") return null;
  const button = (choice) => {
    const onclick = () => {
      field.value = typed(choice);
      tryOut();
    };
    return el("button", { type: "button", onclick }, `Use ${typed(choice)}`);
  };
  return error.choices.length > 0 && el("div.actions", error.choices.map(button));
}

function changeButton({ setting, origin }) {
  const option = setting === "timezone" && ["declared", "profile"].includes(origin) ? "force_timezone" : setting;
  const onclick = () => {
    check.hidden = false;
    ask(form, option).querySelector("input").focus();
  };
  const ariaLabel = `Change the ${setting.replaceAll("_", " ")}`;
  return canAsk(form, option) && el("button.plain", { type: "button", ariaLabel, onclick }, "Change");
}

store.onclick = async () => {
  store.disabled = true;
  fill(found, busy("Storing…"));
  try {
    const given = JSON.parse(tried);
    const { files: reports } = await send(given, { preview });
    const done = document.getElementById("stored");
    const readings = reports.reduce((sum, report) => sum + report.readings, 0);
    const times = reports.flatMap((report) => [report.first, report.last]).filter(Boolean);
    times.sort((a, b) => Date.parse(a) - Date.parse(b));
    fill(done.querySelector("h2"), readings ? `Stored ${plural(readings, "reading")}` : "Stored");
    fill(
      done.querySelector("p"),
      `Every byte of ${plural(reports.length, "file")} is kept. You can undo this in the history.`,
    );
    const view = { device: given.device, from: times[0], through: times.at(-1) };
    const hasProducts = reports.some((report) => products.formats.includes(report.format));
    const href = times.length ? address("/series", view) : (hasProducts && products.page) || "/";
    done.querySelector(".primary").href = href;
    if (href === "/") fill(done.querySelector(".primary"), "Go to the overview");
    [form.hidden, done.hidden] = [true, false];
    done.focus();
  } catch (error) {
    tried = null;
    await tryOut();
    found.prepend(whyPreviewedAgain(error));
  }
};

function chosen() {
  tried = null;
  forgetQuestions(form); // Other files may have another clock.
  tryOut();
}

form.onchange = ({ target }) => (target === files ? chosen() : tryOut());
form.oninput = () => {
  store.disabled = true;
  tried = null;
  latest(null); // A dry run that is on its way no longer tells of this form.
};
form.onsubmit = (event) => {
  event.preventDefault();
  tryOut();
};
otherZone.onclick = () => {
  [otherZone.hidden, check.hidden] = [true, false];
  ask(form, "timezone").querySelector("input").focus();
};
// The whole page takes a drop, since a browser would otherwise leave it to open the file.
document.ondragover = (event) => {
  event.preventDefault();
  drop.classList.add("over");
};
document.ondragleave = () => drop.classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  if (form.hidden || !event.dataTransfer.files.length) return;
  files.files = event.dataTransfer.files;
  chosen();
};
