// Redraws a chart without some of its policies, from the attributes that `charts/` puts on its groups:
//
//   data-policy        it goes with this policy
//   data-panel         the plot area and axes of a panel
//   data-in            the number of the panel that it belongs to
//   data-part          the ticks or the label of an axis
//   data-at            the values of a mark: the corners of its shape, or the places of its dots
//   data-pin           the mark keeps its shape, and moves with its one value
//   data-figure        the value that a label beside a bar states
//   data-guide         the axis keeps this mark in view, though it is no policy's
//   data-cells         its children fill a grid
//   data-legend        its children, each with a `data-entry`, fill lines
//   data-safe-without  it is shown only when all these policies are hidden

/** A chart's own units in one pixel. */
const FINE = 8;

/**
 * @param {Element} root
 * @param {string} selector
 * @returns {SVGGraphicsElement[]}
 */
function all(root, selector) {
  return /** @type {SVGGraphicsElement[]} */ ([...root.querySelectorAll(selector)]);
}

/**
 * @param {SVGElement} mark
 * @returns {Pair[]}
 */
function valuesOf(mark) {
  const pairs = (mark.dataset.at ?? "").split(" ").filter(Boolean);
  return pairs.map((pair) => /** @type {Pair} */ (pair.split(",").map(Number)));
}

/**
 * @param {SVGSVGElement} svg
 * @returns {Map<string | undefined, Panel>} By number.
 */
function panelsOf(svg) {
  const panels = all(svg, "[data-panel]").map((group) => JSON.parse(group.dataset.panel ?? ""));
  return new Map(panels.map((panel) => [String(panel.number), panel]));
}

/**
 * @param {Element} element
 * @param {Record<string, number>} lengths In pixels.
 * @returns {void}
 */
function setLengths(element, lengths) {
  for (const [name, pixels] of Object.entries(lengths)) element.setAttribute(name, (pixels * FINE).toFixed());
}

/**
 * @param {Element} shape
 * @param {Pair[]} places
 * @returns {void}
 */
function setPoints(shape, places) {
  shape.setAttribute("points", places.map(([x, y]) => `${(x * FINE).toFixed()},${(y * FINE).toFixed()}`).join(" "));
}

/**
 * @param {Element} element
 * @param {number} right
 * @param {number} down
 * @returns {void}
 */
function move(element, right, down) {
  const earlier = element.getAttribute("transform") ?? "";
  element.setAttribute("transform", `translate(${right * FINE} ${down * FINE}) ${earlier}`);
}

/**
 * Changes a chart that is on the page, and has not been changed before.
 * @param {SVGSVGElement} svg
 * @param {Set<string>} hidden The numbers of policies.
 * @returns {void}
 */
function redraw(svg, hidden) {
  const before = reachOf(svg);
  const gone = all(svg, "[data-policy]").filter((group) => hidden.has(group.dataset.policy ?? ""));
  const cells = new Map(all(svg, "[data-cells]").map((grid) => [grid, [...grid.children]]));
  for (const group of gone) group.remove();
  for (const band of all(svg, "[data-safe-without]")) {
    /** @type {number[]} */
    const failing = JSON.parse(band.dataset.safeWithout ?? "");
    if (failing.every((policy) => hidden.has(String(policy)))) band.removeAttribute("display");
    else band.remove();
  }
  if (gone.length === 0) return;
  fitAxes(svg, before, reachOf(svg));
  for (const legend of all(svg, "[data-legend]")) closeUpLegend(svg, legend);
  for (const [grid, children] of cells) closeUpCells(svg, grid, children);
}

/**
 * The least value above zero and the greatest that are drawn on each axis. Panels with equal axes share them.
 * @param {SVGSVGElement} svg
 * @returns {Map<string, Pair>}
 */
