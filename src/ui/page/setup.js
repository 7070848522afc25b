// What the page knows before it asks the engine anything.

/** @import { Setup } from "./protocol.js" */
import { byId, make } from "./dom.js";

/** @type {Setup} */
export const setup = JSON.parse(byId("setup").textContent ?? "");

/**
 * The colour that the charts give to a policy.
 * @param {number} place Among the compared policies.
 * @returns {HTMLElement}
 */
export function swatch(place) {
  const { light, dark } = setup.palettes;
  const element = make("span", { className: "swatch" });
  element.style.background = `light-dark(${light[place % light.length]}, ${dark[place % dark.length]})`;
  return element;
}
