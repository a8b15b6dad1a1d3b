// Teams: their people, who is on call when, and their working hours.

import { editCover, editHours, editTeam, editWeekly } from "./team-forms.js";
import { get, send } from "../api.js";
import { h, show } from "../dom.js";
import { ask } from "../forms.js";
import { now } from "../live.js";
import { empty, facts, tag } from "../parts.js";
import { keepPlace, place } from "../place.js";
import { day, dayAndTime, names, period, warnings, weekly } from "../programme/rota-words.js";
import { unhurried } from "../programme/unhurried.js";
import { DAY, SECOND, ahead, count, time } from "../words.js";

const KEPT_FOR = 31 * DAY;
const HOLES_SHOWN = 3;
const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const path = (team, part) => ["teams", encodeURIComponent(team), part].filter(Boolean).join("/");
const button = (text, onclick, label) => h("button", { onclick, "aria-label": label }, text);
const panel = (title, action, ...content) => h("section.card", { key: title }, h("header", h("h3", title), action), content);
const whoever = (user) => (user ? h("strong", user) : tag("User removed", "warn"));

export function teamsView() {
  let teams = null;
  let users = [];
  const element = h("div.teams", { tabindex: -1 });

  const fetching = unhurried(15 * SECOND, async () => {
    const [listed, everyone] = await Promise.all([get("teams"), get("users")]);
    const whole = async (team) => ({ ...team, rota: await get(path(team.name, "rota")), working: await get(path(team.name, "hours")) });
    [teams, users] = [await Promise.all(listed.items.map(whole)), everyone.items];
  });

  const change = (...request) => send(...request).finally(fetching.expire);

  /** From the rota as it is now, since another admin may have changed it. Cover that is long over is dropped. */
  async function changeRota({ name }, changes) {
    const { shifts, weekly, timezone } = await get(path(name, "rota"));
    const kept = shifts.filter((shift) => Date.parse(shift.to) > now() - KEPT_FOR);
    await change("PUT", path(name, "rota"), { shifts: kept, weekly, timezone, ...changes(kept) });
  }

  function replaceCover(team, old, ...fresh) {
    const others = (shifts) => shifts.filter((shift) => ["user", "from", "to"].some((key) => shift[key] !== old[key]));
    return changeRota(team, (shifts) => ({ shifts: [...others(shifts), ...fresh] }));
  }

  const cover = (team, shift) => editCover(shift, users, (given) => replaceCover(team, shift, given));

  function fill(team, { from, to }) {
    return button("Cover", () => cover(team, { from, to }), `Cover ${period({ from, to })}`);
  }

  function add() {
    editTeam(null, users, async (name, staffing) => {
      if (teams.some((team) => team.name === name)) throw new Error(`There is a team called ${name} already.`);
      if (!/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_ .@'+-]*$/u.test(name)) throw new Error("A name begins with a letter or digit, and may also have spaces and . @ ' + _ -");
      await change("PUT", path(name), staffing);
      keepPlace({ team: name });
    });
  }

  function remove({ name }) {
    const note = "Its rota, its working hours and its own pagers go with it. Its users stay.";
    ask({ title: `Remove ${name}?`, note, submit: "Remove", done: "Removed", grave: true, action: () => change("DELETE", path(name)) });
  }

  function people(team) {
    const edit = () => editTeam(team, users, (name, staffing) => change("PUT", path(name), staffing));
    return panel("People", h("div.actions", button("Edit", edit, "Edit people"), button("Remove team", () => remove(team))),
      facts([
        ["Paged first now", names(team.rota.on_call) || "Nobody"],
        ["Members", names(team.members) || "None"],
        ...team.chain.map((step, place) => [`Escalation ${place + 1}`, names(step) || "Nobody"]),
        [team.chain.length ? "After that" : "If nobody answers", "The admins"],
      ]));
  }

  function pattern(team) {
    const { rota } = team;
    const edit = () => editWeekly(rota, users, (given) => changeRota(team, () => given));
    return panel("Weekly rota", button("Edit", edit, "Edit weekly rota"),
      rota.weekly.length
        ? [h("ul.rota-rows", rota.weekly.map((shift) => h("li", whoever(shift.user), h("span", weekly(shift))))), zoneNote(rota, rota)]
        : h("p.quiet", "No weekly shifts."));
  }

  function covers(team) {
    const coming = team.rota.shifts.filter((shift) => ahead(shift.to)).sort((one, other) => one.from.localeCompare(other.from));
    const drop = (shift) => ask({ title: "Remove this cover?", note: period(shift), submit: "Remove", done: "Removed", grave: true, action: () => replaceCover(team, shift) });
    const row = (shift) => h("li",
      h("span", whoever(shift.user), " ", period(shift)),
      h("div.actions", button("Change", () => cover(team, shift), `Change cover ${period(shift)}`), button("Remove", () => drop(shift), `Remove cover ${period(shift)}`)));
    return panel("Cover", button("Add cover", () => cover(team, {})),
      coming.length ? h("ul.rota-rows", coming.map(row)) : h("p.quiet", "None to come. Cover is a single shift that goes before the weekly rota."));
  }

  function hours({ name, rota, working }) {
    const edit = () => editHours(rota, working, (given) => change("PUT", path(name, "hours"), given));
    return panel("Working hours", button("Edit", edit, "Edit working hours"),
      working.hours.length
        ? [
          h("ul.rota-rows", working.hours.map((each) => h("li", weekly(each)))),
          zoneNote(working, rota),
          h("p", working.closed_until ? `Home patients' medium alerts now wait until ${dayAndTime(working.closed_until)}.` : "The team is at work now, so nothing waits."),
        ]
        : h("p.quiet", "None set, so medium alerts are paged at all hours."));
  }

  function draw() {
    const heading = h("div.heading", h("h2", "Teams"), teams && h("button.primary", { onclick: add }, "Add a team"));
    if (!teams?.length) return show(element, heading, h("div.card", empty(teams ? "No teams yet. Every physician sees every patient, and is paged for them." : "Loading…")));
    const team = teams.find(({ name }) => name === place().team) ?? teams[0];
    const choice = ({ name, rota }) => h("button", { key: name, "aria-pressed": name === team.name, onclick: () => (keepPlace({ team: name }), draw()) },
      name, rota.holes.length > 0 && tag(count(rota.holes.length, "hole"), "warn"));
    show(element,
      heading,
      h("div.team-choice", { role: "group", "aria-label": "Team" }, teams.map(choice)),
      h("div.team", { key: team.name },
        h("div.cards", people(team), pattern(team), covers(team), hours(team)),
        panel("The coming week", null, warnings(team.rota, HOLES_SHOWN, (hole) => fill(team, hole)), week(team.rota))));
  }

  return { element, draw, load: fetching.load };
}

const zoneNote = ({ timezone }, { site_timezone }) => h("p.note", `Time zone: ${timezone ?? `the site's (${site_timezone})`}`);

function week({ schedule, timezone, site_timezone }) {
  if (!schedule.length) return h("p.quiet", "There is no rota, so all members are paged at any hour.");
  const days = new Map();
  for (const duty of schedule) days.set(day(duty.from), [...(days.get(day(duty.from)) ?? []), duty]);
  const row = (duty) => h("li",
    h("span.quiet", `${duty === schedule[0] ? "Now" : time(duty.from)} to ${until(duty, duty === schedule.at(-1))}`),
    h("span", duty.users.length ? names(duty.users) : tag("Hole: whole team", "warn"), " ", duty.cover && duty.users.length > 0 && tag("Cover")));
  return [
    h("dl.coming-week", [...days].map(([name, duties]) => h("div", h("dt", name), h("dd", h("ul", duties.map(row)))))),
    OWN_ZONE !== (timezone ?? site_timezone) && h("p.note", `These times, and those of cover, are by this device's clock (${OWN_ZONE}).`),
  ];
}

/** The last stretch is cut off where the week ends, and not where the shift does. */
function until({ from, to }, isLast) {
  if (isLast) return "…";
  return day(from) === day(to) ? time(to) : `${day(to).split(" ")[0]} ${time(to)}`;
}
