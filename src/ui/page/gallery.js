// The shipped scenarios, by their questions.

import { byId, find, make } from "./dom.js";
import { setup } from "./setup.js";
import { openScenario } from "./state.js";

const dialog = find("gallery", HTMLDialogElement);
const search = find("gallery-search", HTMLInputElement);

/** @returns {void} */
export function startGallery() {
  byId("open-gallery").onclick = () => {
    list();
    dialog.showModal();
  };
  byId("close-gallery").onclick = () => dialog.close();
  search.oninput = list;
  search.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    // Otherwise the same key would press the button that gets the focus back.
    event.preventDefault();
    byId("questions").querySelector("button")?.click();
  };
}

/** @returns {void} */
function list() {
  const typed = search.value.trim().toLowerCase();
  /** @type {(text: string) => boolean} */
  const hasAll = (text) => typed.split(/\s+/).every((word) => text.toLowerCase().includes(word));
  const all = setup.scenarios;
  const bestFirst = new Set([
    ...all.filter(({ name }) => name === typed.replaceAll(" ", "-")),
    ...all.filter(({ name }) => hasAll(name)),
    ...all.filter(({ name, question }) => hasAll(`${name} ${question}`)),
    ...all.filter(({ name, text }) => hasAll(`${name} ${text}`)),
  ]);
  const found = [...bestFirst];
  const items = found.map(({ name, question, text }) => {
    const onclick = () => {
      dialog.close();
      openScenario({ name, text, files: {} });
      scrollTo(0, 0);
    };
    return make(
      "li",
      {},
      make(
        "button",
        { type: "button", onclick },
        make("span", {}, question),
        make("span", { className: "caption" }, name),
      ),
    );
  });
  byId("questions").replaceChildren(...(items.length > 0 ? items : [make("li", {}, "No scenario has those words.")]));
}
