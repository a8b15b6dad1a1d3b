// One patient's period on a sheet or two, for a visit.

import { get } from "../api.js";
import { dayChart } from "./day-chart.js";
import { h } from "../dom.js";
import { now } from "../live.js";
import { facts } from "../parts.js";
import { fullDate, keyFigure, midnight, periodName, periodView, table } from "./period-view.js";
import { session } from "../session.js";
import { limitName } from "../views/limits-form.js";
import { NONE, SECOND, bedName, count, date, duration, figure, listed, lowered, named, percent, time } from "../words.js";

const CHARTS = [["Weight", "weight"], ["Blood pressure", "sbp", "dbp"], ["Pulse", "hr"], ["Oxygen saturation", "spo2"], ["Respiration", "resp"], ["Temperature", "temp"]];
const [MOST_ALERTS, MOST_DATES] = [15, 8];
const VERDICTS = { true: "True alarm", false: "False alarm" };

const signed = (kg) => `${kg >= 0.05 ? "+" : kg <= -0.05 ? "−" : ""}${Math.abs(kg).toFixed(1)} kg`;
const burden = (share) => (share === 0 || share === 1 ? `${share * 100}%` : percent(share));
const part = (title, ...content) => h("section", h("h2", title), content);

export function summaryView(id) {
  const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
  return periodView({
    name: "summary",
    heading: h("a", { href: `#/patients/${id}` }, "← Back to the patient"),
    fetch: (period) => get(`patients/${id}/summary`, { ...period, timezone: timeZone }),
    actions: () => h("button.primary", { onclick: () => print() }, "Print"),
    content: (summary) => h("article.card.visit",
      identity(summary),
      keyFigures(summary),
      charts(summary),
      h("div.halves", part("Symptoms and events", symptoms(summary)), part("Own limits", ownLimits(summary.own_limits))),
      part("Alerts", alerts(summary)),
      h("p.note", listed(summary.patient.name, id, `Made by Pulseward for ${session.user.name} on ${fullDate(now())} at ${time(now())}`))),
  });
}

function identity(summary) {
  const { id, name, record_number, bed, phone, team, profile, clinical, known_af, discharged_ts } = summary.patient;
  return h("header",
    h("div",
      h("h1", name || id),
      h("p", listed(record_number && `Record ${record_number}`, name && `Id ${id}`, clinical.age && `${clinical.age} years`, clinical.sex && named(clinical.sex), phone)),
      h("p.quiet", listed(profile === "home" ? "At home" : "On the ward", bedName(bed), team && `Team ${team}`, known_af && "Known atrial fibrillation", discharged_ts && `Discharged ${fullDate(discharged_ts)}`))),
    h("div", h("strong", "Monitoring summary"), h("p", periodName(summary))));
}

function keyFigures({ patient, vitals, days, days_with_readings, above_dry_weight, rhythm, recordings }) {
  const weighed = days.findLast((day) => day.vitals.weight);
  const dry = above_dry_weight === null ? "no dry weight is set" : `${signed(above_dry_weight)} from dry weight`;
  const handheld = Object.values(recordings).reduce((sum, each) => sum + each, 0);
  const read = listed(rhythm.readable_seconds && `of ${duration(rhythm.readable_seconds * SECOND)} of readable rhythm`, handheld && `AF on ${recordings.af ?? 0} of ${count(handheld, "handheld recording")}`);
  const unweighed = listed("Not weighed", patient.dry_weight && `dry weight ${patient.dry_weight} kg`);
  return h("dl.key-figures",
    keyFigure("Last weight", weighed ? `${figure("weight", vitals.weight.last)} kg` : NONE, weighed ? listed(date(midnight(weighed.date)), dry) : unweighed),
    keyFigure("Mean pressure", vitals.sbp || vitals.dbp ? ["sbp", "dbp"].map((name) => (vitals[name] ? figure(name, vitals[name].mean) : NONE)).join("/") : NONE, vitals.sbp || vitals.dbp ? "mmHg" : "Not measured"),
    keyFigure("AF burden", burden(rhythm.af_burden), read || "No rhythm was read"),
    keyFigure("Days with readings", days_with_readings, `of ${count(days.length, "day")}`));
}

