// A device's page: loads the view's chart, keeps it live, and opens the trace and the fix beside it.

import { api, latestOnly } from "./api.js";
import { revoke, undo } from "./changes.js";
import { Course } from "./course.js";
import { el, fill, icon, repeat, toast } from "./dom.js";
import { Fix } from "./fix.js";
import { Panel, keyOf } from "./panel.js";
import { Toolbar } from "./toolbar.js";
import { showTrace } from "./trace.js";
import { plural, sentence, unit } from "./words.js";

const MOST_LISTED = 30,
  MINUTE = 60_000;
const $ = (id) => document.getElementById(id);

const about = JSON.parse($("series").dataset.about);
const toolbar = new Toolbar(about, () => load(), restyle);
const course = $("course") && new Course($("course"));
const fix = about.mayFix
  ? new Fix($("fix").querySelector("form"), {
      view: shownView,
      zone: () => toolbar.zone,
      redraw,
      reload: () => load({ quietly: true }),
      changed,
    })
  : null;
const panels = new Map();
const latest = latestOnly();
let chart,
  buckets,
  side,
  opener,
  traced,
  dragged,
  hovered = null;

const isFixing = () => side === "fix";

const gestures = {
  hover(time) {
    hovered = time;
    for (const panel of panels.values()) panel.point(time);
    course?.point(time);
  },
  dragging(range) {
    dragged = range;
    for (const panel of panels.values()) panel.select(range ?? (isFixing() && fix.range));
  },
  drag(range, { frame, glass, series }) {
    if (isFixing()) fix.drag(range, (frame.end - frame.start) / glass.clientWidth, series.channel);
    else toolbar.showRange(...range);
  },
  pick({ series }, row) {
    const time = series.corrected.time[row];
    if (isFixing()) return fix.choose(time, time, series.channel);
    traced = { series: chart.series.find((stored) => keyOf(stored) === keyOf(series)), time };
    openSide("trace");
    trace();
  },
  zoom: (factor, centre) => toolbar.zoom(factor, centre),
};

function shownView() {
  return {
    device: about.device,
    channel: toolbar.view.channel,
    from: chart.start,
    through: chart.through,
    buckets,
  };
}

async function load({ quietly = false } = {}) {
  $("panels").ariaBusy = String(!quietly);
  try {
    const wanted = Math.min(Math.max(Math.round($("panels").clientWidth / 2), 150), 1000);
    const found = await latest(api("chart", { ...toolbar.query, buckets: wanted }));
    if (!found) return;
    [chart, buckets] = [found, wanted];
    complain(null);
    if (fix) fix.offer([...new Set(chart.series.map((series) => series.channel))]);
    if (fix?.after && !quietly) fix.preview();
    redraw();
    listRules();
    await course?.load({ ...shownView(), as_of: about.asOf });
  } catch (error) {
    complain(error);
    toolbar.show(NaN, NaN);
  }
  $("panels").ariaBusy = "false";
}

function complain(error) {
  $("problem").hidden = !error;
  if (error) fill($("problem"), icon("bad"), el("span", sentence(error.message)));
}

