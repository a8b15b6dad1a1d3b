// Requests to the service.

import { TECHNICAL, explained, withMeanings } from "./meanings.js";
import { session, signOut } from "./session.js";

const READ_TIMEOUT = 15_000;
const WRITE_TIMEOUT = 30_000;
const LARGEST_PAGE = 1000;

export class Problem extends Error {
  /** `status` is 0 when no answer came. */
  constructor(status, detail) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1));
    this.status = status;
  }

  /** Asking again would give the same answer. */
  get final() {
    return this.status >= 400 && this.status < 500 && this.status !== 408 && this.status !== 429;
  }
}

export async function request(path, parameters = {}, { headers, ...options } = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null && value !== ""));
  const address = `api/v1/${path}?${query}`.replace(/\?$/, "");
  let reply;
  try {
    reply = await fetch(address, { headers: { Authorization: `Bearer ${session.token}`, ...headers }, ...options });
  } catch {
    throw new Problem(0, "Pulseward did not answer");
  }
  if (reply.ok) return reply;
  if (reply.status === 401 && session.user) signOut();
  const problem = await reply.json().catch(() => ({}));
  const detail = problem.detail ?? `Pulseward answered with error ${reply.status}`;
  throw new Problem(reply.status, reply.status >= 500 || TECHNICAL.test(detail) ? explained(detail) : detail);
}

export async function get(path, parameters) {
  const text = await (await request(path, parameters, { signal: AbortSignal.timeout(READ_TIMEOUT) })).text();
  // A reviver would slow the long series, which hold no alerts.
  return JSON.parse(text, text.includes('"system"') ? withMeanings : undefined);
}

/** Up to `most` items of a list, and whether it has more. */
export async function list(path, parameters = {}, most = LARGEST_PAGE) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(path, { ...parameters, cursor, limit: Math.min(most - items.length, LARGEST_PAGE) });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor && items.length < most);
  return { items, more: Boolean(cursor) };
}

export async function send(method, path, body, parameters = {}) {
  const json = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const reply = await request(path, parameters, { method, signal: AbortSignal.timeout(WRITE_TIMEOUT), ...json });
  return reply.json().catch(() => null);
}

export async function download(path, parameters, filename) {
  const href = URL.createObjectURL(await (await request(path, parameters)).blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), WRITE_TIMEOUT);
}

/** What is wrong with the service, and whether that keeps readings from coming in. */
export async function health() {
  const ask = (path) => fetch(path, { signal: AbortSignal.timeout(READ_TIMEOUT) });
  const { problems } = await (await ask("healthz")).json();
  return { problems, interrupted: problems.length > 0 && !(await ask("readyz")).ok };
}
