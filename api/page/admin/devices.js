// Every device: who has it, when it was last heard, and its battery.

import { get, list, send } from "../api.js";
import { h, show } from "../dom.js";
import { ask, tell } from "../forms.js";
import { refresh } from "../live.js";
import { empty, tag } from "../parts.js";
import { keepPlace, place } from "../place.js";
import { battery, contact, endButton, isOver, lend, period } from "../programme/loans.js";
import { button, register, reveal } from "./register.js";
import { DAY, age, bedName, listed } from "../words.js";

const SHOWN = 50;

export function devicesView() {
  let page = null;
  const turn = (changes) => (keepPlace(changes), refresh());
  const search = h("input", {
    type: "search", placeholder: "Device name", "aria-label": "Find a device", maxlength: 80, value: place().q,
    oninput: () => turn({ q: search.value.replace(/\s/g, ""), after: null }),
  });
  const rows = h("div", { tabindex: -1 });
  return {
    element: h("section.card.flush",
      h("div.tools", h("h2", "Devices"), search, h("button.primary", { onclick: add }, "Add a device")),
      rows),
    async load() {
      page = await get("devices", { q: place().q, cursor: place().after, limit: SHOWN });
    },
    draw() {
      if (!page) return show(rows, empty("Loading…"));
      const { q, after } = place();
      show(rows,
        register(["Device", "Lent to", "Contact", "Battery", ""], page.items.map(row), q ? "No device has such a name." : "No devices yet. Add one here, then lend it to a patient."),
        (after || page.next) && h("div.pager",
          after && h("button", { key: "first", onclick: () => turn({ after: null }) }, "First"),
          page.next && h("button", { key: "next", onclick: () => turn({ after: page.next }) }, "Next")));
    },
  };
}

function row(device) {
  const loan = device.loans.findLast((each) => !isOver(each));
  const action = (text, open) => button(text, () => open(device), device.name);
  const lending = device.tied ? action("Make lendable", untie) : loan ? endButton(loan) : action("Lend", findPatient);
  const actions = h("div.actions", lending, action("History", history), action("Revoke", revoke));
  return { key: device.name, cells: [h("strong", device.name), [holder(device, loan), warnings(device)], contact(device), battery(device), actions] };
}

const link = (patient, text) => h("a", { href: `#/patients/${patient}` }, text || patient);

function holder(device, loan) {
  if (!loan) return h("span.quiet", "Nobody");
  return [link(loan.patient, device.patient_name), h("p.quiet", device.tied ? "Set up for this patient only" : period(loan))];
}

function warnings(device) {
  const tags = [
    device.discharged && tag("Patient discharged", "warn"),
    !device.patient && device.unlent_ts && age(device.unlent_ts) < DAY && tag("Sends while not lent", "warn"),
    ...device.loans.filter((loan) => loan.misplaced).map((loan) => link(loan.patient, tag("Readings to retract", "bad"))),
  ].filter(Boolean);
  return tags.length > 0 && h("div.actions", tags);
}

function add() {
  ask({
    title: "Add a device", submit: "Add", done: null,
    note: "Use the name on its label. It keeps this name and its secret as it moves from patient to patient.",
    fields: [{ name: "name", label: "Name", hint: "such as scale-12, with no spaces", required: true, maxlength: 80 }],
    action: async (values) => showLogin(await send("POST", "devices", values)),
  });
}

function showLogin({ name, secret, topic, at_broker }) {
  const broker = at_broker ? "" : " It works at the web address; for MQTT, the device needs a login from whoever runs your broker.";
  reveal(`${name} is added`, `Enter these in the device now. The secret cannot be shown again.${broker}`, [
    ["User name", name], ["Secret", secret], ["MQTT topic", topic], ["Web address", new URL(`api/v1/devices/${name}/readings`, location).href],
  ]);
}

function history({ name, loans }) {
  const line = (loan) => h("div", h("dt", link(loan.patient)), h("dd", period(loan)));
  tell(`Loans of ${name}`, loans.length ? h("dl.facts", loans.map(line)) : h("p.quiet", "It has never been lent."));
}

function findPatient({ name }) {
  ask({
    title: "Lend to whom?", about: name, submit: "Find", done: null,
    fields: [{ name: "q", label: "Patient", hint: "name, record number or bed", required: true, maxlength: 120 }],
    async action({ q }) {
      const { items, more } = await list("patients", { q, discharged: false }, SHOWN);
      if (!items.length || more) throw new Error(more ? "Too many patients match. Type more." : "No patient matches.");
      const options = items.map((each) => [each.id, listed(each.name, each.record_number ?? each.id, bedName(each.bed))]);
      lend(name, { device: name }, { name: "patient", label: "Patient", required: true, options: items.length > 1 ? [[null, "Choose…"], ...options] : options });
    },
  });
}

function untie({ name }) {
  ask({
    title: "Make the device lendable?", about: name, submit: "Make lendable", done: "The device can now be lent",
    note: `It keeps its secret and its patient, but is no longer heard under the patient's id. Set it to send to devices/${name}/vitals at the same time.`,
    action: () => send("POST", `devices/${name}/untie`),
  });
}

function revoke({ name, patient, patient_name }) {
  ask({
    title: "Revoke the device?", about: name, submit: "Revoke", done: "Device revoked", grave: true,
    note: `Its secret stops working at once, and what it has not uploaded is lost.${patient ? ` ${patient_name || patient} has it now.` : ""}`,
    action: () => send("DELETE", `devices/${name}`),
  });
}
