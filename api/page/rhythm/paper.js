// One lead on ECG paper. Every length is in CSS millimetres, so the squares are the usual 40 ms by 0.1 mV.

import { Calipers } from "./calipers.js";
import { h, show } from "../dom.js";
import { choices } from "../parts.js";
import { SECOND, count, moment, time } from "../words.js";

const SPEED = 25 / SECOND;
const PIXELS_TO_THE_MM = 96 / 25.4;
const GAINS = [5, 10, 20];
const [LEAST_REACH, MOST_REACH] = [15, 30]; // To either side of the baseline.
const MARGIN = 5; // Above for the beats, and below for the times.
const WIDEST_SCREEN = 450;
const LEVELLED_OVER = 4 * SECOND;

export const endOf = (trace) => trace.ts + (trace.samples.length * SECOND) / trace.hz;

export class Paper {
  #gain = 10;
  #reach = LEAST_REACH;
  #shown = null;
  #calibration = h("div.calibration-mark");
  #drawing = h("div");
  #sheet = h("div.sheet", this.#drawing);
  #window = h("div.window", { tabindex: 0, role: "group", "aria-label": "ECG paper, which scrolls sideways" }, this.#sheet);
  #scale = h("div.actions");
  #calipers = new Calipers(this.#sheet, {
    timeAt: (x) => this.#shown.from + (x - this.#sheet.getBoundingClientRect().left) / PIXELS_TO_THE_MM / SPEED,
    placeOf: (ts) => this.#placeOf(ts),
    middle: () => this.#timeInView(0.5),
  });
  element = h("div.ecg", h("div.paper", this.#calibration, this.#window), h("div.under", this.#calipers.element, this.#scale));

  /**
   * `subject` names what is shown: while it stays the same, so do the calipers and the scroll position. The paper opens at
   * `at`, which is marked, and runs on to `until` though the trace may not. A `moving` one follows its end.
   */
  show(trace, { subject, at = null, until = 0, moving = false }) {
    if (trace === this.#shown?.trace && subject === this.#shown.subject) return;
    const isNew = subject !== this.#shown?.subject;
    const left = isNew ? null : this.#timeInView(0);
    const [from, to] = [Math.floor(trace.ts / SECOND) * SECOND, Math.max(endOf(trace), until)];
    this.#shown = { trace, subject, at, from, to, millivolts: levelled(trace) };
    if (isNew) this.#reach = LEAST_REACH;
    if (isNew) this.#calipers.remove();
    this.#draw();
    this.#calipers.update({ from, to, beats: trace.beats, usable: !moving });
    const pixels = (ts) => this.#placeOf(ts) * PIXELS_TO_THE_MM;
    if (moving) this.#window.scrollLeft = pixels(to);
    else if (isNew) this.#window.scrollLeft = pixels(at ?? from) - this.#window.clientWidth / 3;
    // Setting it, even to what it is, would stop a swipe.
    else if (Math.abs(pixels(left) - this.#window.scrollLeft) > 1) this.#window.scrollLeft = pixels(left);
  }

  #placeOf(ts) {
    return (ts - this.#shown.from) * SPEED;
  }

  #timeInView(share) {
    return this.#shown.from + (this.#window.scrollLeft + share * this.#window.clientWidth) / PIXELS_TO_THE_MM / SPEED;
  }

  #draw() {
    const { trace, at, from, to, millivolts } = this.#shown;
    const tallest = millivolts.reduce((most, value) => Math.max(most, Math.abs(value ?? 0)), 0) * this.#gain;
    // It never shrinks, or the page would jump with each large beat that comes and goes.
    this.#reach = Math.min(MOST_REACH, Math.max(this.#reach, this.#gain, Math.ceil(tallest / 5) * 5));
    const [width, baseline] = [Math.max(this.#placeOf(to), WIDEST_SCREEN), MARGIN + this.#reach];
    const [height, x] = [2 * baseline, (ts) => this.#placeOf(ts).toFixed(2)];
    const y = (value) => (baseline - Math.max(-this.#reach, Math.min(this.#reach, value * this.#gain))).toFixed(2);
    const line = millivolts.map((value, index) =>
      value === null ? "" : `${millivolts[index - 1] == null ? "M" : "L"}${x(trace.ts + (index * SECOND) / trace.hz)} ${y(value)}`);
    const ventricular = trace.beats.filter((beat) => beat.label === "ventricular").length;
    const label = `ECG from ${moment(trace.ts, true)} to ${time(endOf(trace), true)}: ${count(trace.beats.length, "beat")}, ${ventricular} ventricular`;

    this.#sheet.style.width = `${this.#placeOf(to)}mm`;
    show(this.#drawing, ruled(width, height, { role: "img", "aria-label": label },
      at !== null && h("path.moment", { d: `M${x(at)} ${MARGIN}V${height - MARGIN}m0 0l-1.2 2h2.4z` }),
      h("path.lead", { d: line.join("") }),
      trace.beats.map(({ ts, label }) => h("text.beat", { class: label, x: x(ts), y: 3.7 }, label === "ventricular" ? "V" : "N")),
      h("path.tick", { d: steps(to - from, SECOND).map((after) => `M${after * SPEED} ${height - MARGIN}v${after % (2 * SECOND) ? 1.5 : 4}`).join("") }),
      steps(to - from, 2 * SECOND).map((after) => h("text.clock", { x: after * SPEED + 0.7, y: height - 0.8 }, time(from + after, true)))));
    show(this.#calibration, ruled(10, height, { role: "img", "aria-label": "Calibration: 1 mV for 200 ms" },
      h("path.lead", { d: `M0.5 ${baseline}h2v${-this.#gain}h5v${this.#gain}h2` }),
      h("text.clock", { x: 1.6, y: baseline + 3.6 }, "1 mV")));
    show(this.#scale,
      tallest > this.#reach && h("small", "Peaks are cut off"),
      h("small.scale", `25 mm/s · ${this.#gain} mm/mV`),
      choices("Millimetres to the millivolt", GAINS.map((gain) => [gain, `${gain}`]), this.#gain, (gain) => {
        [this.#gain, this.#reach] = [gain, LEAST_REACH];
        this.#draw();
      }));
  }
}

const steps = (length, step) => Array.from({ length: Math.floor(length / step) + 1 }, (_, index) => index * step);

function ruled(width, height, attributes, ...content) {
  const lines = (step) => [
    ...steps(width, step).map((x) => `M${x} ${MARGIN}V${height - MARGIN}`),
    ...steps(height - 2 * MARGIN, step).map((y) => `M0 ${y + MARGIN}H${width}`),
  ].join("");
  return h("svg", { width: `${width}mm`, height: `${height}mm`, viewBox: `0 0 ${width} ${height}`, ...attributes },
    h("path.fine", { d: lines(1) }), h("path.bold", { d: lines(5) }), content);
}

/**
 * The samples less their running median, since an electrode's offset drifts and may be a hundred times the ECG. It is taken
 * over several beats, which leaves the shape of each as it was.
 */
function levelled({ samples, hz }) {
  const [step, reach] = [Math.round(hz / 2), Math.round((hz * LEVELLED_OVER) / SECOND / 2)];
  const levels = steps(samples.length + step, step).map((middle) => {
    const near = Float32Array.from(samples.slice(Math.max(0, middle - reach), middle + reach).filter((value) => value !== null));
    return near.sort()[near.length >> 1];
  });
  return samples.map((value, index) => {
    const [before, share] = [Math.floor(index / step), (index % step) / step];
    return value === null ? null : value - levels[before] * (1 - share) - levels[before + 1] * share;
  });
}
