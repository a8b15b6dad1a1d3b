// The devices that one patient has, and has had.

import { get } from "../api.js";
import { h, show } from "../dom.js";
import { battery, contact, endButton, isOver, lendTo, misplacedNote, period } from "./loans.js";
import { facts } from "../parts.js";
import { mayAct } from "../session.js";
import { ahead } from "../words.js";

const PAST_SHOWN = 3;

export function devicesCard(patientId) {
  let loans = null;
  const element = h("section.card.devices-card", { "aria-label": "Devices", tabindex: -1 });

  function draw() {
    const current = loans?.filter((loan) => !isOver(loan)) ?? [];
    const past = loans?.filter(isOver).filter((loan, place) => loan.misplaced || (place < PAST_SHOWN && loan.from !== loan.to)) ?? [];
    show(element,
      h("div.between", h("h2", "Devices"), mayAct() && h("button", { onclick: () => lendTo(patientId) }, "Lend a device")),
      !current.length && h("p.quiet", loans ? "No device is lent to this patient." : "Loading…"),
      current.length > 0 && h("ul", { key: "current" }, current.map(row)),
      past.length > 0 && [h("h3", "Returned"), h("ul", { key: "past" }, past.map(row))]);
  }

  return {
    element,
    async load() {
      loans = (await get(`patients/${patientId}/devices`)).items;
    },
    draw,
  };
}

function row(loan) {
  return h("li", { key: loan.id },
    h("div.between",
      h("div", h("strong", loan.device), h("p.quiet", loan.tied ? "Set up for this patient only" : period(loan))),
      mayAct() && !loan.tied && endButton(loan)),
    !isOver(loan) && !ahead(loan.from) && facts([["Last contact", contact(loan)], ["Battery", battery(loan)]]),
    misplacedNote(loan));
}
