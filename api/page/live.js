// Keeps the page fresh, and knows when it is not.

import { get, health } from "./api.js";

const POLL = 2000;
const SHORTEST_REST = 300; // A burst of alerts becomes a few requests.
const LOST_AFTER = 8000;
const CANDIDATES = 20;

export const live = {
  /** Counts of patients and alerts. */
  ward: null,
  /** The one or two alerts for the strip. */
  gravest: [],
  problems: [],
  /** The service answers, but takes no readings in. */
  interrupted: false,
  streamBroken: false,
  /** What is on screen could not be renewed. */
  lost: false,
  fault: null,
  /** By this device's clock. */
  heard: Date.now(),
};

let skew = 0;
let due = true;
let wake = () => {};

/** The service's time, so that ages are right on a device whose clock is not. */
export const now = () => Date.now() + skew;
export const lastHeard = () => live.heard + skew;

export function refresh() {
  due = true;
  wake();
}

/** Calls `load` and then `draw` for ever, one round at a time, so that an old answer never replaces a newer one. */
export async function keepFresh(load, draw) {
  const noticeLoss = () => {
    if (!live.lost && (document.hidden || Date.now() - live.heard < LOST_AFTER)) return;
    live.lost = true;
    draw();
  };
  setInterval(noticeLoss, 1000);
  document.addEventListener("visibilitychange", () => (noticeLoss(), refresh()));
  addEventListener("online", refresh);
  for (;;) {
    due = false;
    const results = await Promise.allSettled([loadWard(), loadHealth(), load()]);
    const failed = results.find((result) => result.status === "rejected");
    Object.assign(live, { lost: Boolean(failed), fault: failed?.reason }, !failed && { heard: Date.now() });
    try {
      draw();
    } catch (error) {
      reportError(error);
    }
    await new Promise((resume) => {
      const rested = Date.now() + SHORTEST_REST;
      wake = () => setTimeout(resume, rested - Date.now());
      setTimeout(resume, due ? SHORTEST_REST : POLL);
    });
  }
}

async function loadHealth() {
  Object.assign(live, await health());
}

async function loadWard() {
  const ward = await get("ward");
  skew = Date.parse(ward.now) - Date.now();
  Object.assign(live, { ward, gravest: await gravest(ward) });
}

/**
 * The gravest alert that waits for an answer. One that is acknowledged, muted or paused is shown as well if it is graver
 * still, or as grave and the only one of the two that is active. So neither hides the other.
 */
async function gravest(ward) {
  let answered = null;
  for (const priority of ["high", "medium", "low"]) {
    const states = [
      ward.unacknowledged && ward[priority] && { active: true, acknowledged: false },
      priority !== "low" && ward[priority] && { active: true, acknowledged: true },
      ward.unacknowledged && { active: false, acknowledged: false },
    ];
    const pages = await Promise.all(states.filter(Boolean).map((state) => get("alerts", { ...state, priority, limit: CANDIDATES })));
    const alerts = pages.flatMap((page) => page.items);
    const waiting = alerts.find((alert) => !alert.acknowledged && !alert.muted_until);
    if (waiting && answered) return [answered, waiting];
    if (waiting) return [waiting, !waiting.active && alerts.find((alert) => alert.active)].filter(Boolean);
    answered ??= alerts[0];
  }
  return answered ? [answered] : [];
}
