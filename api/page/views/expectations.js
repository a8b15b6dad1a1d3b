// How often each of a patient's readings is due: as fields of a form, and in words.

import { DAY, HOUR, MINUTE, SECOND, count, named } from "../words.js";

/** A cuff gives both pressures at once, so they are due together. */
const READINGS = { weight: "Weight", sbp: "Blood pressure", hr: "Heart rate", spo2: "Oxygen saturation", temp: "Temperature", resp: "Breathing rate" };
const WITH = { sbp: ["dbp"] };
const OFFERED = [HOUR, 4 * HOUR, 8 * HOUR, 12 * HOUR, DAY, 2 * DAY, 3 * DAY, 7 * DAY, 0].map((length) => length / SECOND);
const SAID = { 0: "Never", [HOUR]: "Every hour", [12 * HOUR]: "Twice a day", [DAY]: "Every day", [7 * DAY]: "Every week" };
const UNITS = [[DAY, "day"], [HOUR, "hour"], [MINUTE, "minute"]];

function howOften(seconds) {
  const length = seconds * SECOND;
  const [unit, word] = UNITS.find(([each]) => length % each === 0) ?? [SECOND, "second"];
  return SAID[length] ?? `Every ${count(length / unit, word)}`;
}

export function expectFields(expect) {
  return Object.entries(READINGS).map(([vital, label]) => {
    const intervals = [...new Set([...OFFERED, expect[vital] ?? 0])];
    const options = [[null, "At its usual pace"], ...intervals.map((seconds) => [seconds, howOften(seconds)])];
    return { name: `expect.${vital}`, label, section: "How often readings are due", options, value: expect[vital] };
  });
}

/** Folds those fields into one `expect`. The service replaces it whole, so what was not changed is sent again. */
export function withExpect(changes, before) {
  const details = {};
  for (const [name, value] of Object.entries(changes)) {
    const [detail, vital] = name.split(".");
    if (!vital) details[detail] = value;
    else for (const each of [vital, ...(WITH[vital] ?? [])]) {
      details.expect ??= { ...before };
      if (value === null) delete details.expect[each];
      else details.expect[each] = value;
    }
  }
  return details;
}

/** As pairs for `facts`. */
export function expectFacts(expect) {
  const isImplied = (vital) => Object.entries(WITH).some(([first, others]) => others.includes(vital) && expect[first] === expect[vital]);
  return Object.keys(expect).filter((vital) => !isImplied(vital)).map((vital) => [`${READINGS[vital] ?? named(vital)} is due`, howOften(expect[vital])]);
}
