// Imports a patient list: choose a file, see what would change, and agree to it.

import { request } from "../api.js";
import { h, show } from "../dom.js";
import { card, facts, tag } from "../parts.js";
import { mayAct } from "../session.js";
import { SECOND, capital, count, duration, listed, lowered, named } from "../words.js";

const SHOWN = 50;
const LARGEST = 8 * 2 ** 20;
const TIMEOUT = 180 * SECOND;
const LABELS = { team: "Care team", news2_scale: "NEWS2 scale", known_af: "Known AF", expect: "Readings due" };
const DATES = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const SAMPLE = [
  "Id,Name,Record number,Phone,Care team,Profile,Bed,Dry weight (kg),Known AF,Readings due,Away until,NEWS2 scale",
  "sample-1,Patient 1,S-0001,555 0101,,Home,,72.5,No,weight daily; blood pressure daily,,1",
  "sample-2,Patient 2,S-0002,555 0102,,Home,,88,Yes,weight every 2 days,,2",
];

export function importView() {
  const element = h("div.importing");
  const outcome = h("div.outcome", { tabindex: -1 });
  const chooser = h("input", { type: "file", accept: ".csv,.tsv,.txt,.xlsx", onchange: choose });
  let list = null;
  let state = {};

  function become(next) {
    state = next;
    show(outcome, shown());
  }

  async function choose() {
    const [file] = chooser.files;
    if (!file) return;
    // The bytes are kept, so that what is imported is what was previewed, whatever has been saved since.
    const chosen = (list = { name: file.name });
    become({ busy: `Reading ${file.name}…` });
    try {
      if (file.size > LARGEST) throw new Error("The file is over 8 MB. Save just the list, or split it.");
      chosen.bytes = await file.arrayBuffer();
      const result = await post(chosen.bytes, { dry_run: true });
      if (chosen === list) become({ result });
    } catch (error) {
      if (chosen === list) become({ fault: error.message });
    }
    // Or choosing the same file again, once it is corrected, would do nothing.
    chooser.value = "";
  }

  async function agree() {
    const { result } = state;
    chooser.disabled = true;
    become({ busy: `Importing ${count(result.changes.length, "patient")}…` });
    try {
      become({ result: await post(list.bytes, { skip_faulty: result.faults.length > 0 }) });
    } catch (error) {
      become({ result, fault: `${error.message}. It is safe to import the list again.` });
    }
    chooser.disabled = false;
    outcome.focus();
  }

  function shown() {
    const { busy, fault, result } = state;
    const status = h("div", { role: "status" }, busy ? h("p.card.empty", busy) : result && summary(list.name, result, agree));
    const all = (key) => () => become({ ...state, [key]: true });
    return [
      fault && h("section.card", { key: "fault", role: "alert" }, h("h2", list.name), h("p.fault", fault)),
      status,
      result?.faults.length > 0 && card(`${count(result.faults.length, "row")} to correct`,
        rows(result.faults, state.allFaults, all("allFaults"), ({ detail }) => h("span.fault", capital(detail)))),
      result?.changes.length > 0 && card(result.dry_run ? "What would change" : "What changed",
        rows(result.changes, state.allChanges, all("allChanges"), change)),
    ];
  }

  show(element,
    h("div.heading", h("h1", "Import patients")),
    mayAct() ? [chooserCard(chooser), outcome] : h("p.card.empty", "Your role can read, but cannot import patients."));
  become({});
  return { element, load() {}, draw() {} };
}

async function post(body, parameters) {
  const options = { method: "POST", body, headers: { "Content-Type": "application/octet-stream" }, signal: AbortSignal.timeout(TIMEOUT) };
  return (await request("patients/import", parameters, options)).json();
}

function chooserCard(chooser) {
  const sample = `data:text/csv;charset=utf-8,${encodeURIComponent(`\ufeff${SAMPLE.join("\r\n")}\r\n`)}`;
  return h("section.card",
    h("p", "Choose an Excel or CSV file with a row for each patient, and a column for their id or record number. You will see what would change before anything does."),
    h("p.quiet", "A blank cell leaves a detail as it is; write (clear) to remove one. Patients who are not on the list are left alone."),
    h("div.actions",
      h("label.chooser", chooser, "Choose a file"),
      h("a", { href: sample, download: "patient-list.csv" }, "Download a sample list")));
}

function summary(name, { dry_run, enrolled, changed, unchanged, faults, ignored_columns, notes }, agree) {
  const some = enrolled + changed;
  const figures = [["New", enrolled], ["Changed", changed], ["Already up to date", unchanged], [dry_run ? "To correct" : "Left out", faults.length]];
  const label = `Import ${count(some, "patient")}${faults.length ? `, leave out ${faults.length.toLocaleString("en")}` : ""}`;
  const remarks = [...notes, ignored_columns.length > 0 && `Columns that are not imported: ${ignored_columns.join(", ")}.`];
  return card(dry_run ? `Preview of ${name}` : `Imported ${name}`,
    facts(figures.map(([term, number]) => [term, number.toLocaleString("en")])),
    h("ul.remarks", remarks.filter(Boolean).map((text) => h("li", text))),
    h("div.actions",
      !dry_run && h("a", { href: "#/" }, "Go to the ward"),
      dry_run && some > 0 && h("button", { class: !faults.length && "primary", onclick: agree }, label),
      dry_run && h("span.quiet", faults.length ? `${some ? "Or correct" : "Correct"} the rows below, and choose the file again.` : some ? "Nothing has changed yet." : "There is nothing to import.")));
}

function rows(items, whole, showAll, content) {
  return [
    h("ul.rows", items.slice(0, whole ? undefined : SHOWN).map((item) => h("li", h("span.quiet", `Row ${item.row}`), content(item)))),
    !whole && items.length > SHOWN && h("button", { onclick: showAll }, `Show all ${items.length.toLocaleString("en")}`),
  ];
}

function change({ id, name, action, before, after }) {
  const isNew = action === "enrol";
  const detail = ([field, value]) => !(isNew && field === "name") && h("span",
    h("span.quiet", `${LABELS[field] ?? named(field)} `), !isNew && `${said(field, before[field])} → `, said(field, value));
  return h("div", h("p", h("b", listed(name, id)), " ", isNew && tag("New")), h("p.details", Object.entries(after).map(detail)));
}

function said(field, value) {
  if (value === null) return field === "profile" ? "the site's default" : "none";
  if (field === "dry_weight") return `${Number(value.toFixed(2))} kg`;
  if (field === "away_until") return DATES.format(new Date(value));
  if (field === "profile" || field === "known_af") return named(value);
  if (field !== "expect") return String(value);
  const due = ([vital, seconds]) => `${lowered(vital)} ${seconds ? `every ${duration(seconds * SECOND)}` : "never"}`;
  return Object.entries(value).map(due).join(", ") || "as usual";
}
