// The dialogs of the teams screen. `save` stores what was entered.

import { h } from "../dom.js";
import { ask, timeField } from "../forms.js";
import { now } from "../live.js";
import { DAYS } from "../programme/rota-words.js";
import { DAY, HOUR, capital } from "../words.js";

const CHAIN = ["first", "second", "third"];
const WORKING_DAY = { days: DAYS.slice(0, 5), from: "08:00", to: "17:00" };

const field = (label, input) => h("label.field", h("span", label), input);
const pageable = (users) => users.filter(({ role }) => role !== "viewer");
const select = (options, chosen) => h("select", options.map(([value, text]) => h("option", { value, selected: value === (chosen ?? "") }, text)));

function ticks(legend, options, chosen) {
  const boxes = options.map(([value]) => h("input", { type: "checkbox", value, checked: chosen.includes(value) }));
  const element = h("fieldset.ticks", h("legend", legend), h("div", boxes.map((box, place) => h("label.check", box, options[place][1]))));
  return { element, read: () => boxes.filter((box) => box.checked).map((box) => box.value) };
}

/** Whoever has the shift stays on offer, so that saving another change does not pass it to someone else. */
function whoOptions(users, chosen) {
  const offered = new Set([...pageable(users).map(({ name }) => name), chosen].filter(Boolean));
  return [["", "Choose…"], ...[...offered].map((name) => [name, name])];
}

export function editTeam(team, users, save) {
  const name = h("input", { required: true, maxlength: 64, autocomplete: "off" });
  const options = (some) => some.map((user) => [user.name, [user.name, h("small", user.role)]]);
  const members = ticks("Members", options(users), team?.members ?? []);
  const chain = CHAIN.map((nth, step) => ticks(`Also paged at the ${nth} escalation`, options(pageable(users)), team?.chain[step] ?? []));
  ask({
    title: team ? `People of ${team.name}` : "Add a team",
    about: "Members see the team's patients, and all but viewers are paged unless the rota has someone on call. After the last escalation, the admins are paged.",
    note: h("span.rota-form", !team && field("Name", name), members.element, chain.map((step) => step.element)),
    action: () => save(team?.name ?? name.value.trim(), { members: members.read(), chain: chain.map((step) => step.read()).filter((step) => step.length) }),
  });
}

export function editCover(shift, users, save) {
  const start = Math.floor(now() / HOUR) * HOUR;
  const minute = (name, label, ts) => {
    const exact = timeField(name, label, new Date(ts).getTime());
    return { ...exact, value: exact.value.slice(0, 16), step: 60 };
  };
  ask({
    title: "Cover",
    about: "For this time, they are paged in place of whoever the weekly rota names, and see the team's patients.",
    fields: [
      { name: "user", label: "Who", options: whoOptions(users, shift.user), value: shift.user ?? "", required: true },
      minute("from", "From", shift.from ?? start),
      minute("to", "Until", shift.to ?? start + DAY / 2),
    ],
    action(given) {
      if (given.to <= given.from) throw new Error("The cover must end after it begins.");
      return save(given);
    },
  });
}

export function editWeekly(rota, users, save) {
  const about = "A shift that ends at or before its start runs into the next day. People whose shifts overlap are both paged.";
  askForWeek({ title: `Weekly rota of ${rota.team}`, about, noun: "shift", users }, rota.weekly, rota.timezone, rota.site_timezone, (weekly, timezone) => save({ weekly, timezone }));
}

export function editHours(rota, working, save) {
  const about = "Outside these hours, home patients' medium alerts wait for the morning. High alerts never wait.";
  askForWeek({ title: `Working hours of ${rota.team}`, about, noun: "period" }, working.hours, working.timezone, rota.site_timezone, (hours, timezone) => save({ hours, timezone }));
}

function askForWeek({ title, about, noun, users }, entries, timezone, siteTimezone, save) {
  const [rows, list] = [new Set(), h("span.rota-form")];
  const zones = new Set([timezone, "UTC", ...Intl.supportedValuesOf("timeZone")].filter(Boolean));
  const zone = select([["", `The site's (${siteTimezone})`], ...[...zones].map((name) => [name, name.replaceAll("_", " ")])], timezone);
  const more = h("button", { type: "button", onclick: () => add(WORKING_DAY).element.querySelector("select, input").focus() }, `Add a ${noun}`);

  function add(entry) {
    const row = weekRow(entry, noun, users, () => (rows.delete(row), row.element.remove(), more.focus()));
    rows.add(row);
    list.append(row.element);
    return row;
  }

  (entries.length ? entries : [WORKING_DAY]).forEach(add);
  ask({ title, about, note: h("span.rota-form", list, more, field("Time zone", zone)), action: () => save([...rows].map((row) => row.read()), zone.value || null) });
}

function weekRow(entry, noun, users, remove) {
  const who = users && Object.assign(select(whoOptions(users, entry.user), entry.user), { required: true });
  const [from, to] = [entry.from, entry.to.replace("24:", "00:")].map((value) => h("input", { type: "time", value, required: true }));
  const days = ticks("Days on which it begins", DAYS.map((name) => [name, capital(name)]), entry.days);
  const onchange = () => days.element.elements[0].setCustomValidity(days.read().length ? "" : "Choose at least one day.");
  const element = h("span.week-row", { role: "group", "aria-label": capital(noun), onchange },
    who && field("Who", who), field("From", from), field("Until", to), h("button", { type: "button", onclick: remove }, "Remove"), days.element);
  return { element, read: () => ({ ...(who && { user: who.value }), days: days.read(), from: from.value, to: to.value }) };
}
