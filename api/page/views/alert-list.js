// Alerts as rows, for the inbox and for a patient.

import { acknowledgeButton } from "./answers.js";
import { list } from "../api.js";
import { h } from "../dom.js";
import { badge, byUrgency, quietTags, tag } from "../parts.js";
import { PRIORITIES, bedName, capital, course, dated, listed, named, whose } from "../words.js";

/** Each priority is asked for by itself, so that a flood of low alerts cannot push a high one off the list. */
export async function urgentAlerts(parameters, most, priorities = PRIORITIES) {
  const parts = await Promise.all(priorities.map((priority) => list("alerts", { ...parameters, priority }, most)));
  // An alert that worsened between two answers is in both.
  const once = new Map(parts.flatMap((part) => part.items).map((alert) => [alert.id, alert]));
  return { items: byUrgency(once.values()), more: parts.some((part) => part.more) };
}

export function alertTags(alert) {
  return [
    alert.delivery === "reached_nobody" && tag("Reached nobody", "bad"),
    alert.escalation > 0 && tag(`Escalated, step ${alert.escalation}`, "warn"),
    alert.late && tag("Reported late"),
    alert.retracted && tag("Readings retracted"),
    alert.true_alarm !== null && tag(alert.true_alarm ? "True alarm" : "False alarm"),
  ];
}

export function alertRow(alert, { withPatient = true, chosen = false, href = `#/alerts/${alert.id}` } = {}) {
  const state = listed(course(alert), alert.acknowledged && `acknowledged by ${alert.acknowledged_by}`);
  return h("li.alert", { key: alert.id, "data-row": alert.id, class: alert.gone ? "gone" : alert.active && alert.priority },
    h("a", { href, "aria-current": chosen || null },
      h("div.line",
        badge(alert.priority, undefined, alert),
        h("strong", named(alert.kind)),
        withPatient && h("span.who", listed(whose(alert), bedName(alert.bed))),
        h("time", { datetime: alert.onset_ts, title: "When it began" }, dated(alert.onset_ts))),
      h("div.reason", { title: alert.reason, "data-reason": alert.id }, capital(alert.reason)),
      h("div.line.state", h("small", alert.gone ? "No longer in this list" : state), quietTags(alert), alertTags(alert))),
    !alert.gone && acknowledgeButton(alert));
}
