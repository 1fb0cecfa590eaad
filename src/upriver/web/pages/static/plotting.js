// One series as Plotly's traces and layout. No text from the data is handed to Plotly, which would
// read it as markup.

/* global Plotly */

import { colour, el } from "./dom.js";

const MARKS = [
  { flag: 3, symbol: "triangle-up", ink: "suspect" },
  { flag: 4, symbol: "x", ink: "bad" },
];
const EDGE = 0.03; // of the height
const BEYOND = [
  ["triangle-down", EDGE, (value, low) => value < low],
  ["triangle-up", 1 - EDGE, (value, _, high) => value > high],
];
const FEW_POINTS = 80;
const DIGIT = 7; // pixels

const isNumber = (value) => typeof value === "number";
export const timesOf = (points) => (points.at ??= points.time.map(Date.parse));

let plotly;

/** Resolves once Plotly is there, whether or not the page asked for it. */
export function loadPlotly() {
  return (plotly ??= new Promise((onload, reject) => {
    if (window.Plotly) return onload();
    const onerror = () => reject(new Error("the charts cannot be loaded"));
    document.head.append(el("script", { src: "/static/plotly.min.js", onload, onerror }));
  }));
}

/** Round values in a range, each written with all the digits that tell it from the next. */
function valueTicks([low, high], most = 6) {
  const rough = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((size) => size * power).find((size) => size >= rough);
  const values = Array.from({ length: most + 1 }, (_, n) => (Math.ceil(low / step) + n) * step);
  const [last, first] = [step, Math.max(-low, high)].map((n) => Math.floor(Math.log10(n) + 1e-9));
  const style = { minimumFractionDigits: Math.max(-last, 0), useGrouping: "min2" };
  const written = (value) =>
    last < -8 || first > 12
      ? value.toExponential(Math.min(Math.max(first - last, 0), 16))
      : (value || 0).toLocaleString("en", style);
  return values.filter((value) => value <= high).map((value) => [value, written(value)]);
}

export function valueAxis(range, most) {
  const ticks = valueTicks(range, most);
  const [tickvals, ticktext] = [0, 1].map((part) => ticks.map((tick) => tick[part]));
  return { ...axisStyle(), range, tickvals, ticktext, tickangle: 0, ticklabelstandoff: 6 };
}

/** The room that the labels of an axis over this range need beside it. */
export const widthOf = (range) =>
  12 + DIGIT * Math.max(1, ...valueTicks(range).map(([, label]) => label.length));

/** The same for a panel, whichever of its series is in front. */
export const axisWidth = (drawn) =>
  Math.max(...drawn.map((front) => widthOf(ranges(drawn, front).range)));

const axisStyle = () => ({
  gridcolor: colour("grid"),
  zeroline: false,
  tickfont: { size: 11, color: colour("quiet") },
});

export function draw(node, traces, layout) {
  const clear = "rgba(0,0,0,0)";
  const font = { family: getComputedStyle(node).fontFamily };
  const size = { width: node.clientWidth, height: node.clientHeight };
  const common = { ...size, font, showlegend: false, paper_bgcolor: clear, plot_bgcolor: clear };
  return Plotly.react(node, traces, { ...common, ...layout }, { staticPlot: true });
}

/** From warm to cold in the logger's order, which for a string of sensors is by depth. */
export const inkOf = (n, count) =>
  count === 1
    ? colour("accent")
    : `hsl(${Math.round(12 + (Math.min(180 + 15 * count, 270) * n) / (count - 1))}, 62%, ${colour("lightness")})`;

/**
 * Draws each series, with `front` on top and its `behind` as a dotted line.
 * Gives the share of the height at which a value lies, and the same for one behind.
 */
