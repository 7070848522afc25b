// Starts each part of the page. They follow the state in this order.

import { startAdvice } from "./advice.js";
import { startCode } from "./code.js";
import { startControls } from "./controls.js";
import { description, followDescription, startDescribing } from "./description.js";
import { startDiagram } from "./diagram.js";
import { byId } from "./dom.js";
import { startDownloads } from "./downloads.js";
import { startEditor } from "./editor.js";
import { startFiles } from "./files.js";
import { startFitting } from "./fit.js";
import { startGallery } from "./gallery.js";
import { startHistory } from "./history.js";
import { startImporting } from "./importing.js";
import { startIncidents } from "./incidents.js";
import { startPanes } from "./panes.js";
import { startPinning } from "./pin.js";
import { request, startRunning } from "./running.js";
import { setup } from "./setup.js";
import { state } from "./state.js";
import { startStorm } from "./storm.js";
import { startSweeping } from "./sweep.js";
import { startTabs } from "./tabs.js";
import { startTheme } from "./theme.js";
import { isInThePage } from "./transport.js";
import { startWaysIn } from "./ways_in.js";

startTheme();
startPanes();
startTabs();
startEditor();
startRunning();
startDescribing();
startDiagram();
startIncidents();
startControls();
startPinning();
startSweeping();
startStorm();
startAdvice();
startCode();
startFitting();
startFiles();
startImporting();
startWaysIn();
startGallery();
startDownloads();

followDescription(() => {
  const name = description?.name ?? state.scenario.name;
  byId("question").textContent = description?.description?.split("\n")[0] || name;
  document.title = `${name} · retrystorm`;
});
byId("footer").textContent =
  `retrystorm ${setup.version}, running ${isInThePage ? "in this page" : "on this machine"}. Nothing is sent elsewhere.`;
// Following it would add an entry to the history.
byId("skip").onclick = (event) => {
  event.preventDefault();
  byId("main").focus();
};

await startHistory();
// Charts are drawn for the room that they have.
new ResizeObserver(request).observe(byId("main"));
