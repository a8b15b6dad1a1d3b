// The handover: what the next shift must know, patient by patient.

import { dayAndTime, names, warnings } from "./rota-words.js";
import { unhurried } from "./unhurried.js";
import { get, list, send } from "../api.js";
import { h, show } from "../dom.js";
import { ask } from "../forms.js";
import { refresh } from "../live.js";
import { badge, empty, quietTags, tag } from "../parts.js";
import { keepPlace, place } from "../place.js";
import { mayAct, session } from "../session.js";
import { alertTags } from "../views/alert-list.js";
import { SECOND, bedName, capital, count, course, listed, lowered, moment, named } from "../words.js";

const STEP = 40;
const CHANGES_SHOWN = 4;
const SUGGESTED = 8;

const whose = (patient) => patient.name || patient.id;

export function handoverView() {
  let found = null;
  let teams = [];
  let most = STEP;
  const unfolded = new Set();
  const element = h("div.handover");

  const fetching = unhurried(10 * SECOND, async (team) => {
    found = { ...(await get("handover", { team })), team };
    teams = [...new Set([...teams, ...found.teams.map((each) => each.team)])].sort();
  });
  const change = (...request) => send(...request).finally(fetching.expire);

  function accept() {
    const { as_of, team, patients } = found;
    const waiting = patients.flatMap((patient) => patient.alerts).filter((alert) => !alert.acknowledged).length;
    ask({
      title: "Accept the handover",
      about: `${team ?? "All your patients"}, as of ${moment(as_of)}`,
      note: `This records that you have read it and taken over. ${waiting ? `It acknowledges nothing: ${count(waiting, "alert")} will still need an answer.` : ""}`,
      submit: "Accept", done: "Handover accepted",
      action: () => change("POST", "handover/accept", { team, as_of }),
    });
  }

  function writeNote(patient) {
    const text = h("textarea", { rows: 5, maxlength: 2000 }, patient.note?.text);
    const address = `patients/${patient.id}/handover-note`;
    ask({
      title: `Note on ${whose(patient)}`,
      about: "It stays in the handover until someone empties it.",
      note: h("label.field", h("span", "Note"), text),
      action: () => (text.value.trim() ? change("PUT", address, { text: text.value }) : change("DELETE", address)),
    });
  }

  function choosePatient() {
    const matches = h("span.rota-form", { "aria-live": "polite" });
    const choose = ({ id, name }) => {
      matches.closest("dialog").close();
      writeNote(found.patients.find((patient) => patient.id === id) ?? { id, name });
    };
    const option = (patient) => h("button", { type: "button", key: patient.id, onclick: () => choose(patient) }, listed(whose(patient), bedName(patient.bed)));
    async function search() {
      const q = input.value;
      const options = await list("patients", { q }, SUGGESTED).then(({ items }) => items.map(option), (error) => [h("span.fault", error.message)]);
      if (q === input.value) show(matches, options.length ? options : h("span.quiet", "No patient matches."));
    }
    const input = h("input", { type: "search", maxlength: 100, oninput: search });
    function action() {
      if (matches.querySelectorAll("button").length !== 1) throw new Error("Choose a patient from the list.");
      matches.firstChild.click();
    }
    ask({ title: "Write a note", note: h("span.rota-form", h("label.field", h("span", "Patient's name, bed or number"), input), matches), submit: "Next", done: null, action });
    search();
  }

  function patientCard(patient, seen) {
    const { id, note, changes } = patient;
    const isNew = seen && [note, changes[0]].some((each) => each?.ts > seen && each.by !== session.user.name);
    const shown = unfolded.has(id) ? changes : changes.slice(0, CHANGES_SHOWN);
    return h("section.card.handed", { key: id },
      h("header",
        h("h2", h("a", { href: `#/patients/${id}` }, whose(patient))),
        h("span.quiet", listed(bedName(patient.bed), patient.team)),
        patient.paused_until && tag(`Paused until ${moment(patient.paused_until)}`, "warn"),
        isNew && tag("Changed since you accepted", "warn"),
        mayAct() && h("button", { onclick: () => writeNote(patient), "aria-label": `${note ? "Edit" : "Add"} note on ${whose(patient)}` }, note ? "Edit note" : "Add note")),
      h("div",
        note && h("p.typed", note.text, h("small", `\n${note.by}, ${moment(note.ts)}`)),
        patient.alerts.length ? h("ul", patient.alerts.map(openAlert)) : h("p.quiet", "No open alerts.")),
      changes.length > 0 && h("div.changes",
        h("ol", shown.map(happening)),
        shown.length < changes.length && h("button", { onclick: () => (unfolded.add(id), draw()) }, `Show ${changes.length - shown.length} earlier`)));
  }

  function draw() {
    if (!found) return show(element, h("div.heading", h("h1", "Handover")), empty("Loading…"));
    const { patients, accepted, system_alerts } = found;
    const onchange = ({ target }) => (keepPlace({ team: target.value }), refresh());
    const option = (value, text) => h("option", { value, selected: value === (place().team ?? "") }, text);
    const seen = accepted.find(({ by }) => by === session.user.name)?.as_of;
    show(element,
      h("div.heading",
        h("h1", "Handover"),
        h("span.note", `Changes since ${moment(found.from)}`),
        h("div.actions",
          (teams.length > 1 || found.team) && h("select", { "aria-label": "Team", onchange }, option("", "All my patients"), teams.map((team) => option(team, team))),
          mayAct() && [h("button", { onclick: choosePatient }, "Write a note"), h("button.primary", { onclick: accept }, "Accept handover")])),
      h("div.cards",
        mayAct() && h("section.card", { key: "on call", "aria-label": "Who is on call" }, acceptances(accepted), found.teams.map(onCall)),
        !found.complete && h("p.rota-warning", "There is too much to list, so the oldest alerts or changes are left out. Choose one team, or see Alerts."),
        system_alerts.length > 0 && h("section.card.handed", { key: "*" }, h("header", h("h2", "Pulseward itself")), h("ul", system_alerts.map(openAlert))),
        patients.slice(0, most).map((patient) => patientCard(patient, seen)),
        !patients.length && h("div.card", empty("Nothing to hand over: no open alerts, notes or changes.")),
        patients.length > most && h("div.pager", h("button", { onclick: () => ((most += STEP), draw()) }, `Show more (${patients.length - most} left)`))));
  }

  return { element, draw, load: () => fetching.load(place().team) };
}

function acceptances(accepted) {
  const said = new Set(accepted.map(({ by, ts }) => `${by} at ${moment(ts)}`));
  return h("p", said.size ? `Accepted by ${[...said].join("; ")}.` : "Nobody has accepted this handover yet.");
}

const onCall = (team) => h("div.on-call", { key: team.team }, h("p", h("strong", team.team), ` · on call now: ${names(team.on_call) || "nobody"}`), warnings(team, 1));

function openAlert(alert) {
  return h("li.open-alert", { key: alert.id },
    h("div.line",
      badge(alert.priority, undefined, alert),
      h("a", { href: `#/alerts/${alert.id}` }, named(alert.kind)),
      quietTags({ ...alert, paused_until: null }),
      alert.waits_until && tag(`Waits until ${dayAndTime(alert.waits_until)}`),
      alertTags(alert)),
    h("p", capital(alert.reason)),
    h("small", listed(course(alert), alert.acknowledged ? `acknowledged by ${alert.acknowledged_by}` : "not acknowledged")));
}

function happening({ ts, change, by, kind, note }) {
  return h("li", h("time", moment(ts)), h("span", kind ? `${named(kind)}: ${lowered(change)}` : named(change), by && ` by ${by}`, note && h("q", note)));
}
