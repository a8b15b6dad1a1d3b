// One alert: its actions, its ECG, its patient's other open alerts, its timeline and its deliveries.

import { alertRow, alertTags } from "./alert-list.js";
import { acknowledgeAllButton, acknowledgeButton, answer, checkSeen, stamper } from "./answers.js";
import { get, list, send } from "../api.js";
import { h, show } from "../dom.js";
import { keepDraft } from "../drafts.js";
import { act, ask, minutesField, toast } from "../forms.js";
import { explainedReason } from "../meanings.js";
import { badge, byUrgency, empty, facts, quietTags, tag } from "../parts.js";
import { resume } from "./patient-forms.js";
import { withPlace } from "../place.js";
import { alertStrip } from "../rhythm/alert-strip.js";
import { mayAct } from "../session.js";
import { SteadyList } from "../steady.js";
import { timeline } from "./timeline.js";
import { ago, ahead, bedName, capital, course, figure, listed, moment, named, whose } from "../words.js";

const DELIVERY = { not_paged: "Not paged", sending: "Being sent", delivered: "Delivered", reached_nobody: "Reached nobody" };

export function alertDetail(id) {
  const path = `alerts/${id}`;
  let state = null;
  let fault = null;
  let sending = false;

  // What grows comes last, so that it never pushes a button about. Only the other alerts are too urgent for that.
  const [head, othersHead, rows, body] = [h("div"), h("h3"), h("ul.alerts.narrow"), h("div")];
  const beside = h("div.beside", { hidden: true }, othersHead, rows);
  const steady = new SteadyList(rows);
  const stamp = stamper();
  const strip = alertStrip();
  const text = h("input", { "aria-label": "Comment", placeholder: "Add a comment", required: true, maxlength: 1000, autocomplete: "off" });
  const keepText = keepDraft(text, path);
  const back = h("a.back", "‹ All alerts");
  const form = h("form.comment", { onsubmit: comment, hidden: true }, text, h("button", "Comment"));
  const element = h("section.card", { tabindex: -1, "aria-label": "Alert" }, back, head, strip.element, beside, form, body);

  async function comment(event) {
    event.preventDefault();
    const typed = text.value;
    if (sending || !typed.trim()) return;
    sending = true;
    await act(async () => {
      await send("POST", `${path}/comments`, { text: typed.trim() });
      if (text.value === typed) text.value = "";
      keepText();
    }, "Comment added");
    sending = false;
  }

  async function load() {
    try {
      const [alert, steps, deliveries] = await Promise.all([get(path), get(`${path}/timeline`), get(`${path}/deliveries`)]);
      const [patient, open] = alert.patient
        ? await Promise.all([get(`patients/${alert.patient}`), list("alerts", { patient: alert.patient, open: true })])
        : [null, { items: [] }];
      const others = byUrgency(open.items.filter((other) => other.id !== id));
      await strip.load(alert, patient);
      const told = steps.items.map((step) => (alert.kind === "system" ? { ...step, reason: explainedReason(step.reason) } : step));
      state = { alert, patient, others, steps: told, deliveries: deliveries.items };
    } catch (error) {
      if (!error.final) throw error;
      [state, fault] = [null, error.message];
    }
  }

  function draw() {
    back.href = withPlace("#/alerts");
    form.hidden = !state || !mayAct();
    const [alert, ...others] = state ? stamp([state.alert, ...steady.arrange(state.others)]) : [];
    show(head, state ? heading(alert, others, state.patient) : empty(fault ?? "Loading…"));
    if (state) strip.draw();
    else strip.element.hidden = true;
    beside.hidden = !others.length;
    show(othersHead, state && `This patient's other open alerts (${state.others.length})`);
    show(rows, others.map((other) => alertRow(other, { withPatient: false, href: withPlace(`#/alerts/${other.id}`) })));
    show(body, state && record(state));
  }

  return { element, load, draw };
}

const subject = (alert) => listed(whose(alert), bedName(alert.bed));

