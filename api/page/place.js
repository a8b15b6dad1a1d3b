// A view's filters and position, kept in the address so that Back and a reload find them again.

/** The address's parameters, as text. */
export const place = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

/** Changes some of them, with no new step in the history. Null or nothing removes one. */
export function keepPlace(changes) {
  const query = new URLSearchParams(Object.entries({ ...place(), ...changes }).filter(([, value]) => value != null && value !== ""));
  history.replaceState(history.state, "", `${location.hash.split("?")[0] || "#/"}?${query}`.replace(/\?$/, ""));
}
