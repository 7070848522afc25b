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
}

/** @returns {void} */
function list() {
  const words = search.value.toLowerCase().split(/\s+/);
  const found = setup.scenarios.filter(({ name, text }) =>
    words.every((word) => `${name} ${text}`.toLowerCase().includes(word)),
  );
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