function reachOf(svg) {
  const panels = panelsOf(svg);
  /** @type {Map<string, Pair>} */
  const reach = new Map();
  for (const mark of all(svg, "[data-policy] [data-at], [data-guide]")) {
    const panel = /** @type {Panel} */ (panels.get(mark.dataset.in));
    const values = valuesOf(mark);
    for (const [side, axis] of [panel.x, panel.y].entries()) {
      const key = JSON.stringify(axis);
      let [least, most] = reach.get(key) ?? [Number.POSITIVE_INFINITY, 0];
      for (const value of values.map((pair) => pair[side]).filter((value) => value > 0 && Number.isFinite(value))) {
        least = Math.min(least, value);
        most = Math.max(most, Math.min(value, axis.high));
      }
      reach.set(key, [least, most]);
    }
  }
  return reach;
}

/**
 * Shrinks each axis as what is drawn on it has shrunk.
 * @param {SVGSVGElement} svg
 * @param {Map<string, Pair>} before
 * @param {Map<string, Pair>} after
 * @returns {void}
 */
function fitAxes(svg, before, after) {
  /** @type {(axis: Axis) => Axis} */
  const fitted = (axis) => {
    const [oldLeast, oldMost] = before.get(JSON.stringify(axis)) ?? [0, 0];
    const [least, most] = after.get(JSON.stringify(axis)) ?? [0, 0];
    if (!axis.fits || most === 0 || (most === oldMost && (least === oldLeast || !axis.log))) return axis;
    const low = axis.log && least > oldLeast ? Math.max(axis.low, least / 1.3) : axis.low;
    return { ...axis, low, high: Math.max(axis.high * (most / oldMost), low * 1.5) };
  };
  for (const group of all(svg, "[data-panel]")) {
    /** @type {Panel} */
    const old = JSON.parse(group.dataset.panel ?? "");
    const panel = { ...old, x: fitted(old.x), y: fitted(old.y) };
    if (panel.x === old.x && panel.y === old.y) continue;
    group.dataset.panel = JSON.stringify(panel);
    for (const part of all(svg, `[data-in="${panel.number}"]`)) {
      const [side, kind] = (part.dataset.part ?? "").split("-");
      const axis = side === "x" ? panel.x : panel.y;
      if (part.dataset.at !== undefined) moveMark(svg, part, old, panel);
      else if (axis === old.x || axis === old.y) continue;
      else if (kind === "ticks") drawTicks(part, panel, side === "x");
      else for (const text of all(part, "text")) text.textContent = labelOf(axis);
    }
  }
}

/**
 * @param {SVGSVGElement} svg
 * @param {SVGGraphicsElement} mark
 * @param {Panel} old
 * @param {Panel} panel
 * @returns {void}
 */
function moveMark(svg, mark, old, panel) {
  const values = valuesOf(mark);
  const places = values.map((pair) => placeOf(panel, pair));
  if (mark.dataset.pin !== undefined) {
    const [oldX, oldY] = placeOf(old, values[0]);
    const [x, y] = places[0];
    const box = mark.getBBox();
    const roomToTheRight = (svg.viewBox.baseVal.width - box.x - box.width) / FINE;
    move(mark, Math.min(x - oldX, roomToTheRight), y - oldY);
    restateFigure(mark, old.x, panel.x);
    return;
  }
  for (const shape of all(mark, "polyline, polygon")) setPoints(shape, places);
  for (const [index, dot] of all(mark, "circle").entries())
    setLengths(dot, { cx: places[index][0], cy: places[index][1] });
  for (const block of all(mark, "rect")) {
    const [[left, top], [right, bottom]] = places;
    setLengths(block, { x: left, y: top, width: Math.max(right - left, 1), height: bottom - top });
  }
}

/**
 * A figure beside a bar follows its axis into another unit of time.
 * @param {SVGElement} mark
 * @param {Axis} old
 * @param {Axis} axis
 * @returns {void}
 */
function restateFigure(mark, old, axis) {
  const { factor, suffix } = unitOf(axis);
  const figure = mark.querySelector("[data-figure]");
  if (!figure || suffix === unitOf(old).suffix) return;
  const digits = (Number(figure.getAttribute("data-figure")) * factor).toLocaleString("en", {
    maximumSignificantDigits: 3,
  });
  for (const text of all(figure, "text")) text.textContent = (text.textContent ?? "").replace(/\d.*/, digits + suffix);
}

