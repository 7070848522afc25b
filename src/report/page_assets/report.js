// The page's controls: sorting, hiding policies, downloads and copying.

/** Under this width, charts are swapped for their narrow drawings. */
const phone = matchMedia("screen and (max-width: 43.75rem)");
const switches = /** @type {HTMLInputElement[]} */ ([...document.querySelectorAll("#policies input")]);
const tooltip = Object.assign(document.createElement("div"), { id: "readout", role: "tooltip", hidden: true });

/**
 * @param {string} label
 * @param {(element: HTMLButtonElement) => unknown} onClick
 * @returns {HTMLButtonElement}
 */
function button(label, onClick) {
  const element = document.createElement("button");
  element.type = "button";
  element.textContent = label;
  element.addEventListener("click", () => onClick(element));
  return element;
}

/**
 * @param {HTMLTableCellElement} header
 * @returns {void}
 */
function sortBy(header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const table = /** @type {HTMLTableElement} */ (header.closest("table"));
  for (const other of table.rows[0].cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  /** @type {(a: HTMLTableRowElement, b: HTMLTableRowElement) => number} */
  const compare = (a, b) => {
    const x = a.cells[header.cellIndex];
    const y = b.cells[header.cellIndex];
    const hasX = Number("value" in x.dataset);
    const hasY = Number("value" in y.dataset);
    if (hasX && hasY) return sign * (Number(x.dataset.value) - Number(y.dataset.value));
    // Cells with no number go last either way.
    return hasY - hasX || sign * (x.textContent ?? "").localeCompare(y.textContent ?? "", "en", { numeric: true });
  };
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
}

/**
 * @param {string} address
 * @param {string} name
 * @returns {void}
 */
function download(address, name) {
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
}

/**
 * @param {string} address That of an SVG image.
 * @param {string} name
 * @returns {Promise<void>}
 */
async function downloadPng(address, name) {
  const image = Object.assign(new Image(), { src: address });
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), { width: 2 * image.width, height: 2 * image.height });
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  download(canvas.toDataURL("image/png"), name);
}

/** @returns {Set<string>} */
function hiddenPolicies() {
  return new Set(switches.filter((input) => !input.checked).map((input) => input.value));
}

/** One chart. It keeps both drawings as they came, and shows a copy without the hidden policies. */
class Figure {
  /** @param {HTMLElement} element */
  constructor(element) {
    this.frame = /** @type {HTMLElement} */ (element.querySelector(".scroll"));
    this.wide = /** @type {SVGSVGElement} */ (element.querySelector("svg"));
    this.narrow = /** @type {SVGSVGElement} */ (element.querySelector("template")?.content.querySelector("svg"));
    this.shown = this.wide;
    const name = element.dataset.name;
    element.append(
      button("Download SVG", () => download(this.address(), `${name}.svg`)),
      button("Download PNG", () => downloadPng(this.address(), `${name}.png`)),
    );
    this.frame.addEventListener("pointermove", (event) => this.onPointer(event));
    this.frame.addEventListener("pointerdown", (event) => this.onPointer(event));
    this.frame.addEventListener("pointerleave", (event) => {
      // A finger leaves as soon as it lifts, and its reading should stay.
      if (event.pointerType !== "touch") tooltip.hidden = true;
    });
  }

  /**
   * @param {boolean} isNarrow
   * @returns {void}
   */
  show(isNarrow) {
    this.shown = document.importNode(isNarrow ? this.narrow : this.wide, true);
    this.frame.classList.toggle("narrow", isNarrow);
    this.frame.replaceChildren(this.shown);
    redraw(this.shown, hiddenPolicies());
  }

  /** @returns {void} */
  showForPrint() {
    this.show(false);
    this.frame.replaceChildren(...stripsOf(this.shown));
  }

  /**
   * A download is for a document, so it is the wide drawing even on a phone.
   * @returns {string}
   */
  address() {
    this.show(false);
    const text = new XMLSerializer().serializeToString(this.shown);
    this.show(phone.matches);
    return `data:image/svg+xml;charset=utf-8,${encodeURIComponent(text)}`;
  }

