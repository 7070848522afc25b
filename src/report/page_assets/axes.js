// Axes, as `charts/axis.rs` lays them out.

/**
 * @typedef {object} Axis
 * @property {string} name
 * @property {"seconds" | "share" | "count"} unit
 * @property {number} low
 * @property {number} high
 * @property {boolean} log
 * @property {boolean} fits Whether its range follows what is drawn.
 * @property {string[] | null} names
 * @property {number[] | null} stops The only values that were simulated, if there are such.
 */

/** @typedef {{left: number, top: number, right: number, bottom: number}} Area */
/** @typedef {{number: number, plot: Area, x: Axis, y: Axis}} Panel */
/** @typedef {[number, number]} Pair */

/**
 * How far along `value` is, from 0 to 1.
 * @param {Axis} axis
 * @param {number} value
 * @returns {number}
 */
function shareOf(axis, value) {
  const scale = axis.log ? Math.log : Number;
  const within = Math.min(Math.max(value, axis.low), axis.high);
  return (scale(within) - scale(axis.low)) / (scale(axis.high) - scale(axis.low));
}

/**
 * The reverse of `shareOf`.
 * @param {Axis} axis
 * @param {number} share
 * @returns {number}
 */
function valueAt(axis, share) {
  if (axis.log) return axis.low * (axis.high / axis.low) ** share;
  return axis.low + (axis.high - axis.low) * share;
}

/**
 * Where a pair of values is drawn, in pixels.
 * @param {Panel} panel
 * @param {Pair} values
 * @returns {Pair}
 */
function placeOf({ plot, x, y }, values) {
  return [
    plot.left + shareOf(x, values[0]) * (plot.right - plot.left),
    plot.bottom - shareOf(y, values[1]) * (plot.bottom - plot.top),
  ];
}

/**
 * The factor and the unit that suit values of about this `size`.
 * @param {Axis["unit"]} unit
 * @param {number} size
 * @returns {{factor: number, suffix: string}}
 */
function unitFor(unit, size) {
  if (unit === "share") return { factor: 100, suffix: "%" };
  if (unit === "count") return { factor: 1, suffix: "" };
  if (size >= 7200) return { factor: 1 / 3600, suffix: " h" };
  if (size >= 1000) return { factor: 1 / 60, suffix: " min" };
  if (size > 0 && size < 0.9995) return { factor: 1000, suffix: " ms" };
  return { factor: 1, suffix: " s" };
}

/**
 * The unit of the numbers on its ticks.
 * @param {Axis} axis
 * @returns {{factor: number, suffix: string}}
 */
function unitOf(axis) {
  return unitFor(axis.unit, axis.log ? Math.min(axis.high, 100) : axis.high);
}

/**
 * @param {Axis} axis
 * @returns {string}
 */
function labelOf(axis) {
  const unit = unitOf(axis).suffix.trim();
  return axis.name + (unit ? ` (${unit})` : "") + (axis.log ? ", log" : "");
}

/**
 * A value in words, to three or four digits.
 * @param {Axis} axis
 * @param {number} value
 * @returns {string}
 */
function show(axis, value) {
  if (axis.names) return axis.names[Math.round(value)] ?? "";
  const { factor, suffix } = unitFor(axis.unit, value);
  const scaled = value * factor;
  return scaled.toLocaleString("en", { maximumSignificantDigits: scaled >= 99 ? 4 : 3 }) + suffix;
}

/**
 * Up to about `most` round values, each with its label.
 * @param {Axis} axis
 * @param {number} most
 * @returns {{value: number, label: string}[]}
 */
function ticksOf(axis, most) {
  const { factor } = unitOf(axis);
  const low = axis.low * factor;
  const high = axis.high * factor;
  const ticks = axis.log ? logarithmicTicks(low, high) : evenTicks(high, Math.max(most, 3));
  /** @type {Intl.NumberFormatOptions} */
  const format = { notation: high >= 10_000 ? "compact" : "standard", maximumSignificantDigits: 3, useGrouping: false };
  return ticks.map((tick) => ({ value: tick / factor, label: tick.toLocaleString("en", format).replace("K", "k") }));
}

/**
 * @param {number} high
 * @param {number} most
 * @returns {number[]}
 */
function evenTicks(high, most) {
  const power = 10 ** Math.floor(Math.log10(high / most));
  const step = [1, 2, 5].map((digit) => digit * power).find((length) => high / length < most) ?? 10 * power;
  return Array.from({ length: Math.floor(high / step) + 1 }, (_, index) => index * step);
}

/**
 * @param {number} low
 * @param {number} high
 * @returns {number[]}
 */
function logarithmicTicks(low, high) {
  let digits = [1, 1.5, 2, 3, 4, 5, 6, 8];
  if (high / low >= 6) digits = [1, 2, 5];
  if (high / low >= 300) digits = [1];
  const powers = Array.from({ length: 28 }, (_, index) => 10 ** (index - 9));
  return powers.flatMap((power) => digits.map((digit) => digit * power)).filter((tick) => tick >= low && tick <= high);
}
