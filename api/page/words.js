// Times, numbers and the API's names, as a physician would say them.

import { now } from "./live.js";
import { session } from "./session.js";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const NONE = "–";
export const PRIORITIES = ["high", "medium", "low"];

const NAMES = {
  news2: "NEWS2", news2_part: "NEWS2, one parameter", cad_risk: "CAD risk", silent: "No signal", af: "Atrial fibrillation",
  vt: "Ventricular tachycardia", vf: "Ventricular fibrillation", icd_shock: "Defibrillator shock",
  pause: "Cardiac pause", unreadable: "ECG unreadable", discharged: "Readings after discharge",
  weight_gain_3d: "Weight gained in 3 days", weight_gain_7d: "Weight gained in 7 days", weight_over_dry: "Weight over dry weight",
  resting_bp: "Resting pressure", resting_ecg: "Resting ECG", exercise_max_hr: "Peak exercise rate",
  st_depression: "ST depression", st_slope: "ST slope", st_t_abnormality: "ST-T abnormality",
  lv_hypertrophy: "LV hypertrophy", non_anginal: "Non-anginal", judged: "Verdict", true: "Yes", false: "No",
};

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const named = (name) => session.vitals[name]?.short_label ?? NAMES[name] ?? capital(String(name).replaceAll("_", " "));
/** For the middle of a sentence. */
export const lowered = (name) => named(name).replace(/^[A-Z](?=[a-z]{2})/, (letter) => letter.toLowerCase());
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const figure = (vital, value) => value.toFixed(session.vitals[vital]?.decimals ?? 0);
export const whose = (alert) => (alert.patient === null ? "System" : alert.patient_name || alert.patient);
export const bedName = (bed) => (bed && !/^bed/i.test(bed) ? `Bed ${bed}` : bed);
export const listed = (...parts) => parts.filter(Boolean).join(" · ");
export const ahead = (ts) => Boolean(ts) && Date.parse(ts) > now();
export const age = (ts) => Math.max(0, now() - new Date(ts));
export const ago = (ts) => `${duration(age(ts))} ago`;

/** How long an alert has lasted: from its onset until now, or until it last cleared. */
export function course({ active, onset_ts, cleared_ts }) {
  if (active) return `Active for ${duration(age(onset_ts))}`;
  return `Cleared ${ago(cleared_ts)}, lasted ${duration(Math.max(0, Date.parse(cleared_ts) - Date.parse(onset_ts)))}`;
}

export function percent(share) {
  if (share == null) return NONE;
  return share < 0.01 ? "<1%" : share > 0.99 ? ">99%" : `${Math.round(share * 100)}%`;
}

export function duration(length) {
  if (length < MINUTE) return `${Math.floor(length / SECOND)} s`;
  if (length < 2 * HOUR && length !== HOUR) return `${Math.floor(length / MINUTE)} min`;
  return length < 2 * DAY ? `${Math.floor(length / HOUR)} h` : `${Math.floor(length / DAY)} d`;
}

const MINUTES = new Intl.DateTimeFormat("en-GB", { timeStyle: "short" });
const SECONDS = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DATES = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

export const date = (ts) => DATES.format(new Date(ts));
export const time = (ts, seconds = false) => (seconds ? SECONDS : MINUTES).format(new Date(ts));

/** The local date and time, with the year unless it is this one. */
export function dated(ts, seconds = false) {
  const year = new Date(ts).getFullYear();
  return [date(ts), year !== new Date(now()).getFullYear() && year, time(ts, seconds)].filter(Boolean).join(" ");
}

/** The local time, with the date unless it is today's. */
export function moment(ts, seconds = false) {
  const today = new Date(ts).toDateString() === new Date(now()).toDateString();
  return today ? time(ts, seconds) : dated(ts, seconds);
}

/** A local day as a date field has it, such as 2026-03-31. */
export const dayOf = (ts) => new Date(ts).toLocaleDateString("sv");

/** Null for what is no day. A year passes through 0002 and 0020 as it is typed. */
function onDay(day, clock) {
  const ts = Date.parse(`${day}T${clock}`);
  return ts >= Date.UTC(2000, 0, 2) && ts < Date.UTC(2100, 0) ? new Date(ts).toISOString() : null;
}

export const startOfDay = (day) => onDay(day, "00:00");
export const endOfDay = (day) => onDay(day, "23:59:59.999");
