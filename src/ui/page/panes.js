// Opening and closing the controls and the editor.

import { byId } from "./dom.js";

/** @typedef {"controls" | "editor"} Pane */

/** @type {Pane[]} */
const PANES = ["controls", "editor"];

const fitsOne = matchMedia("(width >= 56rem)");
const fitsBoth = matchMedia("(width >= 70rem)");
const isRoomy = matchMedia("(width >= 100rem)");

/** @returns {void} */
export function startPanes() {
  for (const pane of PANES) byId(`toggle-${pane}`).onclick = () => showPane(pane, Boolean(byId(`${pane}-pane`).hidden));
  setOpen("controls", fitsOne.matches);
  setOpen("editor", isRoomy.matches);
  fitsBoth.onchange = () => {
    if (!byId("controls-pane").hidden) showPane("controls", true);
  };
}

/**
 * @param {Pane} pane
 * @param {boolean} isOpen
 * @returns {void}
 */
export function showPane(pane, isOpen) {
  setOpen(pane, isOpen);
  if (isOpen && !fitsBoth.matches) setOpen(pane === "controls" ? "editor" : "controls", false);
}

/**
 * @param {Pane} pane
 * @param {boolean} isOpen
 * @returns {void}
 */
function setOpen(pane, isOpen) {
  byId(`${pane}-pane`).hidden = !isOpen;
  byId(`toggle-${pane}`).ariaExpanded = String(isOpen);
}
