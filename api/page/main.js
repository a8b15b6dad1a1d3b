// Signs in, and shows the view that the address names.
//
// A view is {element, load, draw}: `load` fetches, and `draw` shows what was fetched. It may also have `turnTo`, which
// takes another id without starting afresh, and `close`.

import { adminView } from "./admin/admin.js";
import { alarmReportView } from "./programme/alarm-report.js";
import { handoverView } from "./programme/handover.js";
import { importView } from "./programme/import.js";
import { summaryView } from "./programme/summary.js";
import { worklistView } from "./programme/worklist.js";
import { Problem, get } from "./api.js";
import { h } from "./dom.js";
import { inboxView } from "./views/inbox.js";
import { keepFresh, live, refresh } from "./live.js";
import { modelsView } from "./views/models.js";
import { patientView } from "./views/patient.js";
import { arrive } from "./place.js";
import { askOtherWindows, forgetToken, keepToken, session, takeTokenFromLink } from "./session.js";
import { announce, drawShell, watchSound } from "./shell.js";
import { play, soundWanted } from "./sound.js";
import { followAlerts } from "./stream.js";
import { wardView } from "./views/ward.js";
import { named, whose } from "./words.js";

const VIEWS = {
  ward: wardView, patients: patientView, alerts: inboxView, worklist: worklistView, handover: handoverView, summary: summaryView,
  reports: alarmReportView, import: importView, models: modelsView, admin: adminView,
};
const OF_A_PATIENT = ["patients", "summary"];
const main = document.getElementById("view");
const form = document.getElementById("sign-in");
let view = null;
let viewName = null;
let retry;
let loaded = null;
/** Where to scroll once the view has loaded, after Back or a reload. */
let returnTo = null;

function route() {
  const [, asked, id] = location.hash.match(/^#\/(\w+)(?:\/([\w-]+))?\/?(?:\?|$)/) ?? [];
  const name = Object.hasOwn(VIEWS, asked) && (id || !OF_A_PATIENT.includes(asked)) ? asked : "ward";
  [returnTo, loaded] = [arrive(), null];
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (name === viewName && view.turnTo) view.turnTo(id);
  else mount(name, VIEWS[name](id));
  drawShell([...OF_A_PATIENT, "import"].includes(name) ? "ward" : name);
  refresh();
}

function mount(name, next) {
  view?.close?.();
  [viewName, view] = [name, next];
  main.replaceChildren(view.element);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  view.draw();
}

async function load() {
  const [loading, step] = [view, history.state?.step];
  try {
    await loading.load();
    loaded = step;
  } catch (error) {
    if (loading !== view) return;
    if (!(error instanceof Problem && error.final)) throw error;
    const element = h("div.card.empty", h("h1", "This cannot be shown"), h("p", error.message), h("a", { href: "#/" }, "Back to the ward"));
    mount(null, { element, load() {}, draw() {} });
  }
}

function draw() {
  drawShell();
  view.draw();
  if (returnTo === null || loaded !== history.state?.step) return;
  scrollTo(0, returnTo);
  returnTo = null;
}

function run() {
  form.remove();
  document.getElementById("app").hidden = false;
  document.getElementById("skip").onclick = () => main.focus();
  route();
  watchSound();
  keepFresh(load, draw);
  followAlerts({
    // A browser allows six connections to a host, so a tab that is neither seen nor heard gives its own up.
    wanted: () => !document.hidden || soundWanted(),
    onOpen: () => ((live.streamBroken = false), refresh()),
    onBreak: () => ((live.streamBroken = true), refresh()),
    onAlert(alert) {
      if (alert.notify) {
        play(alert.priority);
        announce(`${named(alert.priority)} priority: ${named(alert.kind)}, ${whose(alert)}`);
      }
      refresh();
    },
  });
}

async function signIn(onDevice = false) {
  clearTimeout(retry);
  let user, vocabulary, site;
  try {
    [user, vocabulary, site] = await Promise.all([get("me"), get("vocabulary"), get("site")]);
  } catch (error) {
    if (error.final) return refuse();
    retry = setTimeout(signIn, 2000, onDevice);
    return offerForm(`${error.message}. Trying again…`);
  }
  if (session.user) return;
  keepToken(session.token, onDevice);
  const vitals = Object.fromEntries(vocabulary.vitals.map((vital) => [vital.name, vital]));
  Object.assign(session, { user, site, vitals, about: { ...vocabulary.about, forecast: "forecast" }, clinical: vocabulary.clinical.properties });
  run();
}

function refuse() {
  forgetToken();
  offerForm("This token is not valid. It may have been revoked.");
}

function offerForm(fault = "") {
  form.querySelector(".fault").textContent = fault;
  if (!form.hidden) return;
  form.hidden = false;
  form.elements.token.focus();
}

form.onsubmit = (event) => {
  event.preventDefault();
  session.token = form.elements.token.value.trim();
  if (/^[!-~]+$/.test(session.token)) signIn(form.elements.stay.checked);
  else refuse();
};

addEventListener("hashchange", () => {
  if (takeTokenFromLink()) location.reload();
  else if (session.user) route();
});

takeTokenFromLink();
if (session.token) {
  signIn();
} else {
  offerForm();
  askOtherWindows(signIn);
}