/**
 * Replaces the ticks of an axis, with copies of its first line and label.
 * @param {SVGElement} group
 * @param {Panel} panel
 * @param {boolean} isHorizontal
 * @returns {void}
 */
function drawTicks(group, panel, isHorizontal) {
  const firstLine = group.querySelector("polyline");
  const firstText = group.querySelector("text");
  if (!firstLine || !firstText) return;
  const { left, top, right, bottom } = panel.plot;
  const ticks = isHorizontal ? ticksOf(panel.x, (right - left) / 52) : ticksOf(panel.y, (bottom - top) / 28);
  group.replaceChildren();
  let last = Number.POSITIVE_INFINITY;
  for (const { value, label } of ticks) {
    const [x, y] = placeOf(panel, [value, value]);
    const along = isHorizontal ? x : y;
    if (Math.abs(along - last) < (isHorizontal ? 9 * label.length + 6 : 15)) continue;
    last = along;
    const line = /** @type {Element} */ (firstLine.cloneNode());
    const text = /** @type {Element} */ (firstText.cloneNode());
    text.textContent = label;
    if (isHorizontal) {
      setPoints(line, [
        [x, bottom],
        [x, bottom + 4],
      ]);
      setLengths(text, { x });
    } else {
      setPoints(line, [
        [left, y],
        [right, y],
      ]);
      setLengths(text, { y: y + 1 });
    }
    group.append(line, text);
  }
}

/**
 * @param {SVGSVGElement} svg
 * @param {SVGElement} legend
 * @returns {void}
 */
function closeUpLegend(svg, legend) {
  const { room, height, gap } = JSON.parse(legend.dataset.legend ?? "");
  let x = 0;
  let y = 0;
  let lastOldY = 0;
  for (const entry of all(legend, "[data-entry]")) {
    const [oldX, oldY, width] = JSON.parse(entry.dataset.entry ?? "");
    lastOldY = oldY;
    if (!entry.querySelector("text")) continue;
    if (x > 0 && x + width > room) {
      x = 0;
      y += height;
    }
    move(entry, x - oldX, y - oldY);
    x += width + gap;
  }
  pullUpAfter(svg, legend, lastOldY - y);
}

/**
 * @param {SVGSVGElement} svg
 * @param {SVGElement} grid
 * @param {Element[]} cells As they were, with those that are gone.
 * @returns {void}
 */
function closeUpCells(svg, grid, cells) {
  const { across, width, height } = JSON.parse(grid.dataset.cells ?? "");
  const left = [...grid.children];
  for (const [place, cell] of left.entries()) {
    const old = cells.indexOf(cell);
    const rows = Math.floor(place / across) - Math.floor(old / across);
    move(cell, ((place % across) - (old % across)) * width, rows * height);
  }
  pullUpAfter(svg, grid, (Math.ceil(cells.length / across) - Math.ceil(left.length / across)) * height);
}

/**
 * Takes a height of `pixels` out of the chart, below `element`.
 * @param {SVGSVGElement} svg
 * @param {Element} element
 * @param {number} pixels
 * @returns {void}
 */
function pullUpAfter(svg, element, pixels) {
  if (pixels === 0) return;
  for (let later = element.nextElementSibling; later; later = later.nextElementSibling) move(later, 0, -pixels);
  showStrip(svg, 0, Math.round(svg.viewBox.baseVal.height / FINE - pixels));
}

/**
 * Crops the chart to what lies between two heights.
 * @param {SVGSVGElement} svg
 * @param {number} top
 * @param {number} bottom
 * @returns {void}
 */
function showStrip(svg, top, bottom) {
  const { width } = svg.viewBox.baseVal;
  const zoom = (Number(svg.getAttribute("width")) * FINE) / width;
  svg.setAttribute("height", String(Math.round((bottom - top) * zoom)));
  svg.setAttribute("viewBox", `0 ${top * FINE} ${width} ${(bottom - top) * FINE}`);
}
