// Who may sign in, and as what.

import { get, send } from "../api.js";
import { h, show } from "../dom.js";
import { ask } from "../forms.js";
import { tag } from "../parts.js";
import { button, register, reveal } from "./register.js";
import { keepToken, session } from "../session.js";
import { NONE, named } from "../words.js";

const ROLE = {
  name: "role", label: "Role",
  options: [
    ["nurse", "Nurse: answers alerts, edits details"],
    ["physician", "Physician: also sets limits and diagnoses"],
    ["viewer", "Viewer: only reads"],
    ["admin", "Admin: everything, for every patient"],
  ],
};
const PATIENTS = { name: "patients", label: "Patients' ids", hint: "beside those of their teams; with commas" };

const path = (user, part = "") => `users/${encodeURIComponent(user.name)}${part}`;
const withIds = ({ patients, ...values }) => ({ ...values, patients: patients?.split(/[\s,;]+/).filter(Boolean) ?? [] });

export function usersView() {
  let [users, teams] = [null, []];
  const list = h("div");
  const element = h("section.card.flush", h("div.tools", h("h2", "Users"), h("button.primary", { onclick: add }, "Add user")), list);

  function row(user) {
    const theirs = teams.filter((team) => [...team.members, ...team.chain.flat()].includes(user.name)).map((team) => team.name);
    const own = user.name === session.user.name;
    const actions = [["Edit", edit], ["New link", renew], !own && user.has_token && ["Revoke", revoke], !own && ["Remove", remove]];
    return {
      key: user.name,
      cells: [
        [h("strong", user.name), " ", own && tag("You"), !user.has_token && tag("Revoked", "warn")], named(user.role), theirs.join(", ") || NONE,
        h("div.actions", actions.filter(Boolean).map(([text, open]) => button(text, () => open(user), user.name))),
      ],
    };
  }

  return {
    element,
    load: async () => ([{ items: users }, { items: teams }] = await Promise.all([get("users"), get("teams")])),
    draw: () => show(list, register(["Name", "Role", "Teams", ""], users?.map(row))),
  };
}

function handOut({ name, token }) {
  const link = `${location.origin}${location.pathname}#token=${token}`;
  reveal(`Sign-in for ${name}`, "Give it to them alone: whoever has it acts in their name. It cannot be shown again.", [["Link", link], ["Token", token]]);
}

function add() {
  ask({
    title: "Add a user", submit: "Add", done: null,
    fields: [{ name: "name", label: "Name", required: true, maxlength: 64 }, ROLE, PATIENTS],
    action: async (values) => handOut(await send("POST", "users", withIds(values))),
  });
}

function edit(user) {
  ask({
    title: "Edit user", about: user.name, fields: [{ ...ROLE, value: user.role }, { ...PATIENTS, value: user.patients.join(", ") }],
    action: (values) => send("PATCH", path(user), withIds(values)),
  });
}

function renew(user) {
  ask({
    title: "Make a new link", about: user.name, note: "The one that they have now stops working at once.", submit: "Make it", done: null,
    async action() {
      const credentials = await send("POST", path(user, "/token"));
      // Or the only admin would be signed out before they had seen it.
      if (user.name === session.user.name) keepToken(credentials.token);
      handOut(credentials);
    },
  });
}

function revoke(user) {
  ask({
    title: "Revoke access", about: user.name, submit: "Revoke", done: "Revoked", grave: true,
    note: "They are signed out and paged no more, until you make them a new link. They keep their teams and pagers.",
    action: () => send("DELETE", path(user, "/token")),
  });
}

function remove(user) {
  ask({
    title: "Remove user", about: user.name, submit: "Remove", done: "Removed", grave: true,
    note: "They leave their teams and shifts, and their pagers go too. The audit trail keeps what they did.",
    action: () => send("DELETE", path(user)),
  });
}