function charts({ patient, vitals, days }) {
  const dates = days.map((day) => day.date);
  const drawn = (title, unit, words, chart) => h("figure",
    h("figcaption", h("h2", title, h("small", ` ${unit}`)), h("p.note", words)),
    dayChart({ label: `${title} by day. ${words}`, dates, ...chart }));
  const ofVitals = CHARTS.map(([title, ...all]) => {
    const names = all.filter((name) => vitals[name]);
    if (!names.length) return null;
    const [lead] = names;
    const { unit, chart, highest } = session.vitals[lead];
    const each = (which) => all.map((name) => (vitals[name] ? figure(name, vitals[name][which]) : NONE)).join("/");
    const course = lead === "weight" ? `${each("first")} to ${each("last")} (${signed(vitals.weight.last - vitals.weight.first)})` : `Mean ${each("mean")}`;
    const reference = lead === "weight" && patient.dry_weight;
    const lines = names.map((name) => days.map((day) => day.vitals[name]));
    const range = names.map((name) => `${figure(name, vitals[name].min)}–${figure(name, vitals[name].max)}`).join(" over ");
    return drawn(title, listed(unit, reference && `dashed: dry weight, ${reference}`), listed(course, `range ${range}`, count(vitals[lead].days, "day")), { lines, leastSpan: chart.least_span, highest, reference });
  }).filter(Boolean);
  const shares = days.map(({ af_burden: share }) => share !== null && { mean: share * 100, min: share * 100, max: share * 100 });
  const fibrillating = days.filter((day) => day.af_burden).length;
  const af = fibrillating > 0 && drawn("AF burden", "%", `AF on ${fibrillating} of ${count(shares.filter(Boolean).length, "day")} with a readable rhythm`, { lines: [shares], leastSpan: 20, highest: 100 });
  if (!ofVitals.length && !af) return h("p.empty", "Nothing was measured in this period.");
  return h("section", h("div.halves", ofVitals, af), h("p.note", "A dot is a day's mean, and a bar runs from its lowest to its highest value. Nothing here is estimated."));
}

function symptoms(summary) {
  const when = (dates) => `${dates.length > MOST_DATES ? "… " : ""}${dates.slice(-MOST_DATES).map((day) => date(midnight(day))).join(", ")}`;
  const pair = ({ symptom, dates }) => [[named(symptom), h("small", ` ${count(dates.length, "day")}`)], when(dates)];
  return summary.symptoms.length ? facts(summary.symptoms.map(pair)) : h("p.quiet", "None were reported.");
}

function ownLimits(limits) {
  const pair = (limit) => [[limitName(limit), h("small", ` ${limit.priority} priority`)], [limit.threshold, h("small", ` default ${limit.default}`)]];
  return limits.length ? facts(limits.map(pair)) : h("p.quiet", "None. All limits follow the profile.");
}

/** Where not all fit on the sheet, the gravest are listed, and all are counted. */
function alerts({ alerts: all, more_alerts, patient }) {
  if (!all.length) return h("p.quiet", "None in this period.");
  const kinds = [...Map.groupBy(all, (alert) => alert.kind)].sort(([, one], [, other]) => other.length - one.length);
  const judged = (verdict) => all.filter((alert) => alert.true_alarm === verdict).length;
  const gravest = new Set(["high", "medium", "low"].flatMap((priority) => all.filter((alert) => alert.priority === priority)).slice(0, MOST_ALERTS));
  const row = (alert) => [
    `${date(alert.raised_ts)} ${time(alert.raised_ts)}`,
    alert.reason,
    named(alert.priority),
    alert.active ? "Still active" : duration(Math.max(0, Date.parse(alert.cleared_ts) - Date.parse(alert.onset_ts))),
    VERDICTS[alert.true_alarm] ?? (alert.acknowledged ? "None" : "Unanswered"),
  ];
  return [
    h("p", `${more_alerts ? "The newest " : ""}${count(all.length, "alert")}: ${kinds.map(([kind, theirs]) => `${lowered(kind)} ${theirs.length}`).join(", ")}. Judged true: ${judged(true)}. Judged false: ${judged(false)}.`),
    table(["Raised", "Alert", "Priority", "Lasted", "Verdict"], [...gravest].sort((one, other) => other.raised_ts.localeCompare(one.raised_ts)).map(row)),
    all.length > MOST_ALERTS && h("p.note", `Only ${MOST_ALERTS} are listed, chosen by priority and then by date. `, h("a", { href: `#/alerts?patient=${patient.id}` }, "See all alerts")),
  ];
}
