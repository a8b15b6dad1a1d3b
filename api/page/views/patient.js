// One patient: latest values, open alerts, rhythm, history and scores.

import { alertRow } from "./alert-list.js";
import { acknowledgeAllButton, stamper } from "./answers.js";
import { get, list } from "../api.js";
import { devicesCard } from "../programme/devices-card.js";
import { h, show } from "../dom.js";
import { historyPanel } from "./history.js";
import { editLimits } from "./limits-form.js";
import { byUrgency, dataAge, empty, news2, patientTags, probability, reading, sparkline } from "../parts.js";
import { forecastCard, limitsCard, observationsCard, planCard, recordCard, retractionsCard, riskCard } from "./patient-cards.js";
import * as forms from "./patient-forms.js";
import { rhythmPanel } from "../rhythm/panel.js";
import { mayAct, mayPrescribe, session } from "../session.js";
import { SteadyList } from "../steady.js";
import { MINUTE, ahead, bedName, figure, listed, named } from "../words.js";

export function patientView(id) {
  const path = `patients/${id}`;
  let state = null;
  let assessed = { on: null };
  let weighed = { on: null };

  const [head, tiles, alertsHead, rows, cards] = [h("div.identity"), h("div.tiles"), h("div.tools"), h("ul.alerts.narrow"), h("div.contents")];
  const steady = new SteadyList(rows);
  const stamp = stamper();
  const history = historyPanel(id);
  const rhythm = rhythmPanel(id);
  const devices = devicesCard(id);
  const body = h("div.columns", { hidden: true },
    h("section.card.flush.open-alerts", { "aria-label": "Open alerts" }, alertsHead, rows),
    h("div.charts", rhythm.element, history.element),
    h("div.cards", cards, devices.element));
  const element = h("div.patient", head, tiles, body);

  async function load() {
    const [patient, open, recent, limits, forecast, retractions] = await Promise.all([
      get(path),
      list("alerts", { patient: id, open: true }),
      list("alerts", { patient: id }, 200),
      get(`${path}/limits`),
      get(`${path}/forecast`),
      get(`${path}/retractions`),
      devices.load(),
    ]);
    // The reasons cost the service a few hundred predictions, so they are asked for only when they may have changed.
    const on = JSON.stringify([patient.clinical, patient.scores.cad_risk, patient.cad, Math.floor(Date.now() / MINUTE)]);
    if (on !== assessed.on) assessed = { on, risk: await get(`${path}/risk`) };
    const scale = JSON.stringify([patient.latest.weight, retractions.items, Math.floor(Date.now() / MINUTE)]);
    if (scale !== weighed.on) weighed = { on: scale, last: patient.latest.weight && (await get(`${path}/weight`)).last };
    rhythm.load(patient, retractions.items);
    state = { patient, open: byUrgency(open.items), recent: recent.items, limits: limits.items, forecast, retractions: retractions.items };
  }

  function draw() {
    if (!state) return show(head, empty("Loading…"));
    const { patient, open, recent, limits, forecast, retractions } = state;
    body.hidden = false;
    show(head, identity(patient), actions(patient, limits, history));
    tiles.classList.toggle("weighed", isWeighed(patient));
    show(tiles, latest(patient, weighed.last));
    const alerts = stamp(steady.arrange(open));
    show(alertsHead, h("h2", `Open alerts (${open.length})`), acknowledgeAllButton(alerts));
    show(rows, alerts.map((alert) => alertRow(alert, { withPatient: false })), !alerts.length && h("li.empty", "No open alerts."));
    show(cards,
      planCard(patient), forecastCard(forecast), riskCard(assessed.risk, patient), observationsCard(patient), recordCard(patient), limitsCard(limits),
      retractionsCard(retractions, patient));
    devices.draw();
    rhythm.draw();
    history.update({ patient, limits, alerts: recent, retractions });
  }

  return { element, load, draw, close: history.close };
}

function identity(patient) {
  return h("div.who",
    h("div.line", h("h1", patient.name || patient.id), patientTags(patient)),
    h("p.quiet",
      listed(
        bedName(patient.bed), patient.name && patient.id, patient.record_number && `Record ${patient.record_number}`, patient.phone,
        patient.team ? `Team ${patient.team}` : "No team", `${named(patient.profile)} profile`,
        patient.news2_scale === 2 && "NEWS2 scale 2",
      )),
    h("p.links", h("a", { href: `#/summary/${patient.id}` }, "Summary"), h("a", { href: `#/alerts?patient=${patient.id}` }, "Alert history")));
}

function actions(patient, limits, history) {
  const button = (text, open, more = () => {}) => h("button", { key: text, onclick: () => open(patient, more()) }, text);
  return h("div.actions",
    mayAct() && [button("Details", forms.editDetails), ahead(patient.paused_until) ? button("End pause", forms.resume) : button("Pause", forms.pause)],
    mayPrescribe() && [
      button("Limits", editLimits, () => limits),
      button("Clinical record", forms.editRecord),
      button("Outcome", forms.recordOutcome),
      patient.cad !== null && button("Withdraw outcome", forms.withdrawOutcome),
      button("Retract", forms.retract, history.period),
      patient.discharged_ts ? button("Admit", forms.admit) : button("Discharge", forms.discharge),
    ],
    button("Export CSV", forms.exportReadings, history.period));
}

const isWeighed = ({ latest, dry_weight, expect }) => Boolean(latest.weight || dry_weight || expect.weight);

function latest(patient, weight) {
  const tile = (label, unit, ...content) => h("div.tile", h("span.label", label, unit && h("small", ` ${unit}`)), h("div", content));
  const vital = (name, label = named(name)) =>
    tile(label, session.vitals[name].unit, reading(patient, name), patient.trend?.[name] && sparkline(patient, name));
  const overDry = weight && patient.dry_weight && weight.value - patient.dry_weight;
  const fromDry = typeof overDry === "number" && `${overDry < 0 ? "−" : "+"}${figure("weight", Math.abs(overDry))} from dry`;
  // Someone at home with a scale and a cuff has no use for tiles that stay empty.
  const isShown = ([name]) => patient.profile !== "home" || !isWeighed(patient) || patient.latest[name] || patient.expect[name];
  return [
    isWeighed(patient) && tile("Weight", session.vitals.weight.unit, reading({ ...patient, latest: { weight } }, "weight"), fromDry && h("small.from-dry", fromDry)),
    [["hr"], ["spo2"], ["resp"], ["sbp", "Pressure"], ["temp", "Temp"]].filter(isShown).map((each) => vital(...each)),
    tile("NEWS2", null, news2(patient)),
    tile("Forecast", "4 h", probability(patient, "forecast")),
    tile("Last reading", null, dataAge(patient)),
  ];
}
