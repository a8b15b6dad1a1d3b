// How often the site alarms and pages, how fast people answer, and who is noisiest.

import { download, get } from "../api.js";
import { h } from "../dom.js";
import { toast } from "../forms.js";
import { card, empty } from "../parts.js";
import { keyFigure, periodName, periodView, table } from "./period-view.js";
import { NONE, SECOND, count, duration, listed, named, percent } from "../words.js";

const whole = (number) => number.toLocaleString("en");
const rate = (number) => number?.toLocaleString("en", number < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 }) ?? NONE;
const wait = (seconds) => (seconds === null ? NONE : duration(seconds * SECOND));
const share = (part) => (part === 0 || part === 1 ? `${part * 100}%` : percent(part));
const judgedFalse = (row) => (row.judged ? [share(row.share_false), h("small", ` of ${whole(row.judged)}`)] : NONE);

const COLUMNS = ["Alerts", "Alerts per patient-day", "Pages", "Pages per patient-day", "Median time to acknowledge", "Judged false"];
const cells = (row) => [
  whole(row.alerts), rate(row.alerts_per_patient_day), whole(row.pages), rate(row.pages_per_patient_day),
  wait(row.median_seconds_to_acknowledge), judgedFalse(row),
];

export function alarmReportView() {
  const save = (period) => download("reports/alarms.csv", period, "alarms.csv").catch((error) => toast(error.message, true));
  return periodView({
    name: "alarms",
    heading: h("h1", "Alarm report"),
    fetch: (period) => get("reports/alarms", period),
    actions: (period) => h("button", { onclick: () => save(period) }, "Download CSV"),
    content,
  });
}

function content(report) {
  const { total, kinds, noisiest } = report;
  const patient = (row) => [h("a", { href: `#/patients/${row.patient}` }, row.name || row.patient), h("small", ` Most: ${named(row.kind)}`)];
  return [
    h("section.card",
      h("h2", periodName(report)),
      h("p.quiet", listed(count(report.patients, "patient"), count(Number(total.patient_days.toFixed(total.patient_days < 10 ? 2 : 0)), "patient-day"))),
      report.shortened && h("p", "The period is shorter than you asked for, since older alerts are no longer all kept."),
      h("dl.key-figures",
        keyFigure("Alerts per patient-day", rate(total.alerts_per_patient_day), listed(count(total.alerts, "alert"), total.retracted && `${whole(total.retracted)} more retracted`)),
        keyFigure("Pages per patient-day", rate(total.pages_per_patient_day), count(total.pages, "page")),
        keyFigure("Median time to acknowledge", wait(total.median_seconds_to_acknowledge),
          listed(`${whole(total.acknowledged)} of ${whole(total.alerts)} acknowledged`, total.acknowledged && `90% in ${wait(total.p90_seconds_to_acknowledge)}`)),
        keyFigure("Judged false", share(total.share_false), `${whole(total.judged_false)} of ${whole(total.judged)} with a verdict`))),
    card("By kind", kinds.length ? table(["Kind", ...COLUMNS], kinds.map((row) => [named(row.kind), ...cells(row)])) : empty("No alerts or pages in this period.")),
    noisiest.length > 0 && card("Noisiest patients", table(["Patient", ...COLUMNS], noisiest.map((row) => [patient(row), ...cells(row)]))),
    h("p.note", "Only your patients count. A patient-day is 24 hours of one patient's monitoring. A page is one call about a patient, however many pagers it goes to; "
      + "each escalation and reminder is another. Time to acknowledge runs from when an alert first appeared."),
  ];
}
