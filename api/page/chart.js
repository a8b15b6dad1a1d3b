// One chart: measured and estimated lines with their bands, limit lines, and marks for alerts and exercise.

import { h, show } from "./dom.js";
import { MARKS } from "./parts.js";
import { stretches } from "./traces.js";
import uPlot from "./vendor/uPlot.esm.js";
import { DAY, MINUTE, count, date, figure, moment, named, time } from "./words.js";

const SIGNS = { ">": ">", "<": "<", ">=": "≥", "<=": "≤" };

const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const font = (scale = 1) => `${Math.round(11 * scale)}px ${style("font")}`;

export class Chart {
  #plot = null;
  #data = null;
  #readout = h("span.readout");
  #holder = h("div.plot", { role: "img" });
  #sizes = new ResizeObserver(() => this.#plot?.setSize(this.#size()));
  #onZoom;

  constructor(spec, onZoom) {
    this.spec = spec;
    this.#onZoom = onZoom;
    this.element = h("figure", h("figcaption", h("strong", spec.title, spec.unit && h("small", ` ${spec.unit}`)), this.#readout), this.#holder);
    this.#sizes.observe(this.#holder);
  }

  /** `data` is {from, to, every, ts, trace, limits, alerts, exercise}. */
  show(data) {
    // A bucket is drawn at its middle.
    this.#data = { ...data, xs: data.ts.map((ts) => Math.min(ts + data.every / 2, data.to)) };
    const columns = [this.#data.xs, data.trace.measured, data.trace.estimated];
    this.#plot ??= new uPlot(this.#options(), columns, this.#holder);
    this.#plot.batch(() => {
      this.#plot.setData(columns, false);
      this.#plot.setScale("x", { min: data.from, max: data.to });
      this.#plot.setScale("y", this.#range());
    });
    this.#holder.setAttribute("aria-label", `${this.spec.title}: ${this.#summary()}${this.#marks()}`);
    this.#read(this.#plot.cursor.idx);
  }

  close() {
    this.#sizes.disconnect();
    this.#plot?.destroy();
  }

  #size() {
    return { width: Math.max(200, this.#holder.clientWidth), height: this.spec.height };
  }

  #options() {
    const axis = { stroke: () => style("quiet"), font: font(), ticks: { show: false }, grid: { stroke: () => style("grid"), width: 1 }, gap: 4 };
    const lone = (plot, index) => {
      const line = plot.data[index];
      const empty = (value) => value === null || (value === undefined && !this.spec.score);
      const ends = (row) => row < 0 || row >= line.length || empty(line[row]);
      return line.flatMap((value, row) => (value != null && ends(row - 1) && ends(row + 1) ? row : []));
    };
    const line = (colour, hollow) => ({
      stroke: () => style(colour), width: 1.5, dash: hollow ? [4, 3].map((length) => length * devicePixelRatio) : undefined,
      ...(this.spec.stepped && { paths: uPlot.paths.stepped({ align: 1 }) }),
      points: { show: false, filter: lone, size: 5, width: 1, fill: () => style(hollow ? "surface" : colour) },
    });
    return {
      ...this.#size(),
      ms: 1,
      padding: [6, 58, 0, 0],
      legend: { show: false },
      scales: { x: { time: true, auto: false }, y: { auto: false } },
      cursor: {
        y: false,
        points: { show: false },
        sync: { key: "history", filters: { pub: (type) => type === "mousemove" } },
        drag: { x: true, y: false, setScale: false, dist: 6 },
        bind: { dblclick: () => null },
      },
      axes: [
        { ...axis, size: 20, space: 84, values: (_plot, ticks, _axis, _space, step) => ticks.map((ts) => tick(ts, step)) },
        { ...axis, size: 40, space: 22, incrs: [1, 2, 5, 10, 20, 25, 50, 100] },
      ],
      series: [{}, line("measured", false), line("estimated", true)],
      hooks: {
        drawAxes: [(plot) => this.#underlay(plot)],
        setCursor: [(plot) => this.#read(plot.cursor.idx)],
        setSelect: [(plot) => this.#zoom(plot)],
      },
    };
  }

  #zoom(plot) {
    const { left, width } = plot.select;
    plot.setSelect({ width: 0, height: 0 }, false);
    if (width > 0) this.#onZoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
  }

  /** All the values, and the nearest limit on either side. */
  #range() {
    const { trace, limits } = this.#data;
    const { leastSpan, ceiling = Infinity, score } = this.spec;
    const thresholds = (sign) => limits.filter((limit) => limit.comparison[0] === sign).map((limit) => limit.threshold);
    const bands = trace.estimated.flatMap((value, row) => (value == null ? [] : [trace.lo[row], trace.hi[row]]));
    const values = [...trace.min, ...trace.max, ...bands, Math.max(...thresholds("<")), Math.min(...thresholds(">"))]
      .filter(Number.isFinite);
    if (score || !values.length) values.push(0);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const margin = Math.max((high - low) * 0.12, (leastSpan - (high - low)) / 2);
    if (score) return { min: -Math.max(high, leastSpan) * 0.06, max: Math.max(high * 1.15, leastSpan) };
    return { min: Math.max(0, low - margin), max: Math.min(ceiling + 1, high + margin) };
  }

  #underlay(plot) {
    const { ctx, bbox } = plot;
    const x = (ts) => plot.valToPos(ts, "x", true);
    const y = (value) => plot.valToPos(value, "y", true);
    ctx.save();
    Object.assign(ctx, { font: font(uPlot.pxRatio), textAlign: "left", textBaseline: "middle" });
    this.#drawLimits(ctx, bbox, y);
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    this.#drawExercise(ctx, bbox, x);
    this.#drawAlerts(ctx, bbox, x);
    const { xs, trace } = this.#data;
    const band = (line, lows, highs, colour) => {
      Object.assign(ctx, { fillStyle: style(colour), globalAlpha: 0.2 });
      for (const rows of stretches(line)) ribbon(ctx, rows.map((row) => [x(xs[row]), y(lows[row] ?? line[row]), y(highs[row] ?? line[row])]));
    };
    if (!this.spec.stepped) band(trace.measured, trace.min, trace.max, "measured");
    band(trace.estimated, trace.lo, trace.hi, "estimated");
    ctx.restore();
  }

  #drawLimits(ctx, box, y) {
    const unit = uPlot.pxRatio;
    let free = 0;
    ctx.setLineDash([2 * unit, 3 * unit]);
    for (const limit of [...this.#data.limits].sort((one, other) => other.threshold - one.threshold)) {
      const level = Math.round(y(limit.threshold)) + 0.5;
      if (level < box.top || level > box.top + box.height) continue;
      Object.assign(ctx, { strokeStyle: style(`${limit.priority}-ink`), fillStyle: style(`${limit.priority}-ink`), lineWidth: unit });
      ctx.beginPath();
      ctx.moveTo(box.left, level);
      ctx.lineTo(box.left + box.width, level);
      ctx.stroke();
      free = Math.max(level, free + 11 * unit);
      ctx.fillText(`${SIGNS[limit.comparison]} ${limit.threshold} ${MARKS[limit.priority]}`, box.left + box.width + 5 * unit, free);
    }
    ctx.setLineDash([]);
  }

  #drawExercise(ctx, box, x) {
    const unit = uPlot.pxRatio;
    ctx.fillStyle = style("exercise");
    for (const [from, to] of this.#data.exercise) {
      ctx.fillRect(x(from), box.top + box.height - 5 * unit, Math.max(3 * unit, x(to) - x(from)), 5 * unit);
    }
  }

