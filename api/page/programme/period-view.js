// A view of one period, which is kept in the address. It is fetched when the period changes, and not as time passes.

import { Problem } from "../api.js";
import { h, show } from "../dom.js";
import { now, refresh } from "../live.js";
import { choices, empty } from "../parts.js";
import { keepPlace, place } from "../place.js";
import { DAY } from "../words.js";

const LENGTHS = [[7, "7 days"], [30, "30 days"], [90, "90 days"], [365, "Year"]];
const LONGEST = 366;
const DATES = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });

export const fullDate = (ts) => DATES.format(new Date(ts));
export const periodName = ({ from, to }) => `${fullDate(from)} to ${fullDate(to)}`;
/** The local midnight that begins a day such as "2026-03-01", or one some days after it. */
export function midnight(day, later = 0) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + later);
  return time;
}

const dayOf = (time) => new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
const isDay = (text) => /^2[01]\d\d-\d\d-\d\d$/.test(text) && !Number.isNaN(+midnight(text));

/** Whole days, by this device's calendar. */
function chosen() {
  const { from, to, days } = place();
  if (isDay(from) && isDay(to)) return { from, to };
  const length = LENGTHS.find(([each]) => String(each) === days)?.[0] ?? 30;
  return { length, from: dayOf(midnight(dayOf(now()), 1 - length)), to: dayOf(now()) };
}

function faultOf({ from, to }) {
  if (from > to) return "The first day is after the last.";
  if (from > dayOf(now())) return "The first day is in the future.";
  return Math.round((midnight(to, 1) - midnight(from)) / DAY) > LONGEST ? "Choose a year at most." : "";
}

/** `fetch` and `actions` are given the API's `from` and `to`; `content` is given what was fetched. */
export function periodView({ name, heading, fetch, actions, content }) {
  let [fetched, fetchedFor, refusal] = [null, null, ""];
  const [tools, body] = [h("div.actions.period"), h("div")];
  const key = () => JSON.stringify(chosen());
  const bounds = ({ from, to }) => ({ from: midnight(from).toISOString(), to: new Date(midnight(to, 1) - 1).toISOString() });
  const choose = (changes) => (keepPlace(changes), draw(), refresh());

  function draw() {
    const period = chosen();
    const isCurrent = fetchedFor === key();
    const fault = faultOf(period) || (isCurrent && refusal);
    const day = (end, label) => {
      const onchange = ({ target }) => isDay(target.value) && choose({ from: period.from, to: period.to, days: null, [end]: target.value });
      return h("label.line", label, h("input", { type: "date", name: end, value: period[end], onchange }));
    };
    show(tools,
      choices("Period", LENGTHS, period.length, (days) => choose({ days, from: null, to: null })),
      day("from", "From"), day("to", "To"),
      h("div.actions", isCurrent && !fault && actions(bounds(period))),
      h("p.fault", { role: "alert" }, fault));
    // An input that someone has typed in no longer follows its attribute.
    for (const input of tools.querySelectorAll("input:not(:focus)")) input.value = period[input.name];
    if (body.dataset.drawn === `${isCurrent}${key()}`) return;
    body.dataset.drawn = `${isCurrent}${key()}`;
    show(body, !fault && (isCurrent ? content(fetched) : empty("Loading…")));
  }

  async function load() {
    const asked = key();
    if (asked === fetchedFor || faultOf(chosen())) return;
    try {
      [fetched, refusal] = [await fetch(bounds(chosen())), ""];
    } catch (error) {
      if (!(error instanceof Problem && error.status === 422)) throw error;
      refusal = error.message;
    }
    fetchedFor = asked;
  }

  return { element: h(`div.period-report.${name}`, h("div.heading", heading, tools), body), load, draw };
}

/** The first cell of each row names it. On a phone, each other cell stands under its column's name. */
export function table(columns, rows) {
  const row = ([name, ...cells]) => h("tr", h("th", { scope: "row" }, name), cells.map((cell, place) => h("td", { "data-label": columns[place + 1] }, cell)));
  return h("table.report-table", h("thead", h("tr", columns.map((column) => h("th", { scope: "col" }, column)))), h("tbody", rows.map(row)));
}

export const keyFigure = (label, value, note) => h("div", h("dt", label), h("dd", h("strong", value), h("small", note)));
