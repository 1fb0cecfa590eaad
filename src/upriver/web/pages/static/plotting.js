// One series as Plotly's traces and layout. No text from the data is handed to Plotly, which would
// read it as markup.

import { colour } from "./dom.js";

const MARKS = [
  { flag: 3, symbol: "triangle-up", ink: "suspect" },
  { flag: 4, symbol: "x", ink: "bad" },
];
const FEW_POINTS = 80;

const isNumber = (value) => typeof value === "number";
const timesOf = (points) => (points.at ??= points.time.map(Date.parse));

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

/** Draws `series`, with `behind` as a dotted line. Gives each point's time, and the value range. */
export function plot(node, series, behind, { start, end, zone, buckets, margin }) {
  const points = series.corrected;
  const at = timesOf(points);
  // A missing row among thousands in a bucket must not look like a hole.
  const widestBridged = series.is_thinned ? (2 * (end - start)) / buckets : 0;
  const gaps = series.gaps
    .map((gap) => [Date.parse(gap.after), Date.parse(gap.before)])
    .filter(([after, before]) => before - after > widestBridged);
  const { range, behindRange } = ranges(points, behind);
  const traces = [];
  if (behind) {
    const style = { ink: "raw", width: 1.3, dash: "2px,2px", yaxis: behindRange ? "y2" : "y" };
    traces.push(...path(behind.points, gaps, widestBridged, style));
  }
  const style = { ink: "accent", width: series.is_thinned ? 1.2 : 1.7, yaxis: "y" };
  traces.push(...path(points, gaps, widestBridged, style));

  const marks = (wanted, height, marker) => {
    const rows = [...at.keys()].filter(wanted);
    const place = { x: rows.map((row) => at[row]), y: rows.map(height) };
    traces.push({ ...place, mode: "markers", cliponaxis: false, marker });
  };
  const heightOf = (row) => {
    const value = points.value[row];
    return isNumber(value)
      ? value
      : range[0] + (range[1] - range[0]) * (value === null ? 0.035 : 0.5);
  };
  for (const { flag, symbol, ink } of MARKS) {
    marks((row) => points.flag[row] === flag, heightOf, { symbol, size: 8, color: colour(ink) });
  }
  const stroke = (ink) => ({
    symbol: "line-ns",
    size: 6,
    line: { color: colour(ink), width: 1.5 },
  });
  marks((row) => points.value[row] === null, heightOf, stroke("quiet"));
  marks((row) => typeof points.value[row] === "string", heightOf, stroke("accent"));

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
    yaxis: { ...values, range, visible: points.value.some(isNumber) || Boolean(behind) },
    yaxis2: {
      ...values,
      range: behindRange,
      overlaying: "y",
      side: "right",
      showgrid: false,
      ticklabelposition: "inside",
    },
  });
  const share = (row) => (heightOf(row) - range[0]) / (range[1] - range[0]);
  return { at, share, hasOwnScale: Boolean(behindRange) };
}

/** A line through the numbers, broken at gaps and blanks, with a dot where a point stands alone. */
function path(points, gaps, widestBridged, { ink, yaxis, ...line }) {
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
  const isFew = x.length < FEW_POINTS && ink !== "raw";
  const dots = [...y.keys()].filter((n) => isFew || (y[n - 1] == null && y[n + 1] == null));
  const marker = { color: colour(ink), size: 5 };
  return [
    { x, y, yaxis, mode: "lines", line: { ...line, color: colour(ink) } },
    { x: dots.map((n) => x[n]), y: dots.map((n) => y[n]), yaxis, mode: "markers", marker },
  ];
}

/** Masked readings are often far out. They run off the panel rather than flatten the rest. */
function ranges(points, behind) {
  const own = points.value.filter(isNumber);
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
