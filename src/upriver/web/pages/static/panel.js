// The chart of one series, or of several with one of them in front. Plotly draws it; a sheet of
// glass above takes the pointer and the keys, so that mouse, finger and keyboard all work alike
// and the page still scrolls on a phone.

/* global Plotly */

import { el, fill } from "./dom.js";
import { inkOf, plot, timesOf } from "./plotting.js";
import { FLAGS, cell, plural, unit } from "./words.js";

const SHORTEST_DRAG = 6,
  REACH = 10,
  LETTER = 6.5; // pixels
const LANE = 1.25,
  MOST_LANES = 3,
  MOST_RULES = 300;

const LONGEST_TEXT = 24;
const CLOSE = 0.01; // of the range

const percent = (share) => `${100 * share}%`;
const nameOf = (series) => series.name ?? series.channel;

export const keyOf = (series) => JSON.stringify([series.channel, series.source]);

export class Panel {
  /** `on` has `hover(time)`, `dragging(range)`, `drag(range, panel)`, `pick(panel, row)`, `zoom`. */
  constructor(on) {
    this.on = on;
    for (const part of [
      "readout",
      "chips",
      "lanes",
      "drawing",
      "bands",
      "selection",
      "hair",
      "dot",
      "pin",
    ]) {
      this[part] = el(`div.${part}`);
    }
    this.title = el("h2");
    this.drawing.ariaHidden = "true";
    const overlays = [this.selection, this.hair, this.dot, this.pin];
    for (const overlay of overlays) overlay.hidden = true;
    this.glass = el("div.glass", { tabIndex: 0, role: "application" }, this.bands, overlays);
    this.glass.setAttribute("aria-describedby", "keys");
    const header = el("header", this.title, this.readout);
    const picture = el("div.plot", this.drawing, this.glass);
    this.node = el("div.panel", header, this.chips, this.lanes, picture);
    this.#followPointer();
    this.glass.onkeydown = (event) => this.#press(event);
    this.glass.onblur = () => on.hover(null);
  }

  /** Each layer has a `series`, and may have other points `behind` it. */
  show(layers, frame, wanted = this.series && keyOf(this.series)) {
    const front = layers.find(({ series }) => keyOf(series) === wanted) ?? layers[0];
    const { series } = front;
    // First, since the chart's height depends on it.
    this.chips.hidden = layers.length === 1;
    const drawn = plot(this.drawing, layers, front, frame);
    Object.assign(this, { layers, series, frame, at: timesOf(series.corrected) }, drawn);
    const name = nameOf(series);
    const about = [unit(series.unit), series.source].filter(Boolean).join(" · ");
    fill(this.title, name, " ", el("span.quiet", about));
    this.glass.ariaLabel = `Chart of ${name}`;
    this.#showChips();
    this.#showRanges();
    this.point(null);
  }

  /** Whether the chart was drawn at the size that its place has now. */
  get fits() {
    const { layout, clientWidth, clientHeight } = this.drawing;
    return layout.width === clientWidth && layout.height === clientHeight;
  }

  bring(series) {
    if (series === this.series) return;
    this.show(this.layers, this.frame, keyOf(series));
    this.pin.hidden = true;
  }

