// Lending a device and taking it back, for the patient's card and the admin's list alike.

import { get, list, send } from "../api.js";
import { h } from "../dom.js";
import { ask, timeField, toast } from "../forms.js";
import { now } from "../live.js";
import { tag } from "../parts.js";
import { mayPrescribe } from "../session.js";
import { retract } from "../views/patient-forms.js";
import { DAY, NONE, age, ago, ahead, date, listed, moment, time } from "../words.js";

const LOW_BATTERY = 20;

export const isOver = (loan) => loan.to !== null && (!ahead(loan.to) || loan.to === loan.from);
export const contact = (device) => (device.last_contact_ts ? ago(device.last_contact_ts) : "Never");

export function battery({ battery: level, battery_ts }) {
  if (level === null) return NONE;
  const text = `${Math.round(level)}%`;
  return [level <= LOW_BATTERY ? tag(`${text}, low`, "warn") : text, age(battery_ts) > DAY && h("small", ` ${ago(battery_ts)}`)];
}

/** Loans last for years, so another year's date says which. */
function when(ts) {
  const year = new Date(ts).getFullYear();
  return year === new Date(now()).getFullYear() ? moment(ts) : `${date(ts)} ${year} ${time(ts)}`;
}

export function period({ from, to }) {
  if (from === to) return "Cancelled";
  return to ? `${when(from)} to ${when(to)}` : `${ahead(from) ? "From" : "Since"} ${when(from)}`;
}

/** `whose` is the field that chooses the device or the patient, and `given` has the other. */
export function lend(about, given, whose) {
  ask({
    title: "Lend a device", about, submit: "Lend", done: null,
    note: "What the device measures in this time goes to this patient, however late it is uploaded.",
    fields: [whose, timeField("from", "From", now()), { name: "to", label: "Until", hint: "empty if not known", type: "datetime-local" }],
    async action(values, changed) {
      const { device, patient, to } = { ...given, ...values };
      // An untouched time means now, however long the dialog was open.
      const loan = await send("POST", `devices/${encodeURIComponent(device)}/loans`, { patient, from: changed.from, to });
      if (loan.missed_readings) toast("Lent. Readings that came before this was recorded were refused; have the device send them again.", true);
      else toast("Device lent");
    },
  });
}

export async function lendTo(patient) {
  try {
    const { items } = await list("devices/available", {}, 5000);
    if (!items.length) return toast("No device is free. Take one back, or ask an admin to add one.", true);
    const options = items.map(({ name, battery: level }) => [name, listed(name, level !== null && `battery ${Math.round(level)}%`)]);
    lend(null, { patient }, { name: "device", label: "Device", required: true, options: [[null, "Choose…"], ...options] });
  } catch (error) {
    toast(error.message, true);
  }
}

const end = (loan, body) => send("POST", `devices/${loan.device}/loans/${loan.id}/end`, body);

function takeBack(loan) {
  const over = isOver(loan);
  ask({
    title: over ? "Correct the return" : "Take the device back", about: listed(loan.device, period(loan)), submit: over ? "Save" : "Take back", done: null,
    note: "What it measures from then on no longer goes to this patient. If they never had it, give the time at which the loan began.",
    fields: [timeField("to", "Returned at", over ? Date.parse(loan.to) : now())],
    async action(_, changed) {
      // The start is shown to the minute, so that minute stands for it.
      const to = changed.to?.slice(0, 16) === loan.from.slice(0, 16) ? loan.from : changed.to;
      // Asked afresh, since readings have come while the dialog was open.
      const fresh = (await get(`patients/${loan.patient}/devices`)).items.find((each) => each.id === loan.id) ?? loan;
      if (to && Date.parse(to) <= Date.parse(fresh.last_reading_ts)) return confirmLeaving(fresh, to);
      await end(loan, { to });
      toast(over ? "Saved" : "Device taken back");
    },
  });
}

function confirmLeaving(loan, to) {
  ask({
    title: "Later readings are on this chart", about: loan.device, submit: "Take back and mark them", done: "Device taken back", grave: true,
    note: `The device sent readings until ${when(loan.last_reading_ts)}, after its return at ${when(to)}. They may be someone else's. They stay on this chart, with a warning, until a physician retracts them.`,
    action: () => end(loan, { to, leave_readings: true }),
  });
}

function cancel(loan) {
  ask({ title: "Cancel this loan?", about: listed(loan.device, period(loan)), submit: "Cancel the loan", done: "Loan cancelled", action: () => end(loan, {}) });
}

export function endButton(loan) {
  const [text, open] = isOver(loan) ? ["Correct", takeBack] : ahead(loan.from) ? ["Cancel loan", cancel] : ["Take back", takeBack];
  return h("button", { key: text, "aria-label": `${text}: ${loan.device}`, onclick: () => open(loan) }, text);
}

export function misplacedNote({ misplaced, patient, device }) {
  if (!misplaced) return null;
  // The form has whole seconds, so the period is widened to hold the last reading.
  const whole = { from: Date.parse(misplaced.from), to: Date.parse(misplaced.to) + 1000 };
  return h("div.misplaced",
    h("p", `Readings of ${device} from ${period(misplaced)} were taken after its return, and are still on this chart. They may be someone else's.`),
    mayPrescribe() ? h("button", { onclick: () => retract({ id: patient }, whole) }, "Retract them") : h("p", "Ask a physician to retract them."));
}
