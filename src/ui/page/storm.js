// The tab that plays one trial.

/** @import { Question, Scenario, Storm } from "./protocol.js" */
import { description, followDescription, showDiagramOf } from "./description.js";
import { playOnDiagram } from "./diagram_storm.js";
import { byId, find, offer } from "./dom.js";
import { follow, isSameScenario, look, state } from "./state.js";
import { Stage } from "./storm_stage.js";
import { Story, showTime } from "./storm_story.js";
import { openTab } from "./tabs.js";
import { startTool } from "./tool.js";

/** How long any trial takes to play at 1×. */
const FILM_MS = 20_000;

const leftChoice = find("storm-left", HTMLSelectElement);
const rightChoice = find("storm-right", HTMLSelectElement);
const pointChoice = find("storm-point", HTMLSelectElement);
const callChoice = find("storm-call", HTMLSelectElement);
const trialField = find("storm-trial", HTMLInputElement);
const scrubber = find("scrubber", HTMLInputElement);
const speedChoice = find("speed", HTMLSelectElement);

/** @type {Storm | null} */
let storm = null;
/** @type {Scenario | undefined} */
let filmed;
/** @type {Stage[]} */
let stages = [];
/** @type {Story[]} */
let stories = [];
/** How far the film has run, from 0 to 1. */
let position = 0;
/** The request for the next frame, or 0 while it is paused. */
let frame = 0;

/** @returns {void} */
export function startStorm() {
  leftChoice.onchange = () => look({ policy: leftChoice.value });
  rightChoice.onchange = () => look({ beside: rightChoice.value });
  pointChoice.onchange = () => look({ point: pointChoice.value });
  callChoice.onchange = () => look({ call: callChoice.value });
  trialField.onchange = () => trialField.reportValidity() && look({ trial: trialField.value });
  byId("play").onclick = () => (frame ? pause() : play());
  scrubber.oninput = () => {
    pause();
    position = scrubber.valueAsNumber / Number(scrubber.max);
    draw();
  };
  addEventListener("themechange", draw);
  new ResizeObserver(draw).observe(byId("stages"));
  follow(() => {
    if (openTab() !== "storm") pause();
    followCall();
  });
  followDescription(draw);
  startTool({ tab: "storm", doing: "Recording the trial…", prepare, show });
}

/** @returns {{ scenario: Scenario, question: Question }} */
function prepare() {
  const { view, scenario } = state;
  const compared = description?.compared ?? [];
  const points = description?.points ?? [];
  const left = offer(leftChoice, compared, view.policy);
  const right = offer(
    rightChoice,
    compared.filter((name) => name !== left),
    view.beside,
  );
  const point = offer(
    pointChoice,
    points.map((_, place) => String(place)),
    view.point,
    points,
  );
  rightChoice.disabled = compared.length < 2;
  byId("storm-point-label").hidden = points.length < 2;
  const trial = /^\d{1,9}$/.test(view.trial) ? Number(view.trial) : 0;
  trialField.valueAsNumber = trial;
  return { scenario, question: { ask: "storm", policies: [left, right].filter(Boolean), point: Number(point), trial } };
}

/**
 * @param {Storm} recorded
 * @returns {void}
 */
function show(recorded) {
  const isFirst = storm === null;
  storm = recorded;
  filmed = state.scenario;
  const numbers = [...new Set(recorded.plays.flatMap(({ calls }) => calls.map((call) => call.number)))];
  numbers.sort((low, high) => low - high);
  stages = recorded.plays.map((play) => new Stage(recorded, play, numbers, (number) => look({ call: String(number) })));
  byId("stages").replaceChildren(...stages.map((stage) => stage.element));
  offer(callChoice, ["", ...numbers.map(String)], state.view.call, [
    "none",
    ...numbers.map((number) => `call ${number}`),
  ]);

  const sentences = [
    recorded.stride > 1
      ? `One call in ${recorded.stride} is drawn; the counts, gauges and bars are of all.`
      : "Each dot is a call.",
    "Pick one to see why it waited. Flights are drawn slower than they are, so that they can be seen.",
    recorded.plays.some((play) => play.isCutShort)
      ? "There are too many attempts to draw, so the later ones are left out."
      : "",
  ];
  byId("storm-caption").textContent = sentences.join(" ");
  followCall();
  if (isFirst && !matchMedia("(prefers-reduced-motion)").matches) play();
}

/** @returns {void} */
function followCall() {
  callChoice.value = state.view.call;
  if (callChoice.selectedIndex < 0) callChoice.selectedIndex = 0;
  const plays = callChoice.value === "" ? [] : (storm?.plays ?? []);
  stories = plays.map((play) => new Story(play, Number(callChoice.value)));
  byId("stories").replaceChildren(...stories.map((story) => story.element));
  draw();
}

/** @returns {void} */
function play() {
  if (position >= 1) position = 0;
  byId("play").textContent = "Pause";
  let last = performance.now();
  const advance = () => {
    const now = performance.now();
    position = Math.min(1, position + ((now - last) * Number(speedChoice.value)) / FILM_MS);
    last = now;
    draw();
    if (position < 1) frame = requestAnimationFrame(advance);
    else pause();
  };
  frame = requestAnimationFrame(advance);
}

/** @returns {void} */
function pause() {
  cancelAnimationFrame(frame);
  frame = 0;
  byId("play").textContent = "Play";
}

/** @returns {void} */
function draw() {
  if (!storm) return;
  const time = position * storm.span;
  const isOfThisScenario = openTab() === "storm" && isSameScenario(state.scenario, filmed);
  showDiagramOf(isOfThisScenario && (description?.points.length ?? 0) > 1 ? storm.diagram : null);
  playOnDiagram(isOfThisScenario ? storm : null, time);
  scrubber.valueAsNumber = position * Number(scrubber.max);
  scrubber.ariaValueText = showTime(time);
  byId("clock").textContent = showTime(time);
  const followed = callChoice.value === "" ? null : Number(callChoice.value);
  for (const stage of stages) stage.draw(time, followed);
  for (const story of stories) story.mark(time);
}
