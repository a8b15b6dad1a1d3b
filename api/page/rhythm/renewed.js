// An answer that is too large to ask for in every round.

import { get } from "../api.js";

export class Renewed {
  /** Null if there is none, which the API says with 404. */
  value = null;
  fault = null;
  /** What `value` and `fault` are about. */
  subject = null;
  #asked = { subject: null, ts: 0 };

  /** Asks if the subject has changed, or the answer is older than `keep`. A failure spoils only this part of the page. */
  async renew(subject, keep, path, parameters) {
    const last = this.#asked;
    if (subject === last.subject && (last.pending || (!this.fault && Date.now() - last.ts < keep))) return;
    const asked = (this.#asked = { subject, ts: Date.now(), pending: true });
    const [value, error] = await get(path, parameters).then((found) => [found], (failure) => [null, failure]);
    if (asked !== this.#asked) return;
    asked.pending = false;
    this.fault = error && error.status !== 404 ? error.message : null;
    if (!this.fault || subject !== this.subject) this.value = value;
    this.subject = subject;
  }

  expire() {
    this.#asked.ts = 0;
  }
}
