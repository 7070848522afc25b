// Gives the value of every curve under the pointer. It reads two more attributes of a mark:
//
//   data-name   what its curve is called
//   data-layer  it is stacked on the next such mark, so its own value is the difference

/** How many pixels past its end a curve still answers. */
const SLACK = 4;
/** Values are written to five digits, so two places this close along an axis are one. */
const SAME_PLACE = 2e-4;
const MOST_READINGS = 12;

/**
 * The panel under the pointer, and how far across and up its plot the pointer is, from 0 to 1.
 * @param {SVGSVGElement} svg
 * @param {PointerEvent} event
 * @returns {{panel: Panel, across: number, up: number} | undefined}
 */
function pointedAt(svg, event) {
  for (const group of all(svg, "[data-panel]")) {
    /** @type {Panel} */
    const panel = JSON.parse(group.dataset.panel ?? "");
    const { left, top, right, bottom } = panel.plot;
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(group.getScreenCTM()?.inverse());
    const x = point.x / FINE;
    const y = point.y / FINE;
    if (x > left - SLACK && x < right + SLACK && y > top - SLACK && y < bottom + SLACK) {
      const across = Math.min(Math.max((x - left) / (right - left), 0), 1);
      return { panel, across, up: (bottom - y) / (bottom - top) };
    }
  }
}

/**
 * The value of a curve as it is drawn, so far `across` its panel.
 * @param {Panel} panel
 * @param {Pair[]} curve
 * @param {number} across
 * @returns {number | undefined}
 */
function valueOnCurve(panel, curve, across) {
  const slack = SLACK / (panel.plot.right - panel.plot.left);
  const shares = curve.map(([x]) => shareOf(panel.x, x));
  if (!(across >= shares[0] - slack && across <= shares[shares.length - 1] + slack)) return undefined;
  // A sweep has no value between its points, nor at one where the row ran away.
  if (panel.x.stops) return curve.find((_, index) => Math.abs(shares[index] - across) < SAME_PLACE)?.[1];
  const next = shares.findIndex((share) => share > across);
  if (next === 0) return curve[0][1];
  if (next < 0) return curve[curve.length - 1][1];
  const along = (across - shares[next - 1]) / (shares[next] - shares[next - 1]);
  const from = curve[next - 1][1];
  const to = curve[next][1];
  return panel.y.log && from > 0 && to > 0 ? from * (to / from) ** along : from + (to - from) * along;
}

/**
 * @param {SVGSVGElement} svg
 * @param {Panel} panel
 * @param {number} across
 * @returns {{name: string, value: number, height: number}[]} `height` is where it is drawn.
 */
function readingsOf(svg, panel, across) {
  const readings = [];
  let below = 0;
  // The lowest layer is drawn last.
  for (const mark of all(svg, `[data-in="${panel.number}"][data-name]`).reverse()) {
    const curve = valuesOf(mark).filter(([, y]) => Number.isFinite(y));
    const height = valueOnCurve(panel, curve, across);
    if (height === undefined) continue;
    const isLayer = mark.dataset.layer !== undefined;
    readings.unshift({ name: mark.dataset.name ?? "", value: isLayer ? Math.max(height - below, 0) : height, height });
    if (isLayer) below = height;
  }
  return readings;
}

/**
 * The value so far `across` an axis; or the nearest name, or the nearest value that was simulated.
 * @param {Axis} axis
 * @param {number} across
 * @returns {number}
 */
function nearestValue(axis, across) {
  /** @type {(value: number) => number} */
  const distance = (value) => Math.abs(shareOf(axis, value) - across);
  if (axis.stops) return axis.stops.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  return axis.names ? Math.round(valueAt(axis, across)) : valueAt(axis, across);
}

/**
 * The lines of the readout; none if the pointer is not over a curve's panel.
 * @param {SVGSVGElement} svg
 * @param {PointerEvent} event
 * @returns {string[]}
 */
function readout(svg, event) {
  const pointed = pointedAt(svg, event);
  if (!pointed) return [];
  const { panel, up } = pointed;
  const x = nearestValue(panel.x, pointed.across);
  const readings = readingsOf(svg, panel, shareOf(panel.x, x));
  if (readings.length === 0) return [];
  /** @type {(reading: {height: number}) => number} */
  const distance = ({ height }) => Math.abs(shareOf(panel.y, height) - up);
  const nearest = [...readings].sort((a, b) => distance(a) - distance(b)).slice(0, MOST_READINGS);
  const lines = readings.filter((reading) => nearest.includes(reading));
  return [
    `${panel.x.name}: ${show(panel.x, x)}`,
    ...lines.map(({ name, value }) => `${name}: ${show(panel.y, value)}`),
  ];
}
