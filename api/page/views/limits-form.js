// A patient's own limits.

import { send } from "../api.js";
import { ask } from "../forms.js";
import { highBeside } from "../parts.js";
import { about, nonEmpty, path } from "./patient-forms.js";
import { named } from "../words.js";

const COMPARISONS = { ">": "above", "<": "below", ">=": "at or above", "<=": "at or below" };

export const limitName = (limit) => `${named(limit.signal)}${limit.kind === "weight_gain" ? ", kg," : ""} ${COMPARISONS[limit.comparison]}`;
export const limitDefault = (limit, limits) => (limit.default === highBeside(limit, limits)?.default ? "none" : limit.default);

export function editLimits(patient, limits) {
  const fields = limits.map((limit) => ({
    name: limit.name, label: limitName(limit), hint: `· ${limit.priority} priority`, type: "number", step: "any",
    value: limit.overridden ? limit.threshold : null, placeholder: `${limitDefault(limit, limits)} (default)`,
  }));
  const inWords = (error) => {
    for (const limit of limits) error.message = error.message.replaceAll(limit.name, `“${limitName(limit)}” (${limit.priority})`);
    throw error;
  };
  ask({
    title: "Alert limits", about: about(patient), fields,
    note: "An empty field follows the profile. Exercise never lifts a limit that you set here. Consciousness counts A, C, V, P, U from 0.",
    action: (_, changes) => nonEmpty(changes) && send("PATCH", path(patient, "/limits"), changes).catch(inWords),
  });
}
