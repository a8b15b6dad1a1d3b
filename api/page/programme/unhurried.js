// For a view that is too heavy to fetch in every round.

/** `load` fetches when `subject` is another, after `expire`, and otherwise only every so often. */
export function unhurried(every, fetch) {
  let last = null;
  let changes = 0;
  return {
    expire: () => changes++,
    async load(subject) {
      const asked = { subject, changes, at: Date.now() };
      if (last && last.subject === subject && last.changes === changes && asked.at - last.at < every) return;
      await fetch(subject);
      last = asked;
    },
  };
}
