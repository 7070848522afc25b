// A chart with its downloads, which are of the chart as it is seen.

/** @import { Chart, DrawingOptions } from "./protocol.js" */
import { button, make } from "./dom.js";
import { download } from "./downloads.js";
import { announce, announceError } from "./notice.js";
import { drawAgain, savedResult } from "./saved_result.js";

/** Pixels of a PNG to each pixel of the page, unless the user has given a size. */
const PNG_SCALE = 2;

export class ChartFigure {
  #drawing = make("div", { className: "drawing" });
  #title = make("input", { type: "text" });
  #width = make("input", { type: "number", min: "1", step: "1" });
  #height = make("input", { type: "number", min: "1", step: "1" });
  /** Settles when what the user has asked for is drawn. */
  #drawn = Promise.resolve();

  /**
   * @param {Chart} chart
   * @param {boolean} isOfTheResult Only such a chart can be drawn again with another title and size.
   */
  constructor(chart, isOfTheResult) {
    this.chart = chart;
    const form = make(
      "div",
      { className: "toolbar", hidden: true, onchange: () => this.#onChange() },
      make("label", { className: "wide" }, "Title", this.#title),
      make("label", {}, "Width, px", this.#width),
      make("label", {}, "Height, px", this.#height),
    );
    const toggle = button(
      "Title and size",
      () => {
        form.hidden = !form.hidden;
        toggle.ariaExpanded = String(!form.hidden);
      },
      { className: "quiet", hidden: !isOfTheResult, ariaExpanded: "false" },
    );
    const saveButtons = ["SVG", "PNG"].map((format) =>
      button(format, () => this.#save(format).catch(announceError), {
        className: "quiet",
        ariaLabel: `Download ${chart.title} as ${format}`,
      }),
    );
    const buttons = make("div", { className: "buttons" }, toggle, ...saveButtons);
    this.element = make("figure", {}, this.#drawing, make("figcaption", {}, buttons, form));
    this.show(chart);
  }

  /**
   * @param {Chart} chart With its usual title and size.
   * @returns {void}
   */
  show(chart) {
    const isNew = chart !== this.chart || this.#drawing.childElementCount === 0;
    const isCustom = this.#isCustom();
    this.chart = chart;
    if (isNew || !isCustom) this.#drawing.innerHTML = chart.svg;
    const usual = this.#svg();
    this.#title.placeholder = chart.title;
    if (isNew) this.#width.placeholder = usual.getAttribute("width") ?? "";
    if (isNew) this.#height.placeholder = usual.getAttribute("height") ?? "";
    if (isCustom) this.#drawn = this.#drawn.then(() => this.#drawCustom(chart)).catch(announceError);
  }

  /**
   * @param {Chart} chart
   * @returns {Promise<void>}
   */
  async #drawCustom(chart) {
    /** @type {DrawingOptions} */
    const options = {
      chart: chart.name,
      title: this.#title.value || undefined,
      width: Math.round(Number(this.#width.value || this.#width.placeholder)),
      height: Math.round(this.#height.valueAsNumber) || undefined,
    };
    const [custom] = await drawAgain(options);
    if (custom && chart === this.chart && this.#isCustom()) this.#drawing.innerHTML = custom.svg;
  }

  /** @returns {void} */
  #onChange() {
    if (savedResult() === undefined) announce("The chart gets this title and size when a whole run has ended.");
    this.show(this.chart);
  }

  /** @returns {boolean} */
  #isCustom() {
    return [this.#title, this.#width, this.#height].some(({ value }) => value !== "");
  }

  /** @returns {SVGSVGElement} */
  #svg() {
    return /** @type {SVGSVGElement} */ (this.#drawing.querySelector("svg"));
  }

  /**
   * @param {string} format
   * @returns {Promise<void>}
   */
  async #save(format) {
    await this.#drawn;
    const svg = new Blob([asItIsSeen(this.#svg())], { type: "image/svg+xml" });
    const scale = this.#width.value || this.#height.value ? 1 : PNG_SCALE;
    download(format === "PNG" ? await toPng(svg, scale) : svg, `${this.chart.name}.${format.toLowerCase()}`);
  }
}

/**
 * The dark theme recolours a chart through the page's style sheet, which a file does not have.
 * @param {SVGSVGElement} svg
 * @returns {string}
 */
function asItIsSeen(svg) {
  const copy = /** @type {SVGSVGElement} */ (svg.cloneNode(true));
  const copies = copy.querySelectorAll("*");
  for (const [place, element] of svg.querySelectorAll("*").entries()) {
    for (const paint of ["fill", "stroke"].filter((name) => element.getAttribute(name)?.startsWith("#"))) {
      copies[place].setAttribute(paint, getComputedStyle(element).getPropertyValue(paint));
    }
  }
  return new XMLSerializer().serializeToString(copy);
}

/**
 * @param {Blob} svg
 * @param {number} scale
 * @returns {Promise<Blob>}
 */
async function toPng(svg, scale) {
  const image = make("img", { src: URL.createObjectURL(svg) });
  await image.decode();
  const canvas = new OffscreenCanvas(scale * image.width, scale * image.height);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}
