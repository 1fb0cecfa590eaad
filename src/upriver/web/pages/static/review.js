// The Review page: opens one entry after another, and turns keys into decisions.

import { address, latestOnly } from "./api.js";
import { bucketsFor } from "./charts.js";
import { busy, fill, note } from "./dom.js";
import { formOf } from "./kind_fields.js";
import { loadPlotly } from "./plotting.js";
import { Finish } from "./review_finish.js";
import { AdjustForm } from "./review_form.js";
import { ItemCard } from "./review_item.js";
import { labelOf, showList } from "./review_list.js";
import { ReviewSession } from "./review_session.js";
import { failure, sentence } from "./words.js";
import { OWN_ZONE, Zone, iso } from "./zones.js";

const AHEAD = 2; // entries whose charts are fetched before they are opened
const PAUSE = 150; // milliseconds without an edit, before it is previewed
const GRACE = 800; // after the page has jumped back, in which a key was meant for another entry
const [SECOND, MINUTE] = [1000, 60_000];
const $ = (selector) => document.querySelector(selector);

const given = JSON.parse($("#review").dataset.given);
const asked = new URLSearchParams(location.search);
const zone = new Zone(given.zone ?? OWN_ZONE);
const period = { from: asked.get("from"), through: asked.get("through") };
const session = new ReviewSession({ device: given.device, ...period }, bucketsFor($("#notice")));
const forms = new Map();
const form = new AdjustForm($("#adjust"), forms, zone, edited);
const card = new ItemCard($("#item"), zone, dragged);
const finish = new Finish($("#finish"), given, zone, approved);
const latest = latestOnly();
const lastReasons = { suggestion: "Not a fault", failed: "Leave it flagged" };
let current = null; // the open entry, or null at the last step
let seen = null; // the preview that is drawn for it
let drawing, pause;
let deafUntil = 0;

const hasForm = ({ item }) => item.rules.length === 1 && !item.revokes.length;
const canBeProposed = ({ item }) => ["suggestion", "failed"].includes(item.type);
const mayAct = (entry) => Boolean(entry) && !entry.state && (given.mayDecide || canBeProposed(entry));
const isAdjustable = () => mayAct(current) && hasForm(current);
const chosenRange = () => (hasForm(current) ? form.range : null);

async function load() {
  const added = await session.load();
  const kinds = session.entries.filter(hasForm).map(({ item }) => item.rules[0].kind);
  const fetchForm = async (kind) => forms.set(kind, await formOf(kind));
  await Promise.all([loadPlotly(), ...[...new Set(["mask", "flag", ...kinds])].map(fetchForm)]);
  return added;
}

function list() {
  const options = { zone, finish: finish.labelFor(session.queue), choose: open };
  showList($(".queue"), session.entries, current, options);
  $("[data-do=undo]").disabled = !session.decided.length;
}

function open(entry, notice) {
  clearTimeout(pause);
  [current, seen] = [entry, null];
  fill($("#notice"), notice);
  [$("#item").hidden, $("#finish").hidden] = [!entry, Boolean(entry)];
  $(entry ? "#item" : "#finish").focus({ preventScroll: true });
  scrollTo(0, 0);
  list();
  if (!entry) return (drawing = lookOnceMore(notice));

  const { item, adjusted } = entry;
  card.describe(entry, hasForm(entry), !given.device);
  $("#adjust").hidden = !hasForm(entry);
  $("#adjust").inert = !mayAct(entry);
  if (hasForm(entry)) form.show(item.rules[0], adjusted ?? item.rules[0], item.titles);
  $("#stack").hidden = !($("#stack input").checked = Boolean(entry.stack));
  const verb = !given.mayDecide ? "Propose" : item.held ? "Reopen" : "Accept";
  fill($("[data-do=accept] span"), verb);
  for (const button of document.querySelectorAll("[data-do=accept], [data-do=reject]"))
    button.hidden = !mayAct(entry);
  if (!given.mayDecide) $("[data-do=withdraw]").hidden = item.author !== given.author;
  closeQuestion();
  // What was fetched ahead is drawn at once, and again if a decision has changed it since.
  if (entry.latest) show(entry.latest);
  else card.draw(null);
  drawing = refresh();
}

