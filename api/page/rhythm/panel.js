// A patient's rhythm: their ECG, its timeline and counts, AF burden by day, and handheld recordings.

import { LETHAL, currentRhythm, hasRhythm, rhythmName } from "./current.js";
import { h, show } from "../dom.js";
import { now, refresh } from "../live.js";
import { choices, facts } from "../parts.js";
import { Renewed } from "./renewed.js";
import { rhythmTimeline } from "./timeline.js";
import { ecgViewer } from "./viewer.js";
import { DAY, HOUR, MINUTE, NONE, SECOND, date, duration, moment } from "../words.js";

const SPANS = [[HOUR, "1 h"], [4 * HOUR, "4 h"], [DAY, "24 h"], [7 * DAY, "7 d"]];
const DAYS = 14;
const MOST_LISTED = 50;

export function rhythmPanel(id) {
  let span = HOUR;
  let patient = null;
  let news = null;

  const [period, fortnight] = [new Renewed(), new Renewed()];
  const viewer = ecgViewer(id, draw);
  const timeline = rhythmTimeline(viewer.showTime);
  const [title, tools, figures] = [h("div.tools"), h("div.over"), h("div.figures")];
  const element = h("section.card.flush.rhythm-panel", { "aria-label": "Rhythm", hidden: true },
    title, h("div.inside", viewer.element, tools, timeline.element, figures));

  /** Nothing waits for it: the counts come from the series store, whose outage must not hold up the alerts. */
  function load(latest, retractions) {
    patient = latest;
    if (!hasRhythm(patient)) return;
    const before = news;
    news = JSON.stringify([patient.last_recording_ts, retractions]);
    if (news !== before) for (const summary of [period, fortnight]) summary.expire();
    const [path, timezone] = [`patients/${id}/rhythm`, Intl.DateTimeFormat().resolvedOptions().timeZone];
    const midnight = new Date(now() - (DAYS - 1) * DAY).setHours(0, 0, 0, 0);
    const loads = [
      viewer.load(),
      period.renew(span, span > DAY ? MINUTE : 10 * SECOND, path, { from: Math.round(now() - span) }),
      fortnight.renew(midnight, MINUTE, path, { from: midnight, timezone, episodes: false }),
    ];
    for (const loading of loads) loading.then(draw);
  }

  function draw() {
    element.hidden = !hasRhythm(patient);
    if (element.hidden) return;
    show(title, h("div.line", h("h2", "Rhythm"), currentRhythm(patient, rhythmName)), patient.known_af && h("span.tag", "Known AF"));
    viewer.draw();
    const fault = period.fault ?? fortnight.fault;
    show(tools,
      choices("Period of the rhythm", SPANS, span, (chosen) => ((span = chosen), draw(), refresh())),
      fault ? h("span.fault", `The rhythm is not up to date. ${fault}`) : h("small", "Choose a time to see its ECG"));
    const summary = patient.rhythm && period.value;
    const episodes = summary?.episodes.map(({ rhythm, from_ts, to_ts }) => ({ rhythm, from: Date.parse(from_ts), to: Date.parse(to_ts) }));
    [tools.hidden, timeline.element.hidden] = [!patient.rhythm && !fault, !summary];
    if (summary) timeline.draw({ from: now() - period.subject, to: now(), episodes, at: viewer.at() });
    const last = `last ${SPANS.find(([length]) => length === period.subject)?.[1]}`;
    show(figures,
      summary && part(`Counts, ${last}`, counts(summary)),
      summary && part(`Episodes, ${last}`, episodeList(episodes)),
      fortnight.value?.days.length > 0 && part("AF burden by day", burdens(fortnight.value.days)),
      fortnight.value?.recordings.length > 0 && part(`Handheld recordings, last ${DAYS} d`, recordingList(fortnight.value.recordings)));
  }

  function entry(key, chosen, open, ...content) {
    const onclick = () => open().then(() => viewer.element.scrollIntoView({ block: "nearest" }));
    return h("li", { key }, h("button", { "aria-pressed": chosen, onclick }, content));
  }

  /** The lethal ones come first, so that a run of AF cannot push them off the list. */
  function episodeList(episodes) {
    const of = (rhythms) => episodes.filter((episode) => rhythms.includes(episode.rhythm)).reverse();
    const listed = [...of(LETHAL), ...of(["af"])];
    const row = ({ rhythm, from, to }) => entry(from, from === viewer.at(), () => viewer.showTime(from),
      h("time", moment(from, true)), h("span", rhythmName(rhythm)), h("small", duration(to - from)));
    if (!listed.length) return h("p.quiet", "No AF, VT, VF or asystole was read.");
    return h("ul.entries", listed.slice(0, MOST_LISTED).map(row), listed.length > MOST_LISTED && h("li.quiet", `and ${listed.length - MOST_LISTED} more`));
  }

  function recordingList(recordings) {
    const row = (recording) => entry(recording.ts, recording.ts === viewer.recording(), () => viewer.showRecording(recording),
      h("time", moment(recording.ts, true)), h("span", rhythmName(recording.rhythm)));
    return h("ul.entries", recordings.map(row).reverse());
  }

  return { element, load, draw };
}

const part = (title, content) => h("div", { key: title }, h("h3", title), content);
const lasting = (seconds) => duration(seconds * SECOND);

/** None and all are findings in themselves, so nothing else is rounded to them. */
function share(part) {
  if (part === null) return NONE;
  if (part === 0 || part === 1) return `${part * 100}%`;
  return part < 0.001 ? "<0.1%" : part > 0.999 ? ">99.9%" : `${(part * 100).toFixed(1)}%`;
}

function counts({ readable_seconds, af_burden, beats, ventricular_beats, ventricular_runs, pauses }) {
  const number = (value) => value.toLocaleString("en");
  return facts([
    ["Readable", lasting(readable_seconds)],
    ["AF burden", share(af_burden)],
    ["Beats", number(beats)],
    ["Ventricular beats", [number(ventricular_beats), ventricular_beats > 0 && h("small", ` ${share(ventricular_beats / beats)}`)]],
    ["Ventricular runs, 3 beats or more", number(ventricular_runs)],
    ["Pauses, 3 s or more", number(pauses)],
  ]);
}

/** With the time that was readable, since all of ten minutes is not all of a day. */
function burdens(days) {
  const row = ({ date: day, af_burden, readable_seconds }) => h("li", { key: day },
    h("time", date(`${day}T12:00`)),
    h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": true }, h("rect", { width: af_burden ?? 0, height: 1 })),
    h("b", share(af_burden)),
    h("small", `of ${lasting(readable_seconds)}`));
  return h("ul.burdens", days.map(row).reverse());
}
