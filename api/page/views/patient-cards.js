// A patient's scores with their reasons, and their record.

import { h } from "../dom.js";
import { expectFacts } from "./expectations.js";
import { card, facts, tag } from "../parts.js";
import { limitDefault, limitName } from "./limits-form.js";
import { periodName, undoRetraction } from "./patient-forms.js";
import { mayPrescribe, session } from "../session.js";
import { age, ago, ahead, capital, count, dated, listed, lowered, moment, named, percent } from "../words.js";

const BESIDE_NEWS2 = ["acvpu", "oxygen"];
const SMALLEST_EFFECT = 0.005;

const spelled = (value, decimals = 1) => (typeof value === "number" ? String(Number(value.toFixed(decimals))) : named(value));
const headline = (share, text) => h("p.headline", h("span.number", percent(share)), h("span.quiet", text));

export function forecastCard({ forecast, drivers }) {
  if (forecast === null) return card("Forecast", h("p.quiet", "No forecast without recent readings."));
  const reasons = drivers.map(({ vital, effect }) => [named(vital), effect]);
  return card("Forecast",
    headline(forecast, "chance of instability in the next 4 hours"),
    effects(reasons) ?? h("p.quiet", "No vital stands out."));
}

export function riskCard(risk, patient) {
  const outcome = patient.cad !== null && h("p", tag(patient.cad ? "Outcome: disease confirmed" : "Outcome: disease ruled out"));
  if (risk.cad_risk === null) return card("Coronary artery disease", h("p.quiet", `No risk is given: ${withNames(risk.reason)}.`), outcome);
  return card("Coronary artery disease",
    headline(risk.cad_risk, `risk; 90% range ${percent(risk.range.low)} to ${percent(risk.range.high)}`),
    effects(risk.factors.map(({ field, value, effect }) => [`${named(field)}: ${spelled(value).toLowerCase()}`, effect])),
    risk.missing.length > 0 && h("p.quiet", `Not known: ${risk.missing.map(lowered).join(", ")}.`),
    risk.next_test && h("p", `Most telling next test: ${lowered(risk.next_test)}.`),
    outcome);
}

const withNames = (sentence) => sentence.replace(/\w+_\w+/g, lowered);

/** How many percentage points each reason adds or takes away. */
function effects(reasons) {
  const shown = reasons.filter(([, effect]) => Math.abs(effect) >= SMALLEST_EFFECT);
  const widest = Math.max(0.1, ...shown.map(([, effect]) => Math.abs(effect)));
  const row = ([label, effect]) => {
    const width = (Math.abs(effect) / widest) * 40;
    return h("li",
      h("span", label),
      h("svg", { viewBox: "0 0 80 12", "aria-hidden": true },
        h("rect", { class: effect > 0 ? "up" : "down", x: effect > 0 ? 40 : 40 - width, y: 2, width, height: 8, rx: 1 }),
        h("line", { x1: 40, x2: 40, y1: 0, y2: 12 })),
      h("span.points", `${effect > 0 ? "+" : "−"}${Math.round(Math.abs(effect) * 100)} pt`));
  };
  return shown.length ? h("ul.effects", shown.map(row)) : null;
}

/** The latest of every vital but the estimated ones and weight, which have tiles. */
export function observationsCard({ latest, scores }) {
  const names = new Set([...BESIDE_NEWS2, ...Object.keys(session.vitals)]);
  const observed = [...names].filter((name) => latest[name] && name !== "weight" && !session.vitals[name].estimated).map((name) => {
    const [{ value, ts }, { label, unit, valid_for, decimals }] = [latest[name], session.vitals[name]];
    return [label, [h(age(ts) > valid_for ? "s" : "span", `${spelled(value, decimals || 1)} ${unit}`.trim()), h("small", ` · ${ago(ts)}`)]];
  });
  return card("Observations",
    facts([["NEWS2", scores.news2_text && capital(scores.news2_text)], ...observed]),
    scores.news2_missing.length > 0 && h("p.quiet", `NEWS2 lacks ${scores.news2_missing.map(lowered).join(", ")}.`));
}

export function planCard({ dry_weight, away_until, expect }) {
  const plan = [
    dry_weight !== null && ["Dry weight", `${spelled(dry_weight)} kg`],
    ...expectFacts(expect),
    ahead(away_until) && ["Away, so no reading is due", `until ${dated(away_until)}`],
  ];
  return plan.some(Boolean) && card("Monitoring plan", facts(plan));
}

export function recordCard({ clinical, cuff_bp }) {
  const known = Object.keys(session.clinical).filter((name) => clinical[name] != null).map((name) => [named(name), spelled(clinical[name])]);
  if (cuff_bp !== null) known.push([`Resting pressure, by cuff${clinical.resting_bp == null ? "" : " (not used for the risk)"}`, Math.round(cuff_bp)]);
  return card("Clinical record", known.length ? facts(known) : h("p.quiet", "Nothing has been recorded."));
}

export function retractionsCard(retractions, patient) {
  const row = (retraction) => {
    const { id, reason, by, ts, readings } = retraction;
    return h("li", { key: id },
      h("div",
        h("strong", periodName(retraction)),
        h("p.quiet", listed(readings !== null && count(readings, "reading"), by && `by ${by}`, ts && moment(ts))),
        reason && h("p.typed", reason)),
      mayPrescribe() && h("button", { onclick: () => undoRetraction(patient, retraction) }, "Undo"));
  };
  return retractions.length > 0 && card("Retractions", h("ul.retractions", retractions.map(row)));
}

export function limitsCard(limits) {
  const own = limits.filter((limit) => limit.overridden);
  const pair = (limit) => [[limitName(limit), " ", h("small", `${limit.priority} priority`)], [limit.threshold, h("small", ` default ${limitDefault(limit, limits)}`)]];
  return card("Own limits", own.length ? facts(own.map(pair)) : h("p.quiet", "None. All limits follow the profile."));
}