  /** The buttons stay from one drawing to the next, and so does the keyboard's place among them. */
  #showChips() {
    const { chips, layers } = this;
    const blank = () => el("button", el("i.key.line"), el("span"), el("span.quiet"));
    if (chips.children.length !== layers.length) fill(chips, layers.map(blank));
    layers.forEach(({ series }, n) => {
      const chip = chips.children[n];
      chip.ariaPressed = String(series === this.series);
      chip.onclick = () => this.bring(series);
      chip.children[0].style.borderColor = inkOf(n, layers.length);
      fill(chip.children[1], [nameOf(series), series.source].filter(Boolean).join(" · "));
    });
  }

  remove() {
    Plotly.purge(this.drawing);
    this.node.remove();
  }

  /** Moves the cursor to the point nearest a time, or to a given row, or with null away. */
  point(time, row = time === null ? null : this.#nearest(time)) {
    const { series } = this;
    this.row = row;
    this.hair.hidden = time === null;
    this.hair.style.left = percent(this.#share(time));
    this.#mark(this.dot, row);
    this.layers.forEach(({ series: { corrected } }, n) => {
      const at = timesOf(corrected);
      const nearest = time === null ? null : this.#nearest(time, at);
      const isClose = Math.abs(this.#share(at[nearest]) - this.#share(time)) < CLOSE;
      const value = isClose && corrected.value[nearest];
      fill(this.chips.children[n].lastChild, typeof value === "number" && cell(value, 4));
    });
    if (row === null) {
      const gaps = series.gap_count > 0 && plural(series.gap_count, "gap");
      const parts = [
        plural(series.rows, "row"),
        gaps,
        this.hasOwnScale && "dotted line on the right scale",
      ];
      return fill(this.readout, parts.filter(Boolean).join(" · "));
    }
    const [value, flag, reason, qualifiers] = ["value", "flag", "reason", "qualifiers"].map(
      (key) => series.corrected[key][row],
    );
    const words = qualifiers?.split("; ") ?? [];
    const bound = words.find((word) => word === "<" || word === ">") ?? "";
    const others = words.filter((word) => word !== bound);
    const remarks = [[3, 4].includes(flag) && FLAGS[flag], ...others, reason].filter(Boolean);
    const reading = value === null ? cell(value) : `${bound}${cell(value)} ${unit(series.unit)}`;
    const moment = this.frame.zone.moment(this.at[row]);
    fill(this.readout, el("strong", reading), ["", moment, ...remarks].join(" · "));
  }

  /** Rings the point with this exact time. */
  ring(time) {
    const row = this.series.corrected.time.indexOf(time);
    this.#mark(this.pin, row < 0 ? null : row);
  }

  select(range) {
    this.selection.hidden = !range;
    if (range) this.#stretch(this.selection, ...range);
  }

  #share(time) {
    return (time - this.frame.start) / (this.frame.end - this.frame.start);
  }

  #mark(node, row) {
    node.hidden = row === null;
    if (row === null) return;
    node.style.left = percent(this.#share(this.at[row]));
    node.style.top = percent(1 - this.share(this.series.corrected.value[row]));
  }

  #stretch(node, start, end) {
    const [left, right] = [Math.max(this.#share(start), 0), Math.min(this.#share(end), 1)];
    Object.assign(node.style, { left: percent(left), width: percent(Math.max(right - left, 0)) });
    return node;
  }

  #showRanges() {
    const { series, frame } = this;
    const bands = series.gaps.map((gap) =>
      this.#stretch(el("div.gap"), Date.parse(gap.after), Date.parse(gap.before)),
    );
    const bars = [];
    const taken = []; // how far each lane is filled, as a share of the width
    const dated = series.rules
      .filter((entry) => entry.start || entry.through)
      .map(({ id, rule, start, through }) => ({
        rule,
        label: frame.wording[id].kind,
        start: start ? Date.parse(start) : frame.start,
        end: through ? Date.parse(through) : frame.end,
      }))
      .sort((a, b) => a.start - b.start);
    for (const { rule, label, start, end } of dated.slice(0, MOST_RULES)) {
      const width = (LETTER * (label.length + 1)) / this.glass.clientWidth;
      const left = Math.min(Math.max(this.#share(start), 0), 1 - width);
      const free = [...Array(MOST_LANES).keys()].find((lane) => (taken[lane] ?? 0) <= left);
      if (free !== undefined) taken[free] = Math.max(this.#share(end), left + width);
      const bar = el("span", { title: rule.reason ?? label }, free !== undefined && label);
      bar.classList.toggle("at-end", this.#share(start) > left);
      bar.style.top = `${(free ?? 0) * LANE}rem`;
      bars.push(this.#stretch(bar, start, end));
      if (["mask", "flag"].includes(rule.kind) && !rule.where) {
        bands.push(this.#stretch(el("div.ruled"), start, end));
      }
    }
    fill(this.bands, bands, this.#texts(), !series.rows && el("p", "No readings in this range"));
    fill(this.lanes, bars);
    this.lanes.style.height = `${taken.length * LANE}rem`;
  }

  /** For a channel of text: each one where it first appears, as far as there is room. */
  #texts() {
    const { value } = this.series.corrected;
    const labels = [];
    let [free, shown] = [0, null];
    value.forEach((text, row) => {
      const left = this.#share(this.at[row]);
      if (typeof text !== "string" || text === shown || left < free) return;
      const words = text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text;
      labels.push(Object.assign(el("span.text", words), { style: `left: ${percent(left)}` }));
      [free, shown] = [left + (LETTER * (words.length + 3)) / this.glass.clientWidth, text];
    });
    return labels;
  }

  #nearest(time, at = this.at) {
    return least([...at.keys()], (row) => Math.abs(at[row] - time));
  }

  /** Close by, height counts too, so that the tip of a spike can be hit. */
  #under({ clientX, clientY }, series = this.series) {
    const [box, at] = [this.glass.getBoundingClientRect(), timesOf(series.corrected)];
    const across = (row) => box.left + this.#share(at[row]) * box.width - clientX;
    const down = (row) =>
      box.bottom - this.share(series.corrected.value[row]) * box.height - clientY;
    const distance = (row) => (row === null ? Infinity : Math.hypot(across(row), down(row)));
    const close = [...at.keys()].filter((row) => Math.abs(across(row)) <= REACH);
    const row = least(close, distance) ?? this.#nearest(this.#timeAt(clientX), at);
    return { series, row, distance: distance(row) };
  }

  #timeAt(x) {
    const box = this.glass.getBoundingClientRect();
    const share = Math.min(Math.max((x - box.left) / box.width, 0), 1);
    return this.frame.start + share * (this.frame.end - this.frame.start);
  }

  #followPointer() {
    const { glass, on } = this;
    let from = null;
    const dragged = ({ clientX }) =>
      from !== null && Math.abs(clientX - from) >= SHORTEST_DRAG
        ? [this.#timeAt(Math.min(from, clientX)), this.#timeAt(Math.max(from, clientX))]
        : null;
    glass.onpointerdown = (event) => {
      if (event.button !== 0) return;
      from = event.clientX;
      glass.setPointerCapture(event.pointerId);
    };
    glass.onpointermove = (event) => {
      const range = dragged(event);
      if (range) on.dragging(range);
      else this.#moveTo(this.#under(event).row);
    };
    glass.onpointerup = (event) => {
      if (from === null) return;
      const range = dragged(event);
      from = null;
      on.dragging(null);
      if (range) return on.drag(range, this);
      // Where lines run together, the one in front is meant.
      const hits = this.layers.map(({ series }) => this.#under(event, series));
      const hit = least(hits, ({ series, distance }) => distance - 3 * (series === this.series));
      this.bring(hit.series);
      if (hit.row !== null) on.pick(this, hit.row);
    };
    glass.onpointercancel = () => {
      from = null;
      on.dragging(null);
    };
    glass.onpointerleave = () => on.hover(null);
  }

  #moveTo(row) {
    if (row === null) return;
    this.on.hover(this.at[row]);
    this.point(this.at[row], row);
  }

  #press(event) {
    const last = this.at.length - 1;
    const many = Math.ceil(last / 20);
    const step = {
      ArrowLeft: -1,
      ArrowRight: 1,
      PageUp: -many,
      PageDown: many,
      Home: -last,
      End: last,
    }[event.key];
    const zoom = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (step !== undefined && last >= 0) {
      const row = this.row === null ? (step > 0 && step !== last ? 0 : last) : this.row + step;
      this.#moveTo(event.key === "Home" ? 0 : Math.min(Math.max(row, 0), last));
      fill(document.getElementById("spoken"), this.readout.textContent);
    } else if (zoom) this.on.zoom(zoom, this.at[this.row]);
    else if (event.key === "Enter" && this.row !== null) this.on.pick(this, this.row);
    else return;
    event.preventDefault();
  }
}

function least(rows, measure) {
  return rows.reduce(
    (best, row) => (best === null || measure(row) < measure(best) ? row : best),
    null,
  );
}
