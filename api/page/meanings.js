// What a fault of the service means for those who cannot mend it. An admin gets the service's own words, with the remedy.

import { session } from "./session.js";

/** The first that matches counts. */
const MEANINGS = [
  [/destinations for pages/, "Some pagers are failing, so an alert may reach nobody"],
  [/no user is paged/, "Nobody can be paged"],
  [/heartbeat/, "If Pulseward stopped, nobody might be told"],
  [/broker dropped/, "Some readings may have been lost"],
  [/backlog/, "Readings are held up, so alerts may be late"],
  [/readings are being refused/, "Most readings cannot be used, so alerts may be missed"],
  [/new patient ids/, "Readings are taken only for patients who are already enrolled"],
  [/saved state was damaged/, "Patients' usual values are being learned afresh"],
  [/request is stored/, "Your change is stored, but has not taken effect yet"],
  [/^too many .* are waiting/, "Pulseward is too busy to answer"],
  [/InfluxDB|series store/, "Charts and history may be incomplete, but alerts still work"],
  [/MQTT|RabbitMQ at/, "Readings from devices are not coming in"],
  [/\b(database|engine|worker)\b/, "Readings and changes cannot be recorded"],
  [/\bmodel\b/, "Scores come from the standard model, not from this site's own"],
];
const UNKNOWN = "Pulseward has a technical fault";
/** It names a setting or a command. */
export const TECHNICAL = /PULSEWARD_|`pulseward /;

const canMend = () => session.user?.role === "admin";
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function meaning(problem) {
  const [fault] = problem.split(";");
  return MEANINGS.find(([pattern]) => pattern.test(problem))?.[1] ?? (TECHNICAL.test(fault) ? UNKNOWN : fault);
}

/** The service's problems, for whoever is signed in. It has no final full stop. */
export function explained(...problems) {
  const said = canMend() ? problems : [...new Set(problems.map(meaning)), "Tell an admin"];
  return problems.length ? said.map(sentence).join(". ") : "";
}

/** The reason of a `system` alert is what has happened, a colon, and the problem. */
export function explainedReason(reason) {
  if (canMend()) return reason;
  const [, what = "", problem] = reason.match(/^(?:([^:;]*): )?(.*)$/s);
  return what.endsWith("is back") ? what : [what, explained(problem)].filter(Boolean).join(". ");
}

/** For `JSON.parse`, so that no view can forget it. */
export const withMeanings = (_, value) => (value?.kind === "system" && value.reason ? { ...value, reason: explainedReason(value.reason) } : value);
