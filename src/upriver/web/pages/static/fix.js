// The form that turns a range into a rule. Nothing can be applied that has not been previewed.

import { api, latestOnly } from "./api.js";
import { busy, el, fill, note } from "./dom.js";
import { failure, outcome, whyPreviewedAgain } from "./words.js";
import { iso } from "./zones.js";

const SECOND = 1000,
  MINUTE = 60 * SECOND;

export class Fix {
  /** `on` has `view()`, the chart's query; `zone()`; `redraw()`; `reload()`; `changed(change)`. */
  constructor(form, on) {
    Object.assign(this, { form, on, fields: form.elements, latest: latestOnly() });
    this.place = form.querySelector(".outcome");
    this.ends = {}; // `from` and `through` in UTC. The fields cannot hold a nanosecond or a zone.
    this.after = null; // the chart as the rule would leave it
    this.token = null; // of the preview. The server saves only the change that it stands for.
    form.oninput = ({ target }) => this.#edited(target);
    form.onsubmit = (event) => {
      event.preventDefault();
      this.preview();
    };
    this.fields.apply.onclick = () => this.#apply();
    this.#showKind();
  }

  get range() {
    const [start, end] = [this.ends.from, this.ends.through].map(Date.parse);
    if (this.#isOpenEnded) return Number.isNaN(start) ? null : [start, Infinity];
    return start <= end ? [start, end] : null;
  }

  reset() {
    this.form.reset();
    this.ends = {};
    this.#offerStacking(false);
    this.#showKind();
    this.#forgetPreview();
  }

  offer(channels) {
    const place = this.form.querySelector(".targets div");
    const [offered, chosen] = [this.#boxes.map((box) => box.value), this.#channels];
    if (String(offered) === String(channels)) return;
    const box = (value) => {
      const state = { defaultChecked: value === channels[0] };
      if (chosen.length) state.checked = chosen.includes(value);
      return el("input", { type: "checkbox", name: "channel", value, ...state });
    };
    fill(
      place,
      channels.map((name) => el("label.choice", box(name), el("span", name))),
    );
    this.#forgetPreview();
  }

  /** A dragged range is rounded outwards: to the minute, unless that would show. */
  drag([start, end], pixel, channel) {
    const step = pixel > MINUTE / 4 ? MINUTE : pixel > SECOND / 4 ? SECOND : 1;
    this.choose(iso(Math.floor(start / step) * step), iso(Math.ceil(end / step) * step), channel);
  }

  choose(from, through, channel) {
    this.ends = { from, through };
    this.#offerStacking(false);
    if (!this.#channels.includes(channel)) {
      for (const box of this.#boxes) box.checked = box.value === channel;
    }
    this.showTimes();
    this.#forgetPreview();
    this.on.redraw();
  }

  showTimes() {
    for (const [name, time] of Object.entries(this.ends)) {
      const text = time ? this.on.zone().toInput(Date.parse(time)) : "";
      Object.assign(this.fields[name], { step: text.includes(".") ? 0.001 : 1, value: text });
    }
  }

  /** `notice` stays above the outcome. */
  async preview(notice) {
    if (!this.#channels.length && !this.#isForEvery)
      return fill(this.place, note("warn", "Choose at least one channel."));
    if (!this.range) return fill(this.place, note("warn", "The range ends before it starts."));
    this.#forgetPreview();
    fill(this.place, notice, busy("Working out what would change…"));
    try {
      const preview = await this.latest(
        api("chart/preview", { ...this.on.view(), stack: this.#stack }, { body: [this.#rule()] }),
      );
      if (!preview) return;
      this.after = preview.after;
      fill(this.place, notice, outcome(preview.change));
      this.token = preview.change.summary ? preview.change.preview : null;
      this.fields.apply.disabled = !this.token;
      this.on.redraw();
    } catch (error) {
      fill(this.place, notice, failure(error));
      if (error.can_stack) this.#offerStacking(true);
    }
    this.form.querySelector(".actions").scrollIntoView({ block: "nearest" });
  }

  get #boxes() {
    return [...this.form.querySelectorAll("[name=channel]")];
  }

  get #channels() {
    return this.#boxes.filter((box) => box.checked).map((box) => box.value);
  }

  get #isForEvery() {
    return this.fields.every.checked && !this.fields.every.parentElement.hidden;
  }

  get #isOpenEnded() {
    return this.fields.kind.value === "calibration" && this.fields.open.checked;
  }

  get #stack() {
    return this.fields.stack.checked || undefined;
  }

  /** Stacking is agreed to for one correction, so any other starts without it. */
  #offerStacking(isOffered) {
    this.fields.stack.checked = false;
    this.fields.stack.parentElement.hidden = !isOffered;
  }

