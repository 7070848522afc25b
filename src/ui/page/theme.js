// Light and dark: as the system has it, until the user chooses.

import { byId } from "./dom.js";

const KEY = "retrystorm.theme";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const classes = document.documentElement.classList;

/** @returns {void} */
export function startTheme() {
  const apply = () => setDark((storage()?.getItem(KEY) ?? (systemIsDark.matches ? "dark" : "light")) === "dark");
  apply();
  systemIsDark.onchange = apply;
  byId("theme").onclick = () => {
    const isDark = !classes.contains("dark");
    setDark(isDark);
    storage()?.setItem(KEY, isDark ? "dark" : "light");
  };
}

/**
 * @param {boolean} isDark
 * @returns {void}
 */
function setDark(isDark) {
  classes.toggle("dark", isDark);
  byId("theme").textContent = isDark ? "Light" : "Dark";
  dispatchEvent(new Event("themechange"));
}

/** @returns {Storage | null} None where the page is a sandboxed preview, as of an attachment. */
function storage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}
