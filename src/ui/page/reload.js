// A reload reads the page's address when it begins. If the page changes its address before the reload ends, Chromium
// opens the old address and drops the history's entry. So the tab keeps a spare of that entry.

/** @import { Entry } from "./history.js" */

const KEY = "retrystorm.spare";

/**
 * To be called just before the address changes.
 * @param {Entry} entry
 * @returns {void}
 */
export function keepSpare(entry) {
  try {
    sessionStorage.setItem(KEY, JSON.stringify({ oldAddress: location.href, entry }));
  } catch {
    // A sandboxed preview has no storage. The history still holds the entry for any other reload.
  }
}

/**
 * Puts the entry back, if the reload that opened this page has dropped it.
 * @returns {void}
 */
export function recoverEntry() {
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  if (navigation?.type !== "reload" || history.state !== null) return;
  const spare = readSpare();
  if (spare?.oldAddress === location.href) history.replaceState(spare.entry, "");
}

/** @returns {{ oldAddress: string, entry: Entry } | null} */
function readSpare() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? "null");
  } catch {
    return null;
  }
}
