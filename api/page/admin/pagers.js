// Where pages go, and whether they arrive.

import { get, send } from "../api.js";
import { h, show } from "../dom.js";
import { act, ask, toast } from "../forms.js";
import { tag } from "../parts.js";
import { button, register, reveal } from "./register.js";
import { count, moment } from "../words.js";

const URL_FIELD = { name: "url", label: "Address", required: true };
const SECURITY = [["starttls", "STARTTLS, usually on port 587"], ["ssl", "TLS, usually on port 465"], ["insecure", "None"]];
const KINDS = {
  email: {
    title: "Add email", kind: "apprise", url: mailto,
    fields: [
      { name: "to", label: "To", type: "email", required: true },
      { name: "from", label: "From", type: "email", required: true },
      { name: "smtp", label: "Mail server", required: true, pattern: "[\\w.\\-]+", title: "A name such as smtp.example.org" },
      { name: "port", label: "Port", type: "number", value: 587, min: 1, max: 65535, required: true },
      { name: "mode", label: "Encryption", options: SECURITY },
      { name: "user", label: "Login", hint: "if it needs one" },
      { name: "pass", label: "Password", type: "password", autocomplete: "new-password" },
    ],
  },
  service: {
    title: "Add chat or paging service", kind: "apprise", fields: [URL_FIELD],
    note: "Any address that Apprise knows: msteams://…, slack://…, pagerduty://…, pover://…, twilio://… and a hundred more.",
  },
  webhook: { title: "Add webhook", kind: "webhook", fields: [{ ...URL_FIELD, type: "url", placeholder: "https://…" }] },
};

const lists = (...paths) => Promise.all(paths.map(async (path) => (await get(path)).items));

function mailto({ port, ...parameters }) {
  const query = Object.entries(parameters).filter(([, value]) => value).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  return `${parameters.mode === "insecure" ? "mailto" : "mailtos"}://${parameters.smtp}:${port}?${query.join("&")}`;
}

export function pagersView() {
  let [pagers, health] = [null, []];
  const trials = new Map();
  const list = h("div");
  const adding = Object.values(KINDS).map((kind) => button(kind.title, () => add(kind).catch((error) => toast(error.message, true))));
  const element = h("section.card.flush", h("div.tools", h("h2", "Pagers"), h("div.actions", adding)), list);

  async function load() {
    [pagers, health] = await lists("destinations", "destinations/health");
  }

  async function test({ id }) {
    trials.set(id, { said: "Sending a test…" });
    draw();
    const { delivered, outcome } = await send("POST", `destinations/${id}/test`).catch((error) => ({ outcome: error.message }));
    trials.set(id, delivered ? { said: "The test was delivered." } : { said: `The test failed: ${outcome}.`, failed: true });
    draw();
  }

  function row(pager) {
    const trial = trials.get(pager.id);
    const turn = () => act(() => send("PATCH", `destinations/${pager.id}`, { enabled: !pager.enabled }), pager.enabled ? "Switched off" : "Switched on");
    const actions = [["Send test", test], [pager.enabled ? "Switch off" : "Switch on", turn], ["Remove", remove]];
    return {
      key: pager.id,
      cells: [
        [h("strong", pager.name), " ", h("small", pager.url)],
        [pager.user ?? (pager.team ? `Team ${pager.team}` : "Everyone"), pager.min_priority === "high" && ", high priority only"],
        [state(pager, health.find((each) => each.id === pager.id)), h("p", { role: "status", class: trial?.failed && "fault" }, trial?.said)],
        h("div.actions", actions.map(([text, action]) => button(text, () => action(pager), pager.name))),
      ],
    };
  }

  const draw = () => show(list, register(["Name", "For", "Health", ""], pagers?.map(row), "No pagers yet, so alerts are only shown on this page."));
  return { element, load, draw };
}

function state(pager, { waiting = 0, delivered, refused } = {}) {
  const backlog = waiting > 0 && ` ${count(waiting, "page")} waiting.`;
  if (!pager.enabled) return tag("Switched off", "warn");
  if (refused) return [tag("Failing", "bad"), ` ${moment(refused.ts)}: ${refused.outcome}.`, backlog];
  return [delivered ? `Last page delivered ${moment(delivered.ts)}.` : "No page yet.", backlog];
}

async function add({ title, note, kind, fields, url = (values) => values.url }) {
  const [users, teams] = await lists("users", "teams");
  const owners = [
    ...users.filter((user) => user.role !== "viewer").map(({ name }) => [{ user: name }, name]),
    ...teams.map(({ name }) => [{ team: name }, `Team ${name}, whoever is on call`]),
    [{}, "Everyone, at all hours"],
  ].map(([owner, text]) => [JSON.stringify(owner), text]);
  const told = [[false, "Only the priority and a link"], [true, "Also the patient and the values"]];
  ask({
    title, note, submit: "Add", done: "Added. Send it a test.",
    fields: [
      { name: "name", label: "Name", required: true, maxlength: 120 },
      { name: "owner", label: "Pages of", options: [[null, "Choose…"], ...owners], required: true },
      ...fields,
      { name: "min_priority", label: "Priorities", options: [["medium", "Medium and high"], ["high", "High only"]] },
      { name: "clinical_values", label: "A message says", options: told, value: kind === "webhook" },
    ],
    async action({ name, owner, min_priority, clinical_values, ...address }) {
      const { secret } = await send("POST", "destinations", { name, kind, url: url(address), min_priority, clinical_values, ...JSON.parse(owner) });
      if (secret) reveal(`Secret of ${name}`, "The receiver checks each page's signature with it. It cannot be shown again.", [["Secret", secret]]);
    },
  });
}

function remove(pager) {
  ask({
    title: "Remove pager", about: pager.name, note: "Pages that wait for it are dropped.", submit: "Remove", done: "Removed", grave: true,
    action: () => send("DELETE", `destinations/${pager.id}`),
  });
}
