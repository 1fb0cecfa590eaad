// One series as Plotly's traces and layout. No text from the data is handed to Plotly, which would
// read it as markup.

/* global Plotly */

import { colour } from "./dom.js";

const MARKS = [
  { flag: 3, symbol: "triangle-up", ink: "suspect" },
  { flag: 4, symbol: "x", ink: "bad" },
];
const FEW_POINTS = 80;

const isNumber = (value) => typeof value === "number";
export const timesOf = (points) => (points.at ??= points.time.map(Date.parse));

export const axisStyle = () => ({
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
 * Draws each layer's series, with `front` on top and its `behind` as a dotted line.
 * Gives the share of the height at which a value lies.
 */
export function plot(node, layers, front, { start, end, zone, buckets, margin }) {
  const { series, behind } = front;
  const all = layers.map((layer) => layer.series.corrected);
  const { range, behindRange } = ranges(all, behind);
  const traces = [];
  const line = ({ is_thinned, gaps }, points, style) => {
    // A missing row among thousands in a bucket must not look like a hole.
    const widestBridged = is_thinned ? (2 * (end - start)) / buckets : 0;
    const wide = gaps
      .map((gap) => [Date.parse(gap.after), Date.parse(gap.before)])
      .filter(([after, before]) => before - after > widestBridged);
    traces.push(...path(points, wide, widestBridged, { yaxis: "y", ...style }));
  };
  layers.forEach((layer, n) => {
    const style = { color: inkOf(n, layers.length), width: 1, opacity: 0.75 };
    if (layer !== front) line(layer.series, all[n], style);
  });
  if (behind) {
    const style = { color: colour("raw"), width: 1.3, dash: "2px,2px" };
    line(series, behind.points, { ...style, yaxis: behindRange ? "y2" : "y" });
  }
  const width = layers.length > 1 ? 2.4 : series.is_thinned ? 1.2 : 1.7;
  line(series, series.corrected, { color: inkOf(layers.indexOf(front), layers.length), width });

  const heightOf = (value) =>
    isNumber(value) ? value : range[0] + (range[1] - range[0]) * (value === null ? 0.035 : 0.5);
  const marks = (wanted, marker) => {
    const found = all.flatMap((points) =>
      timesOf(points).flatMap((x, row) =>
        wanted(points.value[row], points.flag[row]) ? { x, y: heightOf(points.value[row]) } : [],
      ),
    );
    const place = { x: found.map(({ x }) => x), y: found.map(({ y }) => y) };
    traces.push({ ...place, mode: "markers", cliponaxis: false, marker });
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

  const ticks = zone.ticks(start, end, Math.max((node.clientWidth - margin.l - margin.r) / 75, 3));
  const values = { ...axisStyle(), nticks: 5, exponentformat: "SI", ticklabelstandoff: 6 };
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
    yaxis: { ...values, range, visible: all.some(({ value }) => value.some(isNumber)) || !!behind },
    yaxis2: {
      ...values,
      range: behindRange,
      overlaying: "y",
      tickmode: "auto",
      side: "right",
      showgrid: false,
      ticklabelposition: "inside",
    },
  });
  const share = (value) => (heightOf(value) - range[0]) / (range[1] - range[0]);
  return { share, hasOwnScale: Boolean(behindRange) };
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
function ranges(all, behind) {
  const own = all.flatMap((points) => points.value.filter(isNumber));
  const others = behind?.points.value.filter(isNumber) ?? [];
  if (!own.length || behind?.mustFit) return { range: padded([...own, ...others]) };
  const [low, high] = padded(own);
  const near = others.filter((value) => 2 * low - high <= value && value <= 2 * high - low);
  if (others.length && (behind.isInOtherUnit || !near.length)) {
    return { range: [low, high], behindRange: padded(others) };
  }
  return { range: padded([...own, ...near]) };
}

function padded(values) {
  if (!values.length) return [0, 1];
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const margin = (high - low) / 10 || Math.abs(high) / 100 || 1;
  return [low - margin, high + margin];
}
