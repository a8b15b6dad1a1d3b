// A patient's charts: which period they show, and fetching it at a fitting resolution.

import { get } from "../api.js";
import { Chart } from "../chart.js";
import { h, show } from "../dom.js";
import { now } from "../live.js";
import { choices, highBeside } from "../parts.js";
import { keepPlace, place } from "../place.js";
import { session } from "../session.js";
import { exercise, trace } from "../traces.js";
import { DAY, HOUR, MINUTE, SECOND, duration, moment, named } from "../words.js";

const SPANS = [[15 * MINUTE, "15 min"], [HOUR, "1 h"], [4 * HOUR, "4 h"], [DAY, "24 h"], [7 * DAY, "7 d"], [28 * DAY, "4 wk"]];
const [SHORTEST, LONGEST] = [MINUTE, 180 * DAY];
const [MONTH, STREAMED_STEPS] = [28 * DAY, 5];
const BUCKETS = [[SECOND, 1, 2, 5, 10, 15, 30], [MINUTE, 1, 2, 5, 10, 15, 30], [HOUR, 1, 2, 3, 6, 12, 24]]
  .flatMap(([unit, ...steps]) => steps.map((step) => step * unit));
const SCORE_CHARTS = [
  { field: "news2", unit: "highest", leastSpan: 4, height: 96, score: true, stepped: true },
  { field: "forecast", unit: "%", leastSpan: 10, height: 96, score: true, factor: 100 },
];

/** Every patient has the charts of the estimated vitals. Any other appears with its first reading. */
function vitalChart({ name, unit, highest, estimated, chart }) {
  return { field: name, unit, leastSpan: chart.least_span, height: chart.height, ceiling: highest, optional: !estimated };
}

const bounded = (span) => Math.round(Math.min(LONGEST, Math.max(SHORTEST, span)));
const past = (ts) => (ts > 0 && ts < now() ? Math.round(ts) : null);

/** An hour would show next to nothing of someone who measures a few times a day. */
const measuresDaily = ({ profile, trend }) =>
  profile === "home" && Object.values(trend).every((hour) => hour.filter((value) => value !== null).length < STREAMED_STEPS);

