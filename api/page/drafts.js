// Text that is typed but not yet sent. It outlasts its view and a reload, but not the window or the sign-in.

import { session } from "./session.js";

/** Gives `input` what was last typed about `subject`. Call the result after changing its value by script. */
export function keepDraft(input, subject) {
  const key = `pulseward.draft.${session.user.name}/${subject}`;
  const keep = () => (input.value ? sessionStorage.setItem(key, input.value) : sessionStorage.removeItem(key));
  input.value = sessionStorage.getItem(key) ?? "";
  input.addEventListener("input", keep);
  return keep;
}
