// Everything that a nurse or a physician can change about a patient.

import { download, get, send } from "../api.js";
import { expectFields, withExpect } from "./expectations.js";
import { act, ask, minutesField, timeField, toast } from "../forms.js";
import { now } from "../live.js";
import { session } from "../session.js";
import { ahead, bedName, count, dayOf, endOfDay, listed, moment, named } from "../words.js";

const REASON = { name: "reason", label: "Reason", required: true, maxlength: 120 };

export const path = (patient, part = "") => `patients/${patient.id}${part}`;
export const about = (patient) => listed(patient.name, patient.id, bedName(patient.bed));
export const nonEmpty = (changes) => Object.keys(changes).length > 0;
const failing = (error) => toast(error.message, true);

async function detailFields(patient) {
  const teams = new Set([...(await get("teams")).items.map((team) => team.name), patient.team].filter(Boolean));
  const values = { ...patient, away_until: ahead(patient.away_until) ? dayOf(patient.away_until) : null };
  const section = "Monitoring";
  const fields = [
    { name: "name", label: "Name" },
    { name: "record_number", label: "Record number" },
    { name: "bed", label: "Bed" },
    { name: "phone", label: "Phone", type: "tel" },
    { name: "team", label: "Care team", options: [[null, "Unassigned: every physician"], ...[...teams].map((team) => [team, team])] },
    { name: "profile", label: "Profile", options: [["ward", "Ward"], ["home", "Home"]] },
    { section, name: "news2_scale", label: "NEWS2 SpO₂ scale", options: [[1, "Scale 1"], [2, "Scale 2: hypercapnic failure"]] },
    { section, name: "known_af", label: "Atrial fibrillation", options: [[false, "Not known: it pages"], [true, "Known: only its rate pages"]] },
    { section, name: "dry_weight", label: "Dry weight", hint: "kg; 2.5 kg above it alerts", type: "number", min: 20, max: 300, step: "any" },
    { section, name: "away_until", label: "Away until", hint: "nothing is due; dangers still alert", type: "date", min: dayOf(now()), max: "2099-12-30" },
  ];
  return [...fields.map((field) => ({ ...field, value: values[field.name] })), ...expectFields(patient.expect)];
}

/** The fields' changes as the service takes them. */
function details(changes, patient) {
  return { ...withExpect(changes, patient.expect), ...(changes.away_until && { away_until: endOfDay(changes.away_until) }) };
}

export function enrol() {
  const id = { name: "id", label: "Id", hint: "as the device sends it", required: true, pattern: "[A-Za-z0-9_\\-]{1,64}", title: "Letters, digits, - and _" };
  // Only changes are sent, so the form must start from what the service gives a new patient today.
  get("site").then(async (site) => {
    const fresh = { profile: site.default_profile, expect: {} };
    ask({
      title: "Enrol a patient", fields: [id, ...(await detailFields(fresh))], submit: "Enrol", done: "Enrolled",
      async action(_, given) {
        location.hash = `#/${path(await send("POST", "patients", details(given, fresh)))}`;
      },
    });
  }).catch(failing);
}

export function editDetails(patient) {
  detailFields(patient).then((fields) => ask({
    title: "Details", about: about(patient), fields,
    action: (_, changes) => nonEmpty(changes) && send("PATCH", path(patient), details(changes, patient)),
  }), failing);
}

export function editRecord(patient) {
  const fields = Object.entries(session.clinical).map(([name, { description, anyOf: [kind] }]) => {
    const words = kind.type === "boolean" ? [true, false] : kind.enum;
    const input = words
      ? { options: [[null, "Unknown"], ...words.map((word) => [word, named(word)])] }
      : { type: "number", min: kind.minimum, max: kind.maximum, step: kind.type === "integer" ? 1 : "any" };
    return { name, label: description, value: patient.clinical[name], ...input };
  });
  ask({
    title: "Clinical record", about: about(patient), note: "Leave a field empty when it is not known.", fields,
    action: (_, changes) => nonEmpty(changes) && send("PATCH", path(patient, "/clinical"), changes),
  });
}

export function recordOutcome(patient) {
  const options = [[null, "Choose…"], [true, "Confirmed"], [false, "Ruled out"]];
  ask({
    title: "Record the outcome", about: about(patient), submit: "Record", done: "Outcome recorded",
    note: "The risk model learns from it. Recording another corrects it.",
    fields: [{ name: "cad", label: "Coronary artery disease", options, value: patient.cad, required: true }],
    action: (values) => send("POST", path(patient, "/outcomes"), values),
  });
}

export function withdrawOutcome(patient) {
  ask({
    title: "Withdraw the outcome", about: about(patient), submit: "Withdraw", done: "Outcome withdrawn",
    note: "The patient has no diagnosis again, and the risk model forgets what it learned from this one.",
    action: () => send("DELETE", path(patient, "/outcomes")),
  });
}

export function pause(patient) {
  ask({
    title: "Pause paging", about: about(patient), submit: "Pause", done: "Paging paused",
    note: "Nobody is paged for this patient until the pause ends. Alerts are still raised and shown here.",
    fields: [minutesField("For"), REASON],
    action: (values) => send("POST", path(patient, "/mute"), values),
  });
}

export const resume = (patient) => act(() => send("DELETE", path(patient, "/mute")), "Pause ended");
export const admit = (patient) => act(() => send("POST", path(patient, "/admit")), "Admitted");

export function discharge(patient) {
  ask({
    title: "Discharge", about: about(patient), submit: "Discharge", done: "Discharged", grave: true,
    note: "Monitoring stops, and this patient raises no more alerts. Their history is kept.",
    action: () => send("POST", path(patient, "/discharge")),
  });
}

const periodFields = ({ from, to }) => [timeField("from", "From", from), timeField("to", "To", to)];

export const periodName = ({ from, to }) => `${moment(from, true)} to ${moment(to, true)}`;

export function retract(patient, period) {
  ask({
    title: "Retract readings", about: about(patient), submit: "Count readings", done: null,
    note: "For readings that were filed under the wrong patient. The period starts as the one on the charts; check it.",
    fields: [...periodFields(period), REASON],
    async action(values) {
      const asking = document.querySelector("dialog");
      const { readings, alerts } = await send("POST", path(patient, "/retractions"), values, { dry_run: true });
      if (!readings && !alerts) throw new Error("There are no readings in this period.");
      if (asking.open) confirmRetraction(patient, values, readings, alerts);
    },
  });
}

function confirmRetraction(patient, values, readings, alerts) {
  ask({
    title: `Retract ${count(readings, "reading")}?`, about: about(patient), submit: "Retract", done: "Readings retracted", grave: true,
    note: `The readings from ${periodName(values)} leave the history, and ${count(alerts, "alert")} will close or change. You can undo this.`,
    action: () => send("POST", path(patient, "/retractions"), values),
  });
}

export function undoRetraction(patient, retraction) {
  ask({
    title: "Undo the retraction", about: about(patient), submit: "Undo", done: "Retraction undone",
    note: `The readings from ${periodName(retraction)} return to the history, and their alerts stand again.`,
    action: () => send("DELETE", path(patient, `/retractions/${retraction.id}`)),
  });
}

export function exportReadings(patient, period) {
  ask({
    title: "Export CSV", about: about(patient), submit: "Download", done: "Exported", fields: periodFields(period),
    action: (values) => download(path(patient, "/export.csv"), values, `${patient.id}.csv`),
  });
}
