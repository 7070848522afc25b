// A line at the foot of the window that says what has just happened.

import { byId } from "./dom.js";

const LEAST_MS = 2500;
const MS_PER_LETTER = 60;

const notice = byId("notice");
let timer = 0;

/**
 * @param {string} text
 * @returns {void}
 */
export function announce(text) {
  notice.textContent = text;
  clearTimeout(timer);
  timer = setTimeout(() => notice.replaceChildren(), LEAST_MS + MS_PER_LETTER * text.length);
}

/**
 * @param {unknown} error
 * @returns {void}
 */
export function announceError(error) {
  announce(error instanceof Error ? error.message : String(error));
}

/**
 * @param {string} text
 * @param {string} confirmation
 * @returns {Promise<void>}
 */
export async function copy(text, confirmation) {
  try {
    await navigator.clipboard.writeText(text);
    announce(confirmation);
  } catch {
    announce("The browser does not let this page copy. Select the text, or the page's address, and copy it yourself.");
  }
}
