// Text only ever reaches the page through `append`, so nothing that a user wrote becomes markup.

/** An element such as `el("a.button", {href}, "Open")`. Children that are falsy are left out. */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  fill(node, ...children);
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter(Boolean));
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  use.setAttribute("href", `/static/icons.svg#${name}`);
  svg.classList.add("icon");
  svg.ariaHidden = "true";
  svg.append(use);
  return svg;
}

export const note = (level, ...words) => el(`p.note.${level}`, icon(level), el("span", ...words));

export const busy = (words) => el("p.note.busy", words);

export const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

let toastTimer;

export function toast(...children) {
  const place = document.getElementById("toast");
  fill(place, ...children);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(place), 12_000);
}

/** Calls `work` again and again while the page is in sight, resting longer if it is slow. */
export function repeat(seconds, work) {
  async function turn() {
    const started = performance.now();
    if (!document.hidden) await work();
    setTimeout(turn, Math.max(seconds * 1000, 10 * (performance.now() - started)));
  }
  setTimeout(turn, seconds * 1000);
}