  /**
   * @param {PointerEvent} event
   * @returns {void}
   */
  onPointer(event) {
    const lines = readout(this.shown, event);
    tooltip.hidden = lines.length === 0;
    tooltip.textContent = lines.join("\n");
    const furthestLeft = document.documentElement.clientWidth - tooltip.offsetWidth - 4;
    const fitsBelow = event.clientY + 16 + tooltip.offsetHeight < innerHeight;
    tooltip.style.left = `${Math.max(Math.min(event.clientX + 14, furthestLeft), 0)}px`;
    tooltip.style.top = `${event.clientY + (fitsBelow ? 16 : -16 - tooltip.offsetHeight)}px`;
  }
}

const figures = [...document.querySelectorAll("figure")].map((element) => new Figure(element));

/**
 * @param {boolean} isNarrow
 * @returns {void}
 */
function showAll(isNarrow) {
  const hidden = hiddenPolicies();
  for (const row of document.querySelectorAll("tr")) row.hidden = hidden.has(row.dataset.policy ?? "");
  for (const figure of figures) figure.show(isNarrow);
}

/**
 * The address holds the hidden policies, so that Back, a reload and a shared link all keep them.
 * @returns {void}
 */
function restore() {
  const hidden = new URLSearchParams(location.hash.slice(1)).get("hide")?.split(",") ?? [];
  for (const input of switches) input.checked = !hidden.includes(input.value);
  showAll(phone.matches);
}

/** @returns {void} */
function onSwitch() {
  const hidden = [...hiddenPolicies()];
  history.replaceState(null, "", hidden.length > 0 ? `#hide=${hidden.join(",")}` : location.pathname + location.search);
  showAll(phone.matches);
}

/**
 * A button that copies the text of `source`. Where the browser forbids that, it selects the text instead.
 * @param {string} label
 * @param {HTMLElement} source
 * @returns {HTMLButtonElement}
 */
function copyButton(label, source) {
  return button(label, async (element) => {
    try {
      await navigator.clipboard.writeText(source.textContent ?? "");
      element.textContent = "Copied";
    } catch {
      getSelection()?.selectAllChildren(source);
      element.textContent = "Selected: now copy it";
    }
    setTimeout(() => element.replaceChildren(label), 2000);
  });
}

/**
 * On a phone, warnings would push the figures off the screen.
 * @param {boolean} areFolded
 * @returns {void}
 */
function foldWarnings(areFolded) {
  document.querySelector(".warning-list")?.toggleAttribute("open", !areFolded);
}

/**
 * Scrolls to what a link in the contents names. The address stays as it is, since it holds the hidden policies.
 * @param {Event} event
 * @returns {void}
 */
function goToSection(event) {
  event.preventDefault();
  const target = document.getElementById(/** @type {HTMLAnchorElement} */ (event.currentTarget).hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
  target?.scrollIntoView();
}

/** @returns {void} */
function addReproduceButtons() {
  const command = /** @type {HTMLElement} */ (document.getElementById("command"));
  const scenario = /** @type {HTMLElement} */ (document.getElementById("scenario"));
  const address = `data:application/toml;charset=utf-8,${encodeURIComponent(scenario.textContent ?? "")}`;
  command.after(
    copyButton("Copy command", command),
    copyButton("Copy scenario", scenario),
    button("Download scenario", () => download(address, "scenario.toml")),
  );
}

for (const header of document.querySelectorAll("th")) {
  header.replaceChildren(button(header.textContent ?? "", () => {}));
  header.addEventListener("click", () => sortBy(header));
}
for (const input of switches) input.addEventListener("change", onSwitch);
document.getElementById("policies")?.toggleAttribute("hidden", switches.length < 2);
document.body.append(tooltip);
addReproduceButtons();
foldWarnings(phone.matches);
for (const link of document.querySelectorAll("nav a")) link.addEventListener("click", goToSection);
restore();
phone.addEventListener("change", () => showAll(phone.matches));
addEventListener("pageshow", (event) => event.persisted && restore());
addEventListener("hashchange", restore);
addEventListener("beforeprint", () => {
  foldWarnings(false);
  for (const figure of figures) figure.showForPrint();
});
addEventListener("afterprint", () => {
  foldWarnings(phone.matches);
  showAll(phone.matches);
});
addEventListener("scroll", () => tooltip.toggleAttribute("hidden", true));
