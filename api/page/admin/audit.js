// Who read or changed what.

import { get } from "../api.js";
import { h, show } from "../dom.js";
import { refresh } from "../live.js";
import { tag } from "../parts.js";
import { keepPlace, place } from "../place.js";
import { button, register } from "./register.js";
import { NONE, date, time } from "../words.js";

const AT_ONCE = 50;
const VERBS = { GET: "Read", POST: "Sent", PUT: "Set", PATCH: "Changed", DELETE: "Removed" };

export function auditView() {
  let found = null;
  const turn = (changes) => (keepPlace(changes), refresh());
  const filter = (name, label) =>
    h("input", { type: "search", "aria-label": label, placeholder: label, value: place()[name], oninput: (event) => turn({ [name]: event.target.value.trim(), cursor: null }) });
  const list = h("div");
  const element = h("section.card.flush", h("div.tools", h("h2", "Audit trail"), filter("user", "User's name"), filter("patient", "Patient's id")), list);

  async function load() {
    const { user, patient, cursor } = place();
    found = await get("audit", { user, patient, cursor, limit: AT_ONCE });
  }

  const draw = () => show(list,
    register(["Time", "User", "What", "Patient"], found?.items.map(row), "No entry matches."),
    h("div.pager", place().cursor && button("Newest", () => turn({ cursor: null })), found?.next && button("Older", () => turn({ cursor: found.next }))));
  return { element, load, draw };
}

function row({ ts, user, action, patient, status, detail }) {
  const what = action.replace(/^([A-Z]+) \/api\/v1\//, (_, method) => `${VERBS[method] ?? method} `);
  return {
    cells: [
      h("time", `${date(ts)} ${time(ts, true)}`), user,
      [what, " ", status >= 400 && tag(status < 500 ? "Refused" : "Failed", "warn"), detail && h("p.sent", detail)],
      patient ? h("a", { href: `#/patients/${patient}` }, patient) : NONE,
    ],
  };
}
