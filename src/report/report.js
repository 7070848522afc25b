"use strict";

function button(label, onClick) {
  const element = document.createElement("button");
  element.type = "button";
  element.textContent = label;
  element.addEventListener("click", onClick);
  return element;
}

function sortBy(header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = header.closest("table").tBodies[0];
  const compare = (a, b) => {
    const [x, y] = [a, b].map((row) => row.cells[header.cellIndex]);
    const [hasX, hasY] = [x, y].map((cell) => "value" in cell.dataset);
    if (hasX && hasY) return sign * (x.dataset.value - y.dataset.value);
    // Cells with no number go last either way.
    return hasY - hasX || sign * x.textContent.localeCompare(y.textContent, "en", { numeric: true });
  };
  body.append(...[...body.rows].sort(compare));
}

function download(address, name) {
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
}

/** The chart as it is shown, without the policies that are switched off. */
function addressOf(svg) {
  const copy = svg.cloneNode(true);
  for (const hidden of copy.querySelectorAll(".off")) hidden.remove();
  return "data:image/svg+xml;charset=utf-8," + encodeURIComponent(new XMLSerializer().serializeToString(copy));
}

async function downloadPng(svg, name) {
  const image = Object.assign(new Image(), { src: addressOf(svg) });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), { width: 2 * image.width, height: 2 * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  download(canvas.toDataURL("image/png"), name);
}

for (const header of document.querySelectorAll("th")) {
  header.replaceChildren(button(header.textContent, () => {}));
  header.addEventListener("click", () => sortBy(header));
}

for (const figure of document.querySelectorAll("figure")) {
  const [svg, name] = [figure.querySelector("svg"), figure.dataset.name];
  figure.append(
    button("Download SVG", () => download(addressOf(svg), `${name}.svg`)),
    button("Download PNG", () => downloadPng(svg, `${name}.png`)),
  );
}

const switches = document.getElementById("policies");
switches.hidden = switches.querySelectorAll("input").length < 2;
switches.addEventListener("change", ({ target }) => {
  for (const part of document.querySelectorAll(`[data-policy="${target.value}"]`)) {
    part.classList.toggle("off", !target.checked);
  }
});