function heading(alert, others, patient) {
  return [
    h("div.line.title", badge(alert.priority, undefined, alert), h("h2", named(alert.kind)), quietTags(alert)),
    h("p.subject", alert.patient ? h("a", { href: `#/patients/${alert.patient}` }, subject(alert)) : subject(alert)),
    h("p.why", { class: alert.priority },
      h("span", { "data-reason": alert.id }, capital(alert.reason)),
      h("small", course(alert))),
    patient && h("p.quiet", vitalsNow(patient)),
    mayAct() && h("div.actions",
      acknowledgeButton(alert),
      alert.patient && acknowledgeAllButton([alert, ...others]),
      muteButton(alert),
      h("div.choices", { role: "group", "aria-label": "Verdict" }, verdictButton(alert, true, "True alarm"), verdictButton(alert, false, "False alarm")),
      alert.true_alarm !== null && h("button",
        { key: "withdraw", onclick: () => act(() => send("DELETE", `alerts/${alert.id}/verdict`), "Verdict withdrawn") }, "Withdraw verdict"),
      ahead(alert.paused_until) && h("button", { key: "resume", onclick: () => resume(patient) }, "End pause")),
  ];
}

function verdictButton(alert, true_alarm, label) {
  const onclick = () => act(() => answer(alert, "verdict", { true_alarm }), `Marked as a ${label.toLowerCase()}`);
  return h("button", { "aria-pressed": alert.true_alarm === true_alarm, onclick }, label);
}

function muteButton(alert) {
  if (ahead(alert.snoozed_until)) {
    const done = ahead(alert.paused_until) ? `Unmuted. The patient is still paused until ${moment(alert.paused_until)}.` : "Unmuted";
    return h("button", { onclick: () => act(() => send("DELETE", `alerts/${alert.id}/mute`), done) }, "Unmute");
  }
  const isOpen = alert.active || !alert.acknowledged;
  return h("button", { "aria-disabled": !isOpen, onclick: () => isOpen && mute(alert) }, "Mute");
}

/** The dialog keeps the alert as it was when it opened. */
function mute(alert) {
  try {
    checkSeen(alert);
  } catch (news) {
    return toast(news.message, true);
  }
  ask({
    title: `Mute ${named(alert.kind)}`, about: listed(subject(alert), capital(alert.reason)), fields: [minutesField("For")], submit: "Mute", done: "Muted",
    note: "Nobody is paged about this alert as it stands. Anything worse, reversed or different still pages, and so does a high condition that comes back.",
    action: (values) => answer(alert, "mute", values),
  });
}

function vitalsNow({ latest }) {
  const shown = Object.entries({ hr: named("hr"), spo2: named("spo2"), resp: named("resp"), sbp: "Systolic", dbp: "Diastolic" }).filter(([name]) => latest[name]);
  return listed(...shown.map(([name, label]) => `${label} ${figure(name, latest[name].value)} (${ago(latest[name].ts)})`));
}

function record({ alert, steps, deliveries }) {
  return [
    h("div.actions", alertTags(alert)),
    facts([
      ["Began", moment(alert.onset_ts, true)],
      ["Raised", moment(alert.raised_ts, true)],
      ["Cleared", alert.active ? "Still active" : moment(alert.cleared_ts, true)],
      ["Acknowledged", alert.acknowledged ? `by ${alert.acknowledged_by}` : "Not yet"],
      alert.paging && ["Paging", alert.paging],
      ["Delivery, as it stands", DELIVERY[alert.delivery]],
    ]),
    h("h3", "Timeline"),
    timeline(steps),
    h("h3", "Deliveries"),
    deliveries.length ? h("ul.deliveries", deliveries.map(delivery)) : h("p.quiet", "Nothing was sent to a pager, mailbox or webhook."),
  ];
}

function delivery({ destination, status, attempts }) {
  return h("li",
    h("div.line", h("strong", destination), tag(named(status), status === "failed" && "bad")),
    attempts.map(({ ts, outcome }) => h("p.quiet", h("time", moment(ts, true)), " ", outcome)));
}