  #rule() {
    const { kind, flag, offset, reason } = this.fields;
    const own = {
      flag: { flag: Number(flag.value) },
      drift: { offset: offset.valueAsNumber },
      calibration: this.#calibration(),
    };
    return {
      kind: kind.value,
      device: this.on.view().device,
      channel: this.#isForEvery ? undefined : this.#channels,
      from: this.ends.from,
      through: this.#isOpenEnded ? undefined : this.ends.through,
      reason: reason.value.trim() || undefined,
      ...own[kind.value],
    };
  }

  #calibration() {
    const equation = this.fields.equation.value;
    const fields = [...this.form.querySelector(`[data-equation=${equation}]`).elements];
    const common = { equation, unit: this.fields.unit.value.trim() || undefined };
    if (equation !== "piecewise_linear") {
      return { ...common, ...Object.fromEntries(fields.map((f) => [f.name, f.valueAsNumber])) };
    }
    const points = [0, 2, 4]
      .map((n) => fields.slice(n, n + 2).map((field) => field.valueAsNumber))
      .filter((point) => !point.every(Number.isNaN));
    return { ...common, points: points.sort(([a], [b]) => a - b) };
  }

  #edited(field) {
    this.fields.reason.setCustomValidity("");
    // The reason may be written last, unless it is all that sets the rule apart from one in force.
    if (field.name === "reason" && (this.token || !this.after)) return;
    if (field.name === "stack") return this.preview();
    if (field.name !== "reason") this.#offerStacking(false);
    if (field.type === "datetime-local") {
      const time = this.on.zone().fromInput(field.value);
      this.ends[field.name] = Number.isNaN(time) ? undefined : iso(time);
    }
    this.#showKind();
    this.#forgetPreview();
    this.on.redraw();
  }

  #showKind() {
    const third = [this.fields.read[2], this.fields.standard[2]];
    for (const field of third) field.required = third.some(({ value }) => value);
    for (const choice of ["kind", "equation"]) {
      for (const part of this.form.querySelectorAll(`[data-${choice}]`)) {
        part.hidden = part.disabled = part.dataset[choice] !== this.fields[choice].value;
      }
    }
    this.fields.every.parentElement.hidden = !["mask", "flag"].includes(this.fields.kind.value);
    this.form.querySelector(".targets div").hidden = this.#isForEvery;
    this.fields.through.disabled = this.fields.through.parentElement.hidden = this.#isOpenEnded;
  }

  #forgetPreview() {
    this.latest(null);
    this.after = this.token = null;
    this.fields.apply.disabled = true;
    fill(this.place);
  }

  async #apply() {
    const { apply, reason } = this.fields;
    if (!reason.value.trim()) {
      reason.setCustomValidity("Say why, for whoever reads this data later.");
      reason.reportValidity();
      return reason.addEventListener("blur", () => reason.setCustomValidity(""), { once: true });
    }
    apply.disabled = true;
    try {
      const query = { preview: this.token, stack: this.#stack };
      this.on.changed(await api("rules", query, { body: [this.#rule()] }));
    } catch (error) {
      await this.preview(whyPreviewedAgain(error));
      this.on.reload();
    }
  }
}