function show(preview) {
  if (!preview.error && pictureOf(preview) !== pictureOf(seen))
    card.draw(preview, chosenRange(), session.buckets);
  if (preview.error?.can_stack) $("#stack").hidden = false;
  if (current.state) fill(card.verdict, "This is how it looked when you decided.");
  else card.tell(preview);
  seen = preview;
}

/** What a preview draws, without the numbers of its commits and rules. */
function pictureOf(preview) {
  const sides = preview?.views?.flatMap(({ before, after }) => [before, after]) ?? [];
  const points = ({ corrected: { time, value, flag } }) => [time, value, flag];
  return JSON.stringify(sides.map((chart) => [chart?.start, chart?.series.map(points)]));
}

async function refresh() {
  const entry = current;
  $("#item").ariaBusy = String(!entry.state);
  if (entry.state) return void latest(null);
  if (!seen) fill(card.verdict, busy("Working out what would change…"));
  const fetched = session.saving.then(() => entry === current && session.preview(entry));
  const preview = await latest(fetched);
  if (!preview || entry !== current) return;
  show(preview);
  $("#item").ariaBusy = "false";
  fetchAhead();
}

async function fetchAhead() {
  for (const entry of following().slice(0, AHEAD)) if (!entry.latest) await session.preview(entry);
}

function following() {
  return session.entries.slice(session.entries.indexOf(current) + 1).filter(({ state }) => !state);
}

async function lookOnceMore(notice) {
  finish.wait();
  $("#finish").ariaBusy = "true";
  try {
    const added = await latest(load());
    if (!added || current) return;
    if (added.length) return open(added[0], note("info", "This came to light after your fixes."));
    list();
    fill($("#notice"), notice, cautions());
    await finish.show(session.queue, session.undecided.length);
  } catch (error) {
    fill(finish.place, failure(error));
  } finally {
    $("#finish").ariaBusy = "false";
  }
}

const cautions = () => session.queue.warnings.map((words) => note("warn", sentence(words)));

function approved() {
  session.decided = []; // Their rules now lie in an approved range.
  session.entries = session.entries.filter(({ state }) => state);
  list();
}

function edited() {
  if (hasForm(current)) current.adjusted = form.read();
  current.stack = $("#stack input").checked || undefined;
  card.select(chosenRange());
  $("#item").ariaBusy = "true";
  clearTimeout(pause);
  latest(null);
  drawing = null;
  pause = setTimeout(() => (drawing = refresh()), PAUSE);
}

function dragged(range) {
  const interval = seen?.interval * SECOND;
  if (isAdjustable()) form.choose(range, interval >= MINUTE ? MINUTE : SECOND);
}

/** Moves on while the decision is saved, and comes back if it could not be. */
function decide(entry, saving) {
  open(following()[0] ?? null);
  saving.catch((error) => {
    const words = `${labelOf(entry.item)} was not saved: ${error.message}`;
    deafUntil = performance.now() + GRACE;
    open(entry, note("bad", sentence(words)));
  });
}

async function accept() {
  const entry = current;
  if (!entry) finish.focus();
  if (!mayAct(entry) || !seen) return;
  // An adjustment is drawn before it is saved.
  if (entry.adjusted && $("#item").ariaBusy === "true") {
    clearTimeout(pause);
    await (drawing ??= refresh());
    if (entry !== current || entry.state) return;
  }
  if (seen.error) return;
  const save = (reason) => decide(entry, session.accept(entry, seen, reason));
  if (!given.mayDecide) decide(entry, session.propose(entry));
  else if (entry.item.held) ask("Why reopen it?", "Reopen", "", save);
  else save();
}

function reject() {
  const entry = current;
  if (!mayAct(entry) || !given.mayDecide) return;
  const { type } = entry.item;
  ask("Why not?", "Reject", lastReasons[type] ?? "", (reason) => {
    lastReasons[type] = reason;
    decide(entry, session.reject(entry, reason));
  });
}

async function undo() {
  const entry = session.decided.includes(current) ? current : session.decided.at(-1);
  if (!entry || entry.isBeingUndone) return;
  entry.isBeingUndone = true;
  try {
    await session.undo(entry);
    open(entry, note("info", "Your decision is taken back."));
  } catch (error) {
    fill($("#notice"), failure(error));
  }
  entry.isBeingUndone = false;
}

