// What a patient's listing says of their rhythm.

import { h } from "../dom.js";
import { SECOND, age, ago, moment, named } from "../words.js";

const CURRENT_FOR = 30 * SECOND; // The service moves it on every 10 s.
const SHORT = { sinus: "Sinus", af: "AF", other: "Other rhythm", vt: "VT", vf: "VF", asystole: "Asystole", unreadable: "Unreadable" };

export const LETHAL = ["vf", "vt", "asystole"];
export const shortName = (rhythm) => SHORT[rhythm];
export const rhythmName = (rhythm) => (rhythm === "sinus" || rhythm === "other" ? `${named(rhythm)} rhythm` : named(rhythm));
/** Nothing about rhythm is asked for any other patient. */
export const hasRhythm = (patient) => Boolean(patient?.rhythm || patient?.last_recording_ts);

/** One that is no longer read gives its age. */
export function currentRhythm({ rhythm: latest }, name = shortName) {
  if (!latest) return null;
  const { rhythm, from_ts, to_ts } = latest;
  if (age(to_ts) > CURRENT_FOR) return h("span.rhythm.old", `Last read ${ago(to_ts)}: ${name(rhythm)}`);
  return h("span.rhythm", { class: LETHAL.includes(rhythm) && "lethal", title: `${rhythmName(rhythm)} since ${moment(from_ts, true)}` }, name(rhythm));
}
