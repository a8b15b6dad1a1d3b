// The site's own settings, and the limits of each profile.

import { get, send } from "../api.js";
import { h, show } from "../dom.js";
import { ask } from "../forms.js";
import { editSiteLimits, limitDefault, limitName } from "../views/limits-form.js";
import { empty, facts, highBeside } from "../parts.js";
import { button } from "./register.js";
import { named } from "../words.js";

const PROFILES = ["ward", "home"];
const LABELS = {
  timezone: "Time zone",
  default_profile: "New patients are",
  escalate_after_minutes: "An unanswered high call escalates after",
  remind_after_minutes: "An unanswered call repeats after",
};
const WHERE = { ward: "On a ward", home: "At home" };

export function siteView() {
  let [settings, limits] = [null, []];
  const element = h("div.site");

  async function load() {
    [settings, ...limits] = await Promise.all([get("settings"), ...PROFILES.map((profile) => get("settings/limits", { profile }))]);
  }

  function draw() {
    if (!settings) return show(element, empty("Loading…"));
    const said = (name) => (name === "default_profile" ? WHERE[settings[name]] : name.endsWith("minutes") ? `${settings[name]} min` : settings[name]);
    show(element,
      part("Site", () => edit(settings), Object.entries(LABELS).map(([name, label]) => [label, said(name)])),
      PROFILES.map((profile, place) => limitsPart(profile, limits[place].items)));
  }

  return { element, load, draw };
}

const part = (title, open, pairs) => h("section.card", { key: title }, h("div.line", h("h2", title), button("Edit", open, title)), facts(pairs));

function limitsPart(profile, limits) {
  const pair = (limit) => limit.threshold !== highBeside(limit, limits)?.threshold && [
    [limitName(limit), " ", h("small", `· ${limit.priority} priority`)],
    limit.overridden ? [h("strong", limit.threshold), h("small", ` usually ${limitDefault(limit, limits)}`)] : limit.threshold,
  ];
  return part(`${named(profile)} limits`, () => editSiteLimits(profile, limits), limits.map(pair));
}

function edit(settings) {
  const zones = new Set([settings.timezone, "UTC", ...Intl.supportedValuesOf("timeZone")]);
  const minutes = (max) => ({ type: "number", hint: "minutes", min: 0.01, max, step: "any", required: true });
  const inputs = {
    timezone: { options: [...zones].map((zone) => [zone, zone.replaceAll("_", " ")]), hint: `this device's is ${Intl.DateTimeFormat().resolvedOptions().timeZone}` },
    default_profile: { options: Object.entries(WHERE) },
    escalate_after_minutes: minutes(60),
    remind_after_minutes: minutes(480),
  };
  ask({
    title: "Site", note: "Patients who were never given a profile follow the one for new patients.",
    fields: Object.entries(LABELS).map(([name, label]) => ({ name, label, value: settings[name], ...inputs[name] })),
    action: (_, changes) => send("PATCH", "settings", changes),
  });
}