export function plot(node, drawn, front, { start, end, zone, buckets, margin }) {
  const { series, behind } = front;
  const all = drawn.map((each) => each.series.corrected);
  const { range, behindRange } = ranges(drawn, front);
  const traces = [];
  const line = ({ is_thinned, gaps }, points, style) => {
    // A missing row among thousands in a bucket must not look like a hole.
    const widestBridged = is_thinned ? (2 * (end - start)) / buckets : 0;
    const wide = gaps
      .map((gap) => [Date.parse(gap.after), Date.parse(gap.before)])
      .filter(([after, before]) => before - after > widestBridged);
    traces.push(...path(points, wide, widestBridged, { yaxis: "y", ...style }));
  };
  drawn.forEach((each, n) => {
    const style = { color: inkOf(n, drawn.length), width: 1, opacity: 0.75 };
    if (each !== front) line(each.series, all[n], style);
  });
  if (behind) {
    const style = behind.isJudged
      ? { color: colour("suspect"), width: 1.2 }
      : { color: colour("raw"), width: 1.3, dash: "2px,2px" };
    line(series, behind.points, { ...style, yaxis: behindRange ? "y2" : "y" });
  }
  const width = drawn.length > 1 ? 2.4 : series.is_thinned ? 1.2 : 1.7;
  line(series, series.corrected, { color: inkOf(drawn.indexOf(front), drawn.length), width });

  const heightOf = (value) =>
    isNumber(value) ? value : range[0] + (range[1] - range[0]) * (value === null ? 0.035 : 0.5);
  const dots = (found, marker) => {
    const place = { x: found.map(([x]) => x), y: found.map(([, y]) => y) };
    traces.push({ ...place, mode: "markers", cliponaxis: false, marker });
  };
  const marks = (wanted, marker) => {
    const found = all.flatMap((points) =>
      timesOf(points).flatMap((x, row) =>
        wanted(points.value[row], points.flag[row]) ? [[x, heightOf(points.value[row])]] : [],
      ),
    );
    dots(found, marker);
  };
  for (const { flag, symbol, ink } of MARKS) {
    marks((_, given) => given === flag, { symbol, size: 8, color: colour(ink) });
  }
  const stroke = (ink) => ({
    symbol: "line-ns",
    size: 6,
    line: { color: colour(ink), width: 1.5 },
  });
  marks((value) => value === null, stroke("quiet"));
  marks((value) => typeof value === "string", stroke("accent"));

  const [low, high] = behindRange ?? range;
  // What runs off the panel gets an arrow at its edge, which can be clicked.
  for (const [symbol, edge, isBeyond] of behind ? BEYOND : []) {
    const beyond = (_, row) =>
      isNumber(behind.points.value[row]) && isBeyond(behind.points.value[row], low, high);
    const found = timesOf(behind.points)
      .filter(beyond)
      .map((time) => [time, range[0] + edge * (range[1] - range[0])]);
    dots(found, { symbol, size: 7, color: colour("raw") });
  }
  for (const { marks, tone } of series.layers) {
    const found = marks.filter(({ value }) => isNumber(value));
    const marker = { symbol: "diamond", size: 9, color: colour(tone) };
    dots(
      found.map(({ time, value }) => [Date.parse(time), value]),
      marker,
    );
  }

  const ticks = zone.ticks(start, end, Math.max((node.clientWidth - margin.l - margin.r) / 75, 3));
  const hasNumbers = all.some(({ value }) => value.some(isNumber)) || Boolean(behind);
  draw(node, traces, {
    margin,
    xaxis: {
      ...axisStyle(),
      type: "linear",
      range: [start, end],
      tickvals: ticks.map(([time]) => time),
      ticktext: ticks.map(([, label]) => label),
      tickangle: 0,
      ticklabelstandoff: 5,
      showline: true,
      linecolor: colour("strong-edge"),
    },
    yaxis: { ...valueAxis(range), visible: hasNumbers },
    yaxis2: {
      ...valueAxis([low, high]),
      overlaying: "y",
      tickmode: "array",
      side: "right",
      showgrid: false,
      ticklabelposition: "inside",
    },
  });
  const share = (value) => (heightOf(value) - range[0]) / (range[1] - range[0]);
  const shareBehind = (value) => Math.min(Math.max((value - low) / (high - low), EDGE), 1 - EDGE);
  return { share, shareBehind, hasOwnScale: Boolean(behindRange) };
}

/** A line through the numbers, broken at gaps and blanks, with a dot where a point stands alone. */
function path(points, gaps, widestBridged, { yaxis, opacity = 1, ...line }) {
  const at = timesOf(points);
  const [x, y] = [[], []];
  let [nextGap, previous, passedBlank] = [0, null, false];
  points.value.forEach((value, row) => {
    if (!isNumber(value)) return void (passedBlank = true);
    let isBroken = passedBlank && at[row] - previous > widestBridged;
    for (; nextGap < gaps.length && gaps[nextGap][1] <= at[row]; nextGap++) isBroken = true;
    if (isBroken) {
      x.push(at[row]);
      y.push(null);
    }
    x.push(at[row]);
    y.push(value);
    [previous, passedBlank] = [at[row], false];
  });
  const isFew = x.length < FEW_POINTS && !line.dash;
  const dots = [...y.keys()].filter((n) => isFew || (y[n - 1] == null && y[n + 1] == null));
  const marker = { color: line.color, size: 5 };
  return [
    { x, y, yaxis, opacity, mode: "lines", line },
    { x: dots.map((n) => x[n]), y: dots.map((n) => y[n]), yaxis, mode: "markers", marker },
  ];
}

/** Masked readings are often far out. They run off the panel rather than flatten the rest. */
function ranges(drawn, { series, behind }) {
  const marked = series.layers.flatMap(({ marks }) => marks.map(({ value }) => value));
  const own = [...drawn.flatMap((each) => each.series.corrected.value), ...marked].filter(isNumber);
  const others = behind?.points.value.filter(isNumber) ?? [];
  if (!own.length || behind?.mustFit) return { range: padded([...own, ...others]) };
  const [low, high] = padded(own);
  const near = others.filter((value) => 2 * low - high <= value && value <= 2 * high - low);
  if (others.length && (behind.isInOtherUnit || !near.length)) {
    return { range: [low, high], behindRange: padded(others) };
  }
  return { range: padded([...own, ...near]) };
}

export function padded(values) {
  if (!values.length) return [0, 1];
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const margin = (high - low) / 10 || Math.abs(high) / 100 || 1;
  return [low - margin, high + margin];
}