function redraw() {
  if (!chart) return;
  let [start, end] = [Date.parse(chart.start), Date.parse(chart.through)];
  if (start === end) [start, end] = [start - MINUTE, end + MINUTE];
  toolbar.show(start, end);
  const place = $("panels");
  const margin = { l: place.clientWidth < 500 ? 42 : 52, r: 4, t: 4, b: 24 };
  const after = isFixing() && fix.after;
  const groups = grouped(chart.series.filter(isWorthAPanel).map((series) => layerOf(series, after)));
  const height = [0.5, 0.24][groups.size - 1] ?? 0.18;
  const sizes = { left: margin.l, right: margin.r, top: margin.t, bottom: margin.b };
  sizes["plot-height"] = Math.round(
    Math.max(Math.min(height * innerHeight, 0.6 * place.clientWidth), 150),
  );
  for (const [name, size] of Object.entries(sizes))
    place.style.setProperty(`--${name}`, `${size}px`);

  for (const [key, panel] of panels) if (!groups.has(key) && panels.delete(key)) panel.remove();
  const wording = { ...chart.rule_wording, ...after?.rule_wording };
  const frame = { start, end, zone: toolbar.zone, buckets, margin, wording };
  [...groups].forEach(([key, layers], n) => {
    if (!panels.has(key)) panels.set(key, new Panel(gestures));
    const panel = panels.get(key);
    if (place.children[n] !== panel.node) place.insertBefore(panel.node, place.children[n] ?? null);
    panel.show(layers, frame);
    const isTraced = side === "trace" && keyOf(traced.series) === keyOf(panel.series);
    panel.ring(isTraced ? traced.time : null);
  });
  showLegend(after || chart, Boolean(after));
  gestures.dragging(dragged);
  gestures.hover(hovered);
}

function refit() {
  if ([...panels.values()].some((panel) => !panel.fits)) redraw();
}

/** A source that is silent here, such as last year's log, leaves its channel to the others. */
function isWorthAPanel(series, _, all) {
  const sources = all.filter(({ channel }) => channel === series.channel);
  return series.rows > 0 || (series === sources[0] && !sources.some(({ rows }) => rows));
}

/** What is drawn for a series: with a preview, how it would be, before how it is. */
function layerOf(stored, after) {
  const fixed = after && after.series.find((other) => keyOf(other) === keyOf(stored));
  const [isChanged, was] = [fixed && fixed.unit !== stored.unit, stored.corrected];
  if (fixed) {
    const behind = { points: was, mustFit: !isChanged, isInOtherUnit: isChanged };
    return { series: fixed, behind, unit: stored.unit };
  }
  // A fix's numbers are in the stored unit, so the axis is too.
  const conversion = !isFixing() && toolbar.conversionOf(stored.channel);
  const series = conversion ? converted(stored, conversion) : stored;
  const isInOtherUnit = stored.unit !== stored.decoded_unit;
  const isShown = series.decoded && toolbar.view.raw !== "no";
  return { series, behind: isShown && { points: series.decoded, isInOtherUnit }, unit: series.unit };
}

function converted(series, { unit, factor, offset }) {
  const scale = (value) => (typeof value === "number" ? value * factor + offset : value);
  const scaled = (points) => points && { ...points, value: points.value.map(scale) };
  const decoded = series.unit === series.decoded_unit ? scaled(series.decoded) : series.decoded;
  return { ...series, unit, corrected: scaled(series.corrected), decoded };
}

/** Each panel's layers, by its first one's key. Those without a unit never share a panel. */
function grouped(layers) {
  const groups = new Map();
  const units = layers.map((layer) => unit(layer.unit)).filter(Boolean);
  $("key-overlay").hidden = new Set(units).size === units.length;
  for (const layer of layers) {
    const key = (toolbar.view.overlay && unit(layer.unit)) || keyOf(layer.series);
    groups.set(key, [...(groups.get(key) ?? []), layer]);
  }
  return new Map([...groups.values()].map((group) => [keyOf(group[0].series), group]));
}

/** It explains only what is on the chart. */
function showLegend({ series }, isPreview) {
  const has = (flag) => series.some(({ corrected }) => corrected.flag.includes(flag));
  const hasRules = series.some(({ decoded }) => decoded);
  const gap = series.some(({ gap_count }) => gap_count);
  const keys = { raw: hasRules || isPreview, suspect: has(3), fail: has(4), missing: has(9), gap };
  for (const [name, isShown] of Object.entries(keys)) $(`key-${name}`).hidden = !isShown;
  fill($("line-name"), isPreview ? "After the fix" : hasRules ? "Corrected" : "As decoded");
  fill($("raw-name"), isPreview ? "Before" : "As decoded");
  $("raw").hidden = isPreview;
  $("key-units").hidden = isFixing() || !series.some(({ channel }) => channel in about.nautical);
  const hints = [
    "Drag to zoom. Click a point to trace it.",
    "Drag over a range, or click one point.",
  ];
  fill($("hint"), hints[Number(isFixing())]);
}

