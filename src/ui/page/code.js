// The tab that gives a policy as code.

/** @import { Export } from "./protocol.js" */
import { description } from "./description.js";
import { button, find, make, offer, warningList } from "./dom.js";
import { download } from "./downloads.js";
import { copy } from "./notice.js";
import { setup } from "./setup.js";
import { look, state } from "./state.js";
import { startTool } from "./tool.js";

const policyChoice = find("code-policy", HTMLSelectElement);
const targetChoice = find("code-target", HTMLSelectElement);

/** @returns {void} */
export function startCode() {
  policyChoice.onchange = () => look({ policy: policyChoice.value });
  targetChoice.onchange = () => look({ target: targetChoice.value });
  startTool({
    tab: "code",
    doing: "Writing the code…",
    prepare() {
      const policy = offer(policyChoice, description?.compared ?? [], state.view.policy);
      const target = offer(
        targetChoice,
        setup.targets.map(({ name }) => name),
        state.view.target,
        setup.targets.map(({ title }) => title),
      );
      return { scenario: state.scenario, question: { ask: "export", policy, target } };
    },
    /** @param {Export} exported */
    show({ code, fileName, warnings }, output) {
      const buttons = [
        button("Copy the code", () => copy(code, "The code is copied."), { className: "primary" }),
        button(`Download ${fileName}`, () => download(new Blob([code]), fileName)),
      ];
      output.replaceChildren(
        ...warningList(warnings),
        make("div", { className: "buttons" }, ...buttons),
        make("pre", { tabIndex: 0 }, code),
      );
    },
  });
}