async function withdraw() {
  const [entry, next] = [current, following()[0] ?? null];
  try {
    await session.withdraw(entry);
    open(next, note("info", `Proposal ${entry.item.proposal} is withdrawn.`));
  } catch (error) {
    fill($("#notice"), failure(error));
  }
}

function ask(question, verb, usual, answered) {
  const { reason, go } = $("#why").elements;
  fill($("#why label span"), question);
  fill(go.firstChild, verb);
  [$("#why").hidden, $(".decision .actions").hidden] = [false, true];
  reason.value = usual;
  reason.focus();
  reason.select();
  $("#why").onsubmit = (event) => {
    event.preventDefault();
    answered(reason.value.trim());
  };
}

function closeQuestion() {
  [$("#why").hidden, $(".decision .actions").hidden] = [true, false];
  $(current ? "#item" : "#finish").focus({ preventScroll: true });
}

function step(by) {
  const all = [...session.entries, null];
  const next = all[all.indexOf(current) + by];
  if (next !== undefined) open(next);
}

function zoom(factor) {
  if (!current || current.state) return;
  current.zoom = Math.min(Math.max(current.zoom * factor, 1 / 16), 1024);
  drawing = refresh();
}

function nudge(direction, { shiftKey }) {
  if (!isAdjustable() || !current.latest?.interval) return false;
  return form.move(shiftKey ? 0 : 1, direction * Math.ceil(current.latest.interval * SECOND));
}

// An action that gives false leaves its key to the browser.
const ACTIONS = { accept, reject, undo, withdraw, next: () => step(1), previous: () => step(-1) };
const KEYS = {
  a: accept,
  r: reject,
  u: undo,
  j: ACTIONS.next,
  k: ACTIONS.previous,
  e: () => isAdjustable() && form.focus(),
  f: () => isAdjustable() && form.treatOtherwise(),
  "-": () => zoom(4),
  "+": () => zoom(1 / 4),
  "=": () => zoom(1 / 4),
  arrowleft: (event) => nudge(-1, event),
  arrowright: (event) => nudge(1, event),
  arrowup: () => isAdjustable() && form.resize(1),
  arrowdown: () => isAdjustable() && form.resize(-1),
};

function press(event) {
  const { key, target, repeat } = event;
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!session.queue || target.closest("dialog, .menu[open]")) return;
  if (key === "Escape") return closeQuestion();
  if (target.matches("input:not([type=checkbox]), select, textarea") || !$("#why").hidden) return;
  const action = KEYS[key.toLowerCase()];
  if ((repeat && [accept, reject, undo].includes(action)) || event.timeStamp < deafUntil) return;
  if (action && action(event) !== false) event.preventDefault();
}

function offerPeriod({ start, through }) {
  const fields = $("#period form").elements;
  const ends = [start, through].map(Date.parse);
  $("#period").hidden = !start;
  if (!start) return;
  fill($("#period .range"), zone.range(...ends));
  [fields.from.value, fields.through.value] = ends.map((time) => zone.toInput(time).slice(0, 19));
  $("#period form").onsubmit = (event) => {
    event.preventDefault();
    const inUtc = ({ value }) => iso(zone.fromInput(value));
    const [from, through] = [fields.from, fields.through].map(inUtc);
    location.assign(address("/review", { device: given.device, from, through }));
  };
}

async function start() {
  await load();
  const { queue, entries } = session;
  if (given.device) offerPeriod(queue);
  const wanted = entries.find(({ item }) => item.proposal === Number(asked.get("proposal")));
  if (entries.length) open(wanted ?? entries[0], cautions());
  else open(null);
}

document.addEventListener("keydown", press);
addEventListener("beforeunload", (event) => session.unsaved && event.preventDefault());
$("#review").onclick = ({ target }) => ACTIONS[target.closest("[data-do]")?.dataset.do]?.();
$("#why").elements.cancel.onclick = closeQuestion;
$("#stack").oninput = edited;
$("#adjust").onsubmit = (event) => {
  event.preventDefault();
  $("#item").focus({ preventScroll: true });
};
start()
  .catch((error) => fill($("#notice"), failure(error)))
  .finally(() => ($("#review").ariaBusy = "false"));