function restyle() {
  if (fix) fix.showTimes();
  redraw();
  listRules();
  if (side === "trace") trace();
}

function listRules() {
  const rules = new Map(
    chart.series.flatMap((series) => series.rules).map((entry) => [entry.id, entry]),
  );
  const moment = (word, time) => time && `${word} ${toolbar.zone.moment(Date.parse(time))}`;
  const item = ({ id, commit, author, rule }) => {
    const { kind, settings } = chart.rule_wording[id];
    const ends = ["from", "until", "through"].map((word) => moment(word, rule[word]));
    const onclick = async () => changed(await revoke(id));
    return el(
      "li.spread",
      el(
        "p.rule",
        el("span.tag", kind),
        " ",
        el("strong", [rule.channel ?? "every channel"].flat().join(", ")),
        " ",
        el(
          "span.quiet",
          [settings, ...ends].filter(Boolean).join(" "),
          " · ",
          el("a", { href: `/history/${commit}` }, `rule ${id} by ${author}`),
        ),
        rule.reason && el("q", rule.reason),
      ),
      about.mayFix && el("button", { onclick, ariaLabel: `Revoke rule ${id}` }, "Revoke"),
    );
  };
  const hidden = rules.size - MOST_LISTED;
  const list = el(
    "ul.rows",
    [...rules.values()].slice(-MOST_LISTED).map(item),
    hidden > 0 && el("li.quiet", `Zoom in to see ${plural(hidden, "earlier rule")}.`),
  );
  const shown = $("rules").querySelector("ul");
  if (!shown.isEqualNode(list)) shown.replaceWith(list);
  $("rules").hidden = !rules.size;
}

function trace() {
  const { series, time } = traced;
  const fixPoint = () => {
    openSide("fix");
    fix.choose(time, time, series.channel);
  };
  showTrace(
    $("trace").lastElementChild,
    about,
    series,
    time,
    toolbar.zone,
    fix ? { fix: fixPoint, changed } : null,
  );
}

function openSide(name) {
  if (!side) opener = document.activeElement;
  if (isFixing() && name !== "fix") fix.reset();
  side = name;
  for (const aside of document.querySelectorAll(".side")) aside.hidden = aside.id !== name;
  redraw();
  (name ? $(name) : opener).focus({ preventScroll: true });
  // Where the side is a sheet over the lower half, the chart moves into the upper one.
  if (name && getComputedStyle($(name)).position === "fixed") {
    (opener.closest(".panel") ?? $("panels")).scrollIntoView();
  }
}

function changed(change) {
  if (!change) return;
  if (side) openSide(null);
  load();
  const onclick = async () => changed(await undo(change.commit));
  toast(change.wording.headline, el("button", { onclick }, "Undo"));
}

async function follow() {
  try {
    const { commit } = await api("head");
    const isIdle = !dragged && !fix?.after && $("panels").ariaBusy === "false";
    if (isIdle && (commit !== chart.commit || !$("problem").hidden)) await load({ quietly: true });
  } catch (error) {
    complain(error);
  }
}

for (const aside of document.querySelectorAll(".side")) {
  aside.querySelector("[name=close]").onclick = () => openSide(null);
  aside.addEventListener("keydown", ({ key }) => key === "Escape" && openSide(null));
}
if (fix) $("start-fix").onclick = () => openSide("fix");
// A chart is drawn at a fixed size, so it follows the window's height as well as its width.
new ResizeObserver(() => requestAnimationFrame(refit)).observe($("panels"));
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
load();
if (about.asOf === null) repeat(2, () => chart && follow());
