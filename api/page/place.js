// A view's filters and position, kept in the address so that Back and a reload find them again.

/** The address's parameters, as text. */
export const place = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

/** Changes some of them, with no new step in the history. Null or nothing removes one. */
export function keepPlace(changes) {
  const query = new URLSearchParams(Object.entries({ ...place(), ...changes }).filter(([, value]) => value != null && value !== ""));
  history.replaceState(history.state, "", `${location.hash.split("?")[0] || "#/"}?${query}`.replace(/\?$/, ""));
}

/** Another address with the same parameters. */
export const withPlace = (address) => [address, location.hash.split("?")[1]].filter(Boolean).join("?");

// The browser would scroll back before the view has its rows again, so each step of the history has its position kept here.
const SCROLLS = "pulseward.scrolls";
const MOST_STEPS = 100;
let step = null;
history.scrollRestoration = "manual";

const scrolls = () => JSON.parse(sessionStorage.getItem(SCROLLS)) ?? [];

function keepScroll() {
  if (step) sessionStorage.setItem(SCROLLS, JSON.stringify([[step, scrollY], ...scrolls().filter(([each]) => each !== step)].slice(0, MOST_STEPS)));
}

/** Call it when the address has changed, before the view does. It gives how far this step was scrolled, unless it is new. */
export function arrive() {
  keepScroll();
  step = history.state?.step ?? Math.random();
  history.replaceState({ ...history.state, step }, "");
  return new Map(scrolls()).get(step) ?? null;
}

addEventListener("pagehide", keepScroll);
