// Cuts a tall chart into strips, so that a printed page ends between two panels. It reads one more attribute:
//
//   data-break  the height at which a panel begins

/** A chart that is no taller than this, in its own pixels, stays whole. */
const TALLEST_WHOLE = 700;
/** Each strip is a copy of the whole drawing, so they are no smaller than this. */
const SHORTEST_STRIP = 250;

/**
 * @param {SVGSVGElement} svg One that is on the page.
 * @returns {SVGSVGElement[]} What to print in its place.
 */
function stripsOf(svg) {
  const height = svg.viewBox.baseVal.height / FINE;
  const fromScreen = svg.getScreenCTM()?.inverse();
  if (height <= TALLEST_WHOLE || !fromScreen) return [svg];
  // Hiding a policy may have moved a panel.
  /** @type {(mark: SVGGraphicsElement) => number} */
  const heightOf = (mark) => {
    const onScreen = new DOMPoint(0, Number(mark.dataset.break) * FINE).matrixTransform(
      mark.getScreenCTM() ?? undefined,
    );
    return Math.round(onScreen.matrixTransform(fromScreen).y / FINE);
  };
  const cuts = [0];
  for (const top of all(svg, "[data-break]")
    .map(heightOf)
    .sort((a, b) => a - b)) {
    if (top - cuts[cuts.length - 1] >= SHORTEST_STRIP) cuts.push(top);
  }
  return cuts.map((top, index) => {
    const strip = /** @type {SVGSVGElement} */ (svg.cloneNode(true));
    strip.querySelector(":scope > rect")?.setAttribute("y", String(top * FINE));
    showStrip(strip, top, cuts[index + 1] ?? height);
    return strip;
  });
}
