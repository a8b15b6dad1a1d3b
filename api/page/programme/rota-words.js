// Rotas and weekly hours, in words.

import { h } from "../dom.js";
import { now } from "../live.js";
import { capital, count, date, time } from "../words.js";

export const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const WEEKDAYS = new Intl.DateTimeFormat("en-GB", { weekday: "short" });

export const day = (ts) => `${WEEKDAYS.format(new Date(ts))} ${date(ts)}`;
export const dayAndTime = (ts) => `${day(ts)} ${time(ts)}`;
export const names = (users) => users.join(", ");

export function period({ from, to }) {
  if (Date.parse(from) <= now() && now() < Date.parse(to)) return `Now until ${dayAndTime(to)}`;
  return `${dayAndTime(from)} to ${day(from) === day(to) ? time(to) : dayAndTime(to)}`;
}

/** "Mon to Fri, 17:00 to 08:00 next day" */
export function weekly({ days, from, to }) {
  const isRun = days.length > 2 && DAYS.join().includes(days.join());
  const when = days.length === DAYS.length ? "Every day" : isRun ? `${capital(days[0])} to ${capital(days.at(-1))}` : names(days.map(capital));
  return `${when}, ${from} to ${to}${to <= from ? " next day" : ""}`;
}

/** What is amiss in a team's coming week. `remedy` gives a button for each of the first `most` holes. */
export function warnings({ holes, without_pager }, most, remedy = () => null) {
  const hole = (each) => h("li", h("span", period(each), h("small", ` (${each.reason})`)), remedy(each));
  return [
    holes.length > 0 && h("div.rota-warning", { key: "holes" },
      h("strong", `${count(holes.length, "hole")} in the coming week.`), " The whole team is paged then.",
      holes.length > most && " Next:",
      h("ul.rota-rows", holes.slice(0, most).map(hole))),
    without_pager.length > 0 && h("p.rota-warning", { key: "pagers" }, h("strong", "On call without a pager: "), names(without_pager)),
  ];
}
