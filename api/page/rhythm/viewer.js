// A patient's ECG: the newest, that of a chosen time, or a handheld recording.

import { REACH, keepFor } from "./alert-strip.js";
import { rhythmName } from "./current.js";
import { h, show } from "../dom.js";
import { live, now } from "../live.js";
import { Paper, endOf } from "./paper.js";
import { Renewed } from "./renewed.js";
import { MINUTE, SECOND, ago, moment } from "../words.js";

const LIVE_FOR = 10 * SECOND;
const NEWEST = { subject: "newest" };

/** `onTurn` is called when it turns to something else. */
export function ecgViewer(id, onTurn) {
  let wanted = NEWEST;
  let newest = { end: null, came: 0 };

  const [ecg, paper, head] = [new Renewed(), new Paper(), h("div.over")];
  const element = h("div.viewer", head, paper.element);

  async function load() {
    const { subject, at, recording } = wanted;
    const path = `patients/${id}/ecg`;
    if (recording) return ecg.renew(subject, MINUTE, path, { from: recording.ts, to: recording.end_ts, spot: true });
    if (at) return ecg.renew(subject, keepFor(at), path, { from: at - REACH, to: at + REACH });
    await ecg.renew(subject, ecg.value ? 0 : LIVE_FOR, path);
    const end = ecg.subject === subject && ecg.value && endOf(ecg.value);
    // By a clock that runs ahead, a trace that has stopped would stay young. Such a one is live only once it is seen to grow.
    if (end && end !== newest.end) newest = { end, came: newest.end || end < now() + SECOND ? Math.min(end, now()) : 0 };
  }

  async function turnTo(next) {
    wanted = next;
    onTurn();
    await load();
    onTurn();
  }

  const showTime = (ts) => turnTo({ subject: Math.round(ts), at: Math.round(ts) });
  const showRecording = (recording) => turnTo({ subject: recording.ts, recording });

  function caption(isLive) {
    const { at, recording, subject } = wanted;
    if (ecg.subject !== subject) return h("span.quiet", "Loading…");
    if (ecg.fault) return h("span.fault", `The ECG could not be fetched. ${ecg.fault}`);
    if (recording) return h("strong", `Handheld recording, ${moment(recording.ts, true)}: ${rhythmName(recording.rhythm)}`);
    if (!ecg.value) return h("span.quiet", at ? `No ECG is kept of ${moment(at, true)}.` : "No continuous ECG.");
    if (at) return h("strong", `Recorded ${moment(at, true)}`);
    return isLive ? h("strong.link.up", "Live") : h("strong.age.old", `Not live: ended ${moment(newest.end, true)}, ${ago(newest.end)}`);
  }

  function draw() {
    const { subject, at } = wanted;
    const [trace, arrived, moving] = [ecg.value, ecg.subject === subject, wanted === NEWEST];
    const isLive = moving && !ecg.fault && !live.lost && !live.interrupted && now() - newest.came < LIVE_FOR;
    const button = (text, onclick) => h("button", { key: text, onclick }, text);
    show(head,
      caption(isLive),
      h("div.actions",
        at && [button("‹ 30 s", () => showTime(at - REACH)), button("30 s ›", () => showTime(Math.min(at + REACH, now())))],
        moving ? arrived && trace && button("Measure", () => showTime(endOf(trace) - 5 * SECOND)) : button("Newest", () => turnTo(NEWEST))));
    paper.element.hidden = !trace;
    paper.element.classList.toggle("stopped", !arrived || (moving && !isLive));
    if (trace && arrived) paper.show(trace, { subject, at, moving });
  }

  return { element, load, draw, showTime, showRecording, at: () => wanted.at ?? null, recording: () => wanted.recording?.ts };
}
