// The tabs above the results.

import { byId } from "./dom.js";
import { follow, look, state } from "./state.js";

const TABS = ["results", "storm", "advice", "code", "fit"];

/** @returns {string} */
export function openTab() {
  return TABS.includes(state.view.tab) ? state.view.tab : TABS[0];
}

/** @returns {void} */
export function startTabs() {
  for (const tab of TABS) byId(`${tab}-tab`).onclick = () => look({ tab });
  byId("tabs").onkeydown = onKey;
  follow(() => {
    for (const tab of TABS) {
      const isOpen = tab === openTab();
      byId(tab).hidden = !isOpen;
      Object.assign(byId(`${tab}-tab`), { ariaSelected: String(isOpen), tabIndex: isOpen ? 0 : -1 });
    }
  });
}

/**
 * @param {KeyboardEvent} event
 * @returns {void}
 */
function onKey(event) {
  const place = TABS.indexOf(openTab());
  const next = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: -1 }[event.key];
  if (next === undefined || event.altKey) return;
  event.preventDefault();
  look({ tab: TABS.at(next % TABS.length) });
  byId(`${openTab()}-tab`).focus();
}
