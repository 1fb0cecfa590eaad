// Draws the coasts, rivers and borders that the server cuts into tiles, and keeps their towns.

import * as L from "./leaflet.js";
import { pageKey } from "./signing_in.js";

const [WATER, LAND, SHORE] = ["#d3e4ec", "#f7f6f1", "#7d9fb0"];
const LINES = {
  rivers: { strokeStyle: "#b5d0dd", lineWidth: 1 },
  states: { strokeStyle: "#d2cdc6", lineWidth: 0.8 },
  countries: { strokeStyle: "#a79fa8", lineWidth: 1.2 },
};

/** Not `api`, since an expired sign-in is no reason to interrupt someone who only pans a map. */
export async function quietly(path) {
  const headers = { "X-Requested-With": "fetch", "X-Page-Key": pageKey() };
  const reply = await fetch(path, { headers });
  if (!reply.ok) throw new Error(`the server answered ${reply.status}`);
  return reply.json();
}

export const BaseMap = L.GridLayer.extend({
  createTile({ x, y, z }, done) {
    const canvas = document.createElement("canvas");
    const size = this.getTileSize().x;
    canvas.width = canvas.height = Math.ceil(size * devicePixelRatio);
    quietly(`/basemap/${z}/${x}/${y}`).then((tile) => {
      const pen = canvas.getContext("2d");
      pen.scale(canvas.width / size, canvas.width / size);
      paint(pen, tile);
      canvas.towns = tile.towns;
      done(null, canvas);
    }, done);
    return canvas;
  },

  /** The towns on the tiles that are loaded, the largest first. */
  towns() {
    const tiles = [...(this.getContainer()?.querySelectorAll("canvas") ?? [])];
    const all = tiles.flatMap((tile) => tile.towns ?? []);
    const distinct = new Map(all.map((town) => [String(town), town]));
    return [...distinct.values()].sort((one, other) => other[3] - one[3]);
  },
});

function paint(pen, { shores, lines }) {
  pen.lineJoin = "round";
  // Land is filled over its own outline. That hides the cut where a continent meets the 180th meridian.
  for (const [isWater, points] of shores) {
    const shore = path(points);
    Object.assign(pen, { strokeStyle: SHORE, lineWidth: 1.6, fillStyle: isWater ? WATER : LAND });
    pen.stroke(shore);
    pen.fill(shore);
  }
  for (const [theme, style] of Object.entries(LINES)) {
    Object.assign(pen, style);
    for (const points of lines[theme] ?? []) pen.stroke(path(points));
  }
}

function path(points) {
  const line = new Path2D();
  for (let n = 0; n < points.length; n += 2) line.lineTo(points[n], points[n + 1]);
  return line;
}
