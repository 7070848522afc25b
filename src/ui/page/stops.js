// The values at which a slider stops: round numbers around the present one, in its own unit.

/** @import { Quantity } from "./protocol.js" */

const ROUND_NUMBERS = [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
/** A slider reaches this many times higher and lower. */
const REACH = 30;
/** Where a slider is centred when its key has no number, as with `unlimited`. */
const USUAL = { count: "10", duration: "1s", rate: "10/s", share: "0.5", number: "2" };

/**
 * @param {string} value Such as `250ms`, `10/5s` or `1,000`.
 * @returns {{ number: number, unit: string } | null}
 */
function split(value) {
  const parts = /^(\d*\.?\d+(?:e\d+)?)( ?[a-z%]*(?:\/.*)?)$/i.exec(value.replace(/(?<=\d)[,_](?=\d{3})/g, ""));
  return parts && { number: Number(parts[1]), unit: parts[2] };
}

/**
 * A slider would jump far from a number that it cannot read, such as `1m30s`.
 * @param {string} value
 * @returns {boolean}
 */
export function canSlide(value) {
  return split(value) !== null || !/\d/.test(value);
}

/**
 * @param {string | null} value
 * @param {Quantity} quantity
 * @returns {string[]} In order. They include `value` if it is a number.
 */
export function stopsAround(value, quantity) {
  const own = split(value ?? "");
  const { number, unit } = (own?.number ? own : split(USUAL[quantity.kind])) ?? { number: 1, unit: "" };
  const isPlain = unit === "";
  const isAllowed = (/** @type {number} */ stop) =>
    !isPlain ||
    (stop >= (quantity.minimum ?? 0) &&
      stop <= (quantity.maximum ?? stop) &&
      (quantity.kind !== "count" || Number.isInteger(stop)));

  const round = quantity.kind === "share" ? hundredths(unit === "%" ? 100 : 1) : roundNumbersNear(number);
  const numbers = [...new Set([...round.filter(isAllowed), ...(own ? [own.number] : [])])];
  numbers.sort((low, high) => low - high);
  return numbers.map((stop) => (value && stop === own?.number ? value : `${stop}${unit}`));
}

/**
 * @param {number} whole
 * @returns {number[]}
 */
function hundredths(whole) {
  return Array.from({ length: 101 }, (_, part) => (part * whole) / 100);
}

/**
 * @param {number} centre
 * @returns {number[]}
 */
function roundNumbersNear(centre) {
  const power = Math.floor(Math.log10(centre));
  const numbers = [-2, -1, 0, 1, 2].flatMap((shift) =>
    ROUND_NUMBERS.map((digits) => Number(`${digits}e${power + shift}`)),
  );
  // People choose small counts, such as of attempts, one by one.
  return [...numbers, 7, 9].filter((number) => number >= centre / REACH && number <= centre * REACH);
}
