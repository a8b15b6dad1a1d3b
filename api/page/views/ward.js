// The ward: a page of patients, the most urgent first.

import { get } from "../api.js";
import { h, show } from "../dom.js";
import { live, refresh } from "../live.js";
import { badge, byUrgency, choices, dataAge, empty, heldNote, news2, patientTags, probability, reading, sparkline } from "../parts.js";
import { currentRhythm } from "../rhythm/current.js";
import { enrol } from "./patient-forms.js";
import { keepPlace, place } from "../place.js";
import { isAdmin, mayAct, session } from "../session.js";
import { SteadyList } from "../steady.js";
import { PRIORITIES, bedName, listed, named } from "../words.js";

const PAGE = 50;
const MOST_BADGES = 2;

function columns() {
  const vital = (name, label = named(name)) => [label, session.vitals[name].unit];
  return [
    ["Patient"], ["Rhythm and alerts"], vital("hr"), vital("spo2"), vital("resp"), vital("sbp", "Pressure"), vital("temp", "Temp"),
    ["NEWS2"], ["Forecast", "4 h"], ["Last reading"],
  ];
}

export function wardView() {
  const kept = place();
  let query = { q: kept.q ?? "", discharged: kept.show === "discharged", cursors: kept.pages?.split(",") ?? [] };
  let page = null;

  const search = h("input", {
    type: "search", placeholder: "Search name, bed or record number", "aria-label": "Search patients", maxlength: 100, value: query.q,
    oninput: () => change({ q: search.value.trim(), cursors: [] }),
  });
  const [counts, filter, note, rows, foot] = [h("div.counts"), h("div"), h("span.note"), h("tbody"), h("div")];
  const steady = new SteadyList(rows);
  const headings = columns().map(([name, unit]) => h("th", { scope: "col" }, name, unit && h("small", ` ${unit}`)));
  const element = h("div",
    h("div.heading", h("h1", "Ward"), counts),
    h("section.card.flush",
      h("div.tools", search, filter, note, mayAct() && h("div.actions",
        h("button", { onclick: enrol }, "Enrol patient"),
        h("a.button", { href: "#/import" }, "Import patients"))),
      h("table.ward", { "aria-label": "Patients by urgency" }, h("thead", h("tr", headings)), rows),
      foot));

  function change(changes) {
    query = { ...query, ...changes };
    keepPlace({ q: query.q, show: query.discharged ? "discharged" : null, pages: query.cursors.join() });
    draw();
    refresh();
  }

  async function load() {
    const asked = query;
    const { q, discharged, cursors } = asked;
    const found = await get("patients", { sort: "urgency", q, discharged, cursor: cursors.at(-1), limit: PAGE });
    if (asked !== page?.asked) steady.release();
    page = { ...found, asked };
  }

  function draw() {
    show(counts, live.ward && summary(live.ward));
    const states = [[false, "Monitored"], [true, "Discharged"]];
    show(filter, choices("Show", states, query.discharged, (discharged) => change({ discharged, cursors: [] })));
    if (!page) return show(foot, empty("Loading…"));
    const patients = steady.arrange(page.items);
    show(rows, patients.map(row));
    show(note, heldNote(steady));
    show(foot, !patients.length && nobody(page.asked), pager());
  }

  function pager() {
    const { cursors } = page.asked;
    if (!cursors.length && !page.next) return null;
    const turn = (text, to) => h("button", { "aria-disabled": !to, onclick: () => to && (change({ cursors: to }), scrollTo(0, 0)) }, text);
    const first = cursors.length * PAGE;
    return h("div.pager",
      h("span.quiet", page.items.length > 0 && `${first + 1}–${first + page.items.length}, by urgency`),
      turn("Previous", cursors.length > 0 && cursors.slice(0, -1)),
      turn("Next", page.next && [...cursors, page.next]));
  }

  return { element, load, draw };
}

function nobody({ q, discharged, cursors }) {
  if (q) return empty(`No patient matches “${q}”.`);
  if (cursors.length) return empty("No more patients.");
  if (discharged) return empty("Nobody has been discharged.");
  if (!isAdmin()) return empty("No patients yet. A patient appears when they are enrolled, or with their first reading.");
  return h("div.empty.welcome",
    h("h2", "Nobody is monitored yet"),
    h("p", "Begin with your colleagues, their teams and their pagers. Then add patients and devices."),
    h("a.button.primary", { href: "#/admin" }, "Set up the programme"));
}

function summary(ward) {
  const counted = (number, text, tone) => h("span.count", { class: number > 0 && tone }, h("b.number", number.toLocaleString("en")), " ", text);
  return [
    counted(ward.patients, "monitored"),
    PRIORITIES.map((priority) => counted(ward[priority], priority, priority)),
    counted(ward.unacknowledged, "unacknowledged"),
  ];
}

function row(patient) {
  const href = `#/patients/${patient.id}`;
  const cell = (label, ...content) => h("td.measure", { "data-label": label }, h("div", content));
  const traced = (label, vital) => cell(label, reading(patient, vital), sparkline(patient, vital));
  const extra = patient.alerts.length - MOST_BADGES;
  const onclick = (event) => event.target.closest("a") || (location.hash = href);
  const tone = patient.gone ? "gone" : patient.alerts.find((alert) => alert.active)?.priority;
  return h("tr", { key: patient.id, "data-row": patient.id, class: tone, onclick },
    h("th", { scope: "row" },
      h("a", { href }, patient.name || patient.id),
      h("small", listed(bedName(patient.bed), patient.profile === "home" && "Home", patient.name && patient.id, patient.team))),
    h("td.flags", h("div",
      currentRhythm(patient),
      byUrgency(patient.alerts).slice(0, MOST_BADGES).map((alert) => badge(alert.priority, named(alert.kind), alert)),
      extra > 0 && h("span.tag", `+${extra}`),
      patientTags(patient))),
    traced("HR", "hr"),
    traced("SpO₂", "spo2"),
    traced("Resp", "resp"),
    cell("BP", reading(patient, "sbp")),
    cell("Temp", reading(patient, "temp")),
    cell("NEWS2", news2(patient)),
    cell("4 h risk", probability(patient, "forecast")),
    h("td.last", dataAge(patient)));
}
