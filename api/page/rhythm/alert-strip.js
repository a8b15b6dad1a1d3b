// The ECG around an alert, which grows until the half minute after it has come.

import { hasRhythm } from "./current.js";
import { h, show } from "../dom.js";
import { refresh } from "../live.js";
import { Paper, endOf } from "./paper.js";
import { Renewed } from "./renewed.js";
import { MINUTE, SECOND, age, moment } from "../words.js";

export const REACH = 30 * SECOND;
const OF_RHYTHM = ["vt", "vf", "asystole", "af", "pause"];
const OF_ANY_PATIENT = ["bradycardia", "tachycardia", "event"];

/** How long the ECG around a moment may be kept before asking again. Even an old one may be filled in, or retracted. */
export const keepFor = (at) => (age(at) < REACH + MINUTE ? 0 : MINUTE / 2);

export function alertStrip() {
  let chosen = null;
  let moments = [];
  let revision = null;

  const [strip, paper, head, note] = [new Renewed(), new Paper(), h("div.over"), h("p.note")];
  const element = h("section.alert-strip", { "aria-label": "ECG strip", hidden: true }, head, paper.element, note);

  async function load(alert, patient) {
    if (!OF_RHYTHM.includes(alert.kind) && !(OF_ANY_PATIENT.includes(alert.kind) && hasRhythm(patient))) return;
    if (alert.revision !== revision) strip.expire();
    revision = alert.revision;
    const onset = Date.parse(alert.onset_ts);
    const at = chosen ?? onset;
    await strip.renew(at, keepFor(at), `alerts/${alert.id}/strip`, { at });
    if (strip.value) moments = [...new Set([onset, at, ...strip.value.moments])].sort((one, other) => one - other);
  }

  function choose(event) {
    chosen = Number(event.target.value);
    refresh();
  }

  function draw() {
    const { value: trace, subject: at, fault } = strip;
    element.hidden = !trace && !fault && chosen === null;
    paper.element.hidden = !trace;
    const option = (ts) => h("option", { key: ts, value: ts, selected: ts === (chosen ?? at) }, moment(ts, true));
    show(head,
      h("h3", "ECG"),
      moments.length > 1 ? h("select", { "aria-label": "Moment", onchange: choose }, moments.map(option)) : at && h("small", moment(at, true)));
    const grows = trace && age(at) < REACH + MINUTE && endOf(trace) < at + REACH - SECOND;
    show(note, fault ? h("span.fault", `The ECG could not be fetched. ${fault}`) : !trace ? "No ECG is kept of that moment." : grows && "The rest of the 30 s after has yet to come.");
    if (trace) paper.show(trace, { subject: at, at, until: grows ? at + REACH : 0 });
  }

  return { element, load, draw };
}
