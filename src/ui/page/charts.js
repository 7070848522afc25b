// A chart with its downloads.

/** @import { Chart } from "./protocol.js" */
import { button, make } from "./dom.js";
import { download } from "./downloads.js";

/** Pixels of a PNG to each pixel of the page. */
const PNG_SCALE = 2;

/**
 * @param {Chart} chart
 * @param {Element} [figure] One to fill again, which keeps its height and so the place of all below it.
 * @returns {Element}
 */
export function chartFigure(
  chart,
  figure = make("figure", {}, make("div", { className: "drawing" }), make("figcaption", { className: "buttons" })),
) {
  const [drawing, caption] = figure.children;
  drawing.innerHTML = chart.svg;
  const svg = () => new Blob([chart.svg], { type: "image/svg+xml" });
  /** @type {(format: string, save: () => unknown) => HTMLElement} */
  const saveButton = (format, save) =>
    button(format, save, { className: "quiet", ariaLabel: `Download ${chart.title} as ${format}` });
  caption.replaceChildren(
    saveButton("SVG", () => download(svg(), `${chart.name}.svg`)),
    saveButton("PNG", async () => download(await toPng(svg()), `${chart.name}.png`)),
  );
  return figure;
}

/**
 * @param {Blob} svg
 * @returns {Promise<Blob>}
 */
async function toPng(svg) {
  const image = make("img", { src: URL.createObjectURL(svg) });
  await image.decode();
  const canvas = new OffscreenCanvas(PNG_SCALE * image.width, PNG_SCALE * image.height);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}
