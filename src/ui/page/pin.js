// Pinning a result, and showing what has changed since.

/** @import { Figure, Figures, Row, Scenario } from "./protocol.js" */
import { byId, make } from "./dom.js";
import { Lane } from "./engine.js";
import { change, follow, state } from "./state.js";

const MOST_CHANGES = 12;
/** The engine draws charts after the figures, at some width. They are not waited for. */
const ANY_WIDTH = 600;

const card = byId("difference");
/** @type {Lane<unknown>} */
const lane = new Lane();

/** @type {{ text: string, figures: Figures } | null} */
let shown = null;
/** @type {{ text: string, rows: Row[] | null, problem?: string } | null} */
let pinned = null;

/** @returns {void} */
export function startPinning() {
  byId("pin").onclick = () => change({ pinned: shown?.text ?? state.scenario.text });
  byId("unpin").onclick = () => {
    byId("pin").focus();
    change({ pinned: null });
  };
  follow(() => {
    byId("unpin").hidden = state.pinned === null;
    if (state.pinned !== (pinned?.text ?? null)) loadPinned(state.pinned);
  });
}

/**
 * A link holds only the pinned scenario's text. Its seed gives the figures back.
 * @param {string | null} text
 * @returns {void}
 */
function loadPinned(text) {
  lane.cancel();
  const isShown = shown?.text === text && shown.figures.trials === shown.figures.allTrials;
  pinned = text === null ? null : { text, rows: isShown && shown ? shown.figures.rows : null };
  draw();
  if (text === null || isShown) return;
  lane.ask(
    { ...state.scenario, text },
    { ask: "run", width: ANY_WIDTH },
    {
      onFigures({ rows }) {
        lane.cancel();
        pinned = { text, rows };
        draw();
      },
      onProblem({ message }) {
        pinned = { text, rows: null, problem: `The pinned scenario does not run: ${message}` };
        draw();
      },
    },
  );
}

/**
 * @param {Figures} figures
 * @param {Scenario} scenario
 * @returns {void}
 */
export function showDifference(figures, scenario) {
  shown = { text: scenario.text, figures };
  draw();
}

/** @returns {void} */
export function clearDifference() {
  shown = null;
  draw();
}

/** @returns {void} */
function draw() {
  card.hidden = !pinned || !shown;
  if (!pinned || !shown) return;
  /** @type {(text: string) => HTMLElement} */
  const caption = (text) => make("p", { className: "caption" }, text);
  card.replaceChildren(make("h2", {}, "Since the pin"));
  if (pinned.text === shown.text) {
    card.append(caption("Nothing has changed yet. Change a setting to see what it does."));
  } else if (pinned.rows) {
    const meaning = caption("Pinned → now. Better and worse are said only where the two 95% intervals do not overlap.");
    card.append(changeList(shown.figures.changes ?? []), table(pinned.rows, shown.figures.rows), meaning);
  } else {
    card.append(caption(pinned.problem ?? "Running the pinned scenario…"));
  }
}

/**
 * @param {NonNullable<Figures["changes"]>} changes
 * @returns {HTMLElement}
 */
function changeList(changes) {
  const items = changes
    .slice(0, MOST_CHANGES)
    .map((one) => make("li", {}, make("code", {}, one.key), ` ${one.old ?? "not set"} → ${one.new ?? "not set"}`));
  if (changes.length > MOST_CHANGES) items.push(make("li", {}, `and ${changes.length - MOST_CHANGES} more`));
  return make("ul", { className: "changes" }, ...items);
}

/**
 * @param {Row[]} before
 * @param {Row[]} after
 * @returns {HTMLElement}
 */
function table(before, after) {
  const rows = [...after, ...before];
  const headings = [...new Set(rows.flatMap((row) => row.figures.map((figure) => figure.heading)))];
  const [old, now] = [before, after].map((side) => new Map(side.map((row) => [row.name, row.figures])));
  const lines = [...new Set(rows.map((row) => row.name))].map((name) => {
    const cells = headings.map((heading) => {
      const [was, is] = [old, now].map((side) => side.get(name)?.find((figure) => figure.heading === heading));
      const element = cell(was, is);
      element.dataset.heading = heading;
      return element;
    });
    return make("tr", {}, make("td", {}, name), ...cells);
  });
  const head = make(
    "tr",
    {},
    make("th", {}, "policy"),
    ...headings.map((heading) => make("th", { className: "number" }, heading)),
  );
  return make(
    "div",
    { className: "scroll", tabIndex: 0 },
    make("table", {}, make("thead", {}, head), make("tbody", {}, ...lines)),
  );
}

/**
 * @param {Figure | undefined} was
 * @param {Figure | undefined} is
 * @returns {HTMLElement}
 */
function cell(was, is) {
  const text = was?.text === is?.text ? (is?.text ?? "–") : `${was?.text ?? "–"} → ${is?.text ?? "–"}`;
  const element = make("td", { className: "number" }, text);
  if (!was?.interval || !is?.interval || was.text === is.text) return element;
  const hasFallen = is.interval[1] < was.interval[0];
  const hasRisen = is.interval[0] > was.interval[1];
  if (hasFallen || hasRisen) {
    const word = hasFallen === is.isLessBetter ? "better" : "worse";
    element.append(" ", make("span", { className: word }, word));
  }
  return element;
}
