// The steps from an empty service to a running programme.

import { get } from "../api.js";
import { h, show } from "../dom.js";
import { empty, tag } from "../parts.js";

const STEPS = [
  ["site", "admin/site", "Describe the site", "Its time zone, and whether patients are on a ward or at home. A ward patient who sends nothing is paged for within minutes."],
  ["users", "admin/users", "Add your nurses and physicians", "Each gets a link with which to sign in."],
  ["teams", "admin/teams", "Form teams, and give them rotas", "A team sees its own patients. Without a rota, all its members are paged at all hours."],
  ["pagers", "admin/pagers", "Add pagers, and send each a test", "Without one, an alert is only shown on this page."],
  ["patients", "import", "Import your patients", "From a spreadsheet. You can also enrol them one by one on the ward."],
  ["devices", "admin/devices", "Add devices, and lend them", "Each gets a login, which it keeps when it moves to another patient."],
];

export function guideView() {
  let progress = null;
  const element = h("section.card.guide");

  function draw() {
    if (!progress) return show(element, empty("Loading…"));
    const { done, without_pager } = progress;
    const next = STEPS.find(([name]) => !done[name]);
    const step = (each) => {
      const [name, address, title, why] = each;
      return h("li", { key: name, class: done[name] && "done" },
        h("div.line", h("a", { href: `#/${address}` }, title), done[name] ? tag("Done") : each === next && tag("Next", "next")),
        h("p.quiet", why),
        name === "pagers" && done.pagers && without_pager.length > 0 && h("p.fault", `No pager reaches ${without_pager.join(", ")}.`));
    };
    show(element, h("h2", next ? "Set up your programme" : "Your programme is set up"), h("ol", STEPS.map(step)));
  }

  return { element, draw, load: async () => (progress = await get("settings/progress")) };
}
