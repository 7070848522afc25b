// The ways to start from one's own situation: a short form for each, or one's own files.

/** @import { FormField, Situation } from "./situations.js" */
import { byId, find, make } from "./dom.js";
import { chooseFiles } from "./files.js";
import { SITUATIONS } from "./situations.js";
import { follow, openScenario, state } from "./state.js";

const dialog = find("situation", HTMLDialogElement);
const form = find("situation-form", HTMLFormElement);

/** @returns {void} */
export function startWaysIn() {
  for (const id of ["ways-in", "gallery-ways-in"]) {
    const forms = SITUATIONS.map((situation) => card(situation.title, situation.example, () => ask(situation)));
    byId(id).append(...forms, card("My own files", "Traces, configs, a log or a scenario", chooseFiles));
  }
  byId("close-situation").onclick = () => dialog.close();
  // Once the user has a scenario of their own, these are under Scenarios.
  follow(() => {
    byId("ways-in").hidden = state.scenario.name !== "herd";
  });
}

/**
 * @param {string} title
 * @param {string} example
 * @param {() => void} onclick
 * @returns {HTMLElement}
 */
function card(title, example, onclick) {
  return make(
    "button",
    { type: "button", onclick },
    make("b", {}, title),
    make("span", { className: "caption" }, example),
  );
}

/**
 * @param {Situation} situation
 * @returns {void}
 */
function ask({ name, title, questions, write }) {
  find("gallery", HTMLDialogElement).close();
  const fields = questions.map(fieldFor);
  byId("situation-title").textContent = title;
  byId("situation-questions").replaceChildren(
    ...fields.map((field, place) => make("label", {}, make("span", {}, questions[place].label), field)),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    // A number field also takes forms such as 1e3 and .5, which TOML does not.
    const answers = fields.map(({ name, type, value }) => [name, type === "number" && value ? String(+value) : value]);
    for (const [place, question] of questions.entries()) question.value = fields[place].value;
    dialog.close();
    openScenario({ name, text: write(Object.fromEntries(answers)), files: {} });
    scrollTo(0, 0);
    byId("main").focus();
  };
  dialog.showModal();
  fields[0].focus();
}

/**
 * @param {FormField} question
 * @returns {HTMLInputElement | HTMLSelectElement}
 */
function fieldFor({ name, value, choices, least, ifEmpty }) {
  if (choices) {
    return make("select", { name }, ...choices.map(([own, label]) => new Option(label, own, false, own === value)));
  }
  const bounds = least === undefined ? { min: "0.001", step: "any" } : { min: String(least), step: "1" };
  return make("input", { name, type: "number", value, required: !ifEmpty, placeholder: ifEmpty ?? "", ...bounds });
}