export function historyPanel(id) {
  let span = bounded(Number(place().span) || HOUR);
  let end = past(Number(place().end)); // Null follows the present.
  let context = null;
  let loaded = null;
  let fault = null;
  let asked = 0;
  let renewAt = 0;
  let dragging = false;
  let isDaily = false;

  const vitals = Object.values(session.vitals).filter((vital) => vital.chart);
  const charts = [...vitals.map(vitalChart), ...SCORE_CHARTS].map((spec) =>
    new Chart({ title: named(spec.field), ...spec }, (from, to) => go(to - from, to)));
  const charted = charts.map((chart) => chart.spec.field);
  const estimates = vitals.filter((vital) => vital.estimated).flatMap(({ name }) => [`${name}_est`, `${name}_lo`, `${name}_hi`]);
  const fields = [...charted, ...estimates, "exercise"].join();
  // An alert that is about nothing with a chart is marked on the first that is shown.
  const first = () => (isDaily && ["weight", ...charted].find((field) => context.patient.latest[field])) || charted[0];
  const markedOn = ({ kind }) => (charted.includes(session.about[kind]) ? session.about[kind] : first());
  const [tools, caption, plots] = [h("div.tools"), h("p.caption"), h("div.plots", charts.map((chart) => chart.element))];
  const keys = [
    ["measured", "Measured, with its range"], ["estimated", "Estimated, with its 90% band"], ["limit", "Limit"], ["episode", "Alert"],
    ["exercise", "Inferred exercise"],
  ];
  const legend = h("ul.legend", keys.map(([name, text]) => h("li", h(`i.${name}`), text)));
  const element = h("section.card.flush.history", { "aria-label": "History" }, tools, h("div.key", caption, legend), plots);
  plots.addEventListener("mousedown", () => {
    dragging = true;
    addEventListener("mouseup", () => (dragging = false), { once: true, capture: true });
  });

  const period = () => ({ from: Math.round((end ?? now()) - span), to: Math.round(end ?? now()) });

  function go(newSpan, newEnd) {
    [span, end] = [bounded(newSpan), past(newEnd)];
    keepPlace({ span, end });
    drawTools();
    load();
  }

  const zoom = (factor) => go(span * factor, end && end + (span * (factor - 1)) / 2);
  const shift = (share) => go(span, period().to + span * share);

  async function load() {
    const turn = ++asked;
    const { from, to } = period();
    const every = BUCKETS.find((bucket) => span / bucket <= Math.max(150, plots.clientWidth / 2)) ?? DAY;
    renewAt = Infinity;
    // Whole buckets, so that the first does not change its value as the present moves on.
    const parameters = { from: from - (from % every), to, every: `${every / SECOND}s`, fields };
    const [table, error] = await get(`patients/${id}/series`, parameters).then((found) => [found], (failure) => [null, failure]);
    if (turn !== asked) return;
    renewAt = Date.now() + (error || end === null ? Math.min(Math.max(every / 4, 3 * SECOND), MINUTE) : MINUTE);
    fault = error?.message;
    if (table) loaded = { table, from, to, every };
    drawTools();
    drawCharts();
  }

  function drawTools() {
    const button = (text, label, onclick, off = false) => h("button", { "aria-label": label, title: label, "aria-disabled": off, onclick }, text);
    show(tools,
      choices("Period", SPANS, end === null ? span : null, (chosen) => go(chosen, null)),
      h("div.choices", { role: "group", "aria-label": "Move and zoom" },
        button("‹", "Earlier", () => shift(-0.5)),
        button("−", "Zoom out", () => zoom(2)),
        button("+", "Zoom in", () => zoom(0.5)),
        button("›", "Later", () => shift(0.5), end === null),
        button("Now", null, () => go(span, null), end === null)));
    const shown = loaded && `${moment(loaded.from)} to ${moment(loaded.to)}, means of ${duration(loaded.every)}`;
    show(caption, fault ? h("span.fault", `The charts are not up to date. ${fault}`) : shown ?? "Loading…");
    plots.classList.toggle("outdated", Boolean(fault));
  }

  function drawCharts() {
    if (!loaded || dragging) return;
    const { table, ...shown } = loaded;
    for (const chart of charts) {
      const { field, optional, factor, stepped } = chart.spec;
      const isOptional = optional || (isDaily && !chart.spec.score);
      chart.element.hidden = Boolean(isOptional) && !context.patient.latest[field];
      if (chart.element.hidden) continue;
      chart.show({
        ...shown,
        ts: table.ts,
        trace: trace(table, field, { factor, stepped, longest: session.vitals[field]?.valid_for ?? HOUR, every: shown.every }),
        limits: context.limits.filter((limit) => limit.signal === field && limit.threshold !== highBeside(limit, context.limits)?.threshold),
        exercise: field === "hr" ? exercise(table, shown.every) : [],
        alerts: context.alerts.filter((alert) => !alert.retracted && markedOn(alert) === field),
      });
    }
  }

  /** Decided once, so that the charts do not move under the reader. */
  function open(patient) {
    isDaily = measuresDaily(patient);
    if (isDaily && !place().span) span = MONTH;
    if (isDaily) plots.prepend(charts[charted.indexOf("weight")].element);
    drawTools();
  }

  function update(latest) {
    const marks = ({ limits, alerts }) => JSON.stringify([limits, alerts.map((alert) => [alert.id, alert.priority, alert.onset_ts, alert.cleared_ts, alert.retracted])]);
    const changed = context && marks(context) !== marks(latest);
    if (!context) open(latest.patient);
    else if (JSON.stringify(context.retractions) !== JSON.stringify(latest.retractions)) renewAt = 0;
    context = latest;
    if (Date.now() >= renewAt) load();
    else if (changed) drawCharts();
  }

  function close() {
    asked++;
    for (const chart of charts) chart.close();
  }

  return { element, period, update, close };
}