  /** The alerts that reach into the period. */
  #alerts() {
    const { alerts, from, to } = this.#data;
    return alerts.filter((alert) => Date.parse(alert.onset_ts) <= to && (alert.active || Date.parse(alert.cleared_ts) >= from));
  }

  /** For screen readers. */
  #marks() {
    const marks = [this.#alerts().length && count(this.#alerts().length, "alert"), this.#data.exercise.length && "inferred exercise"];
    return marks.filter(Boolean).map((mark) => `; ${mark}`).join("");
  }

  #drawAlerts(ctx, box, x) {
    const { from, to } = this.#data;
    const unit = uPlot.pxRatio;
    let taken = Infinity;
    for (const alert of this.#alerts()) {
      const [began, ended] = [Date.parse(alert.onset_ts), alert.active ? to : Date.parse(alert.cleared_ts)];
      const width = Math.max(3 * unit, x(Math.min(ended, to)) - x(Math.max(began, from)));
      const left = Math.min(x(Math.max(began, from)), box.left + box.width - width);
      Object.assign(ctx, { fillStyle: style(alert.priority), globalAlpha: 0.13 });
      ctx.fillRect(left, box.top, width, box.height);
      ctx.globalAlpha = 1;
      ctx.fillRect(left, box.top, width, 3 * unit);
      const label = `${MARKS[alert.priority]} ${named(alert.kind)}`;
      const length = ctx.measureText(label).width + 4 * unit;
      const start = left - length > box.left ? left - length : left + 4 * unit;
      if (start + length > taken) continue;
      taken = start;
      ctx.fillStyle = style(`${alert.priority}-ink`);
      ctx.fillText(label, start, box.top + 9 * unit);
    }
  }

  #span(low, high) {
    return [...new Set([low, high].filter(Number.isFinite).map((value) => figure(this.spec.field, value)))].join(" to ");
  }

  #summary() {
    const { min, max } = this.#data.trace;
    return this.#span(Math.min(...min.filter(Number.isFinite)), Math.max(...max.filter(Number.isFinite))) || "nothing measured in this period";
  }

  /** The value under the pointer, or else the range of the period. */
  #read(row) {
    const { xs, ts, every, trace } = this.#data;
    if (row == null || row >= ts.length) return show(this.#readout, this.#summary());
    const { left } = this.#plot.cursor;
    const near = (each) => (trace.measured[each] ?? trace.estimated[each]) != null && Math.abs(this.#plot.valToPos(xs[each], "x") - left) < 8;
    const at = [0, -1, 1, -2, 2, -3, 3].map((step) => row + step).find(near);
    if (at === undefined) return show(this.#readout, `${moment(this.#plot.posToVal(left, "x"), every < MINUTE)} · no reading`);
    const measured = trace.measured[at] != null;
    const value = figure(this.spec.field, measured ? trace.measured[at] : trace.estimated[at]);
    const range = measured ? this.#span(trace.min[at], trace.max[at]) : this.#span(trace.lo[at], trace.hi[at]);
    show(this.#readout, `${moment(ts[at], every < MINUTE)} · `, h("b", !measured && "estimated ", value), range && range !== value && ` (${range})`);
  }
}

function tick(ts, step) {
  return step >= DAY || time(ts, true) === "00:00:00" ? date(ts) : time(ts, step < MINUTE);
}

/** Fills between the lows and highs of [x, low, high] points. A lone point becomes a narrow bar. */
function ribbon(ctx, points) {
  const [[x, low, high]] = points;
  if (points.length === 1) return ctx.fillRect(x - 1.5 * uPlot.pxRatio, high, 3 * uPlot.pxRatio, low - high);
  ctx.beginPath();
  for (const point of points) ctx.lineTo(point[0], point[1]);
  for (const point of points.reverse()) ctx.lineTo(point[0], point[2]);
  ctx.fill();
}
