// The small pieces that several views share.

import { h } from "./dom.js";
import { session } from "./session.js";
import { NONE, PRIORITIES, SECOND, age, ago, ahead, duration, figure, lowered, moment, named, percent } from "./words.js";

export const MARKS = { high: "!!!", medium: "!!", low: "!" };
const FRESH_FOR = 90 * SECOND;

/** Priority is a colour, a count of marks and a word. It is filled in while the alert is active and unacknowledged. */
export function badge(priority, text = named(priority), { active = true, acknowledged = false } = {}) {
  const state = !active ? "over" : acknowledged ? "seen" : "new";
  const unseen = [text !== named(priority) && `${priority} priority`, !active && "cleared", acknowledged && "acknowledged"];
  const said = unseen.filter(Boolean).join(", ");
  return h(`span.badge.${priority}.${state}`, { title: said || null },
    h("b", { "aria-hidden": true }, MARKS[priority]),
    text,
    acknowledged && h("span", { "aria-hidden": true }, "✓"),
    said && h("span.unseen", ` (${said})`));
}

export const tag = (text, tone) => h("span.tag", { class: tone }, text);
export const empty = (text) => h("p.empty", text);
export const card = (title, ...content) => h("section.card", { key: title }, h("h2", title), content);
export const heldNote = (steady) => steady.waiting && "Order held while you point";

export function facts(pairs) {
  return h("dl.facts", pairs.filter(Boolean).map(([term, value]) => h("div", h("dt", term), h("dd", value ?? NONE))));
}

export function choices(label, options, chosen, choose) {
  const button = ([value, text]) => h("button", { "aria-pressed": value === chosen, onclick: () => choose(value) }, text);
  return h("div.choices", { role: "group", "aria-label": label }, options.map(button));
}

/** By priority; then active before cleared; then unacknowledged first. The API's newest-first breaks ties. */
export function byUrgency(alerts) {
  const rank = (alert) => PRIORITIES.indexOf(alert.priority) * 4 + !alert.active * 2 + alert.acknowledged;
  return [...alerts].sort((one, other) => rank(one) - rank(other));
}

const untilTag = (text, ts) => ahead(ts) && tag(`${text} until ${moment(ts)}`, "warn");

/** An alert's own mute, and its patient's pause. The one that ends later comes first, in case there is room for only one. */
export function quietTags({ muted_until, snoozed_until, paused_until }) {
  const tags = muted_until ? [untilTag("Muted", snoozed_until), untilTag("Paused", paused_until)] : [];
  return muted_until === snoozed_until ? tags : tags.reverse();
}

export function patientTags(patient) {
  return [
    patient.discharged_ts && tag(`Discharged ${moment(patient.discharged_ts)}`),
    Boolean(patient.readings_after_discharge) && tag("Readings still arrive", "warn"),
    untilTag("Paused", patient.paused_until),
    ahead(patient.away_until) && tag(`Away until ${moment(patient.away_until)}`),
    patient.alerts.map((alert) => untilTag(`${named(alert.kind)} muted`, alert.snoozed_until)),
  ];
}

/** The high limit on the same side as a medium one. A medium limit that lies at it adds nothing. */
export const highBeside = (limit, limits) => limits.find((other) => other !== limit && other.name === limit.name.replace(/medium$/, "high"));

/** The priority of the active alert about this vital or score, if there is one. */
export const alarmOn = (patient, name) => patient.alerts.find((alert) => alert.active && session.about[alert.kind] === name)?.priority;

/** A latest value. One that is not fresh is grey and gives its age; one that has expired is struck through. */
export function reading(patient, vital) {
  const [latest, alarm] = [patient.latest[vital], alarmOn(patient, vital)];
  if (vital === "sbp" && patient.latest.dbp) return pressure(patient.latest, alarm);
  return latest ? aged(vital, latest, alarm, figure(vital, latest.value)) : h("span.reading.absent", h("span.number", NONE));
}

/** Only values of one moment make a pair. Otherwise each stands alone, with its own age. */
function pressure({ sbp, dbp }, alarm) {
  const [upper, lower] = [sbp && figure("sbp", sbp.value), `/${figure("dbp", dbp.value)}`];
  if (sbp?.ts === dbp.ts) return aged("sbp", sbp, alarm, upper, h("span.minor", lower));
  return h("span.apart", { title: "Systolic and diastolic were not measured together" },
    sbp && aged("sbp", sbp, alarm, upper, h("span.minor", `/${NONE}`)),
    aged("dbp", dbp, alarm, h("span.minor", NONE), lower));
}

function aged(vital, { ts }, alarm, ...number) {
  const [expired, old] = [age(ts) > session.vitals[vital].valid_for, age(ts) > FRESH_FOR];
  return h("span.reading", { class: [expired ? "expired" : old && "old", alarm] },
    h("span.number", number),
    old && h("small", duration(age(ts)), h("span.ago", " ago"), expired && h("span.unseen", ", expired")));
}

const quiet = (patient) => !patient.last_reading_ts || age(patient.last_reading_ts) > FRESH_FOR;

export function dataAge(patient) {
  if (!patient.last_reading_ts) return h("span.age", "No readings");
  return h("span.age", { class: quiet(patient) && "old" }, ago(patient.last_reading_ts));
}

export function news2(patient) {
  const { scores } = patient;
  if (scores.news2 === null) return h("span.reading.absent", h("span.number", NONE));
  const partial = scores.news2_missing.length > 0;
  const title = partial && `At least ${scores.news2}; without ${scores.news2_missing.map(lowered).join(", ")}`;
  const level = scores.news2 >= 7 ? "high" : scores.news2 >= 5 && "medium";
  return h("span.reading", { class: [level, quiet(patient) && "old"], title }, h("span.number", partial && h("span.minor", "≥ "), scores.news2));
}

export function probability(patient, score) {
  const share = patient.scores[score];
  return h("span.reading", { class: share === null ? "absent" : [alarmOn(patient, score), quiet(patient) && "old"] }, h("span.number", percent(share)));
}

const LEAST_SPAN = { hr: 30, spo2: 8, resp: 12 };

/** The last hour. The scale has a floor, so that a calm patient's line looks calm. */
export function sparkline(patient, vital) {
  const values = patient.trend?.[vital] ?? [];
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const span = Math.max(high - low, LEAST_SPAN[vital]);
  const steps = values.map((value, place) => {
    if (value === null) return "";
    const point = `${(2 + (place * 68) / (values.length - 1)).toFixed(1)} ${(13 - ((value - (low + high) / 2) / span) * 22).toFixed(1)}`;
    return values[place - 1] == null ? `M${point}h0` : `L${point}`;
  });
  return h("svg.spark", { viewBox: "0 0 72 26", preserveAspectRatio: "none", "aria-hidden": true }, h("path", { d: steps.join("") }));
}
