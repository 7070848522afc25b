// The time axis under the diagram, along which each incident can be dragged.

/** @import { Incident } from "./protocol.js" */
import { diagram, edit, followDescription, isDescriptionPending } from "./description.js";
import { pick, titleOf } from "./diagram.js";
import { byId, make, setChildren } from "./dom.js";
import { showTime } from "./storm_story.js";

/** A pointer that moves fewer pixels than this has clicked, not dragged. */
const LEAST_DRAG = 3;

/** @type {Map<string, Track>} */
let tracks = new Map();

/** @returns {void} */
export function startIncidents() {
  followDescription(() => {
    const incidents = diagram?.incidents ?? [];
    tracks = new Map(
      incidents.map((incident) => {
        const track = tracks.get(idOfIncident(incident)) ?? new Track(incident);
        // While edits wait, the bar may be ahead of the text.
        if (!isDescriptionPending() || !tracks.has(idOfIncident(incident))) track.update(incident);
        return [idOfIncident(incident), track];
      }),
    );
    byId("incidents").hidden = incidents.length === 0;
    setChildren(
      byId("tracks"),
      [...tracks.values()].map((track) => track.element),
    );
    byId("ticks").replaceChildren(
      ...[0, 0.5, 1].map((share) => make("span", {}, showTime(share * axisSeconds()).replace(/\.0+ /, " "))),
    );
  });
}

/**
 * @param {Incident} incident
 * @returns {string}
 */
export function idOfIncident({ path }) {
  return JSON.stringify(path);
}

/** @returns {number} */
function axisSeconds() {
  return diagram?.seconds ?? 1;
}

/** @returns {number} A round time of about a hundredth of the axis. */
function step() {
  return 10 ** Math.round(Math.log10(axisSeconds() / 100));
}

class Track {
  #label = make("span", { className: "caption" });
  #handle = make("span", { className: "handle" });
  #bar = make("div", { className: "incident", role: "slider", tabIndex: 0, ariaValueMin: "0" }, this.#handle);
  #rail = make("div", { className: "rail" }, this.#bar);
  element = make("div", {}, this.#label, this.#rail);

  /** @param {Incident} incident */
  constructor(incident) {
    this.incident = incident;
    this.#bar.title = "Drag to move it, or drag its right edge to change its length. Arrow keys and Shift do the same.";
    this.#bar.onpointerdown = (event) => this.#drag(event);
    this.#bar.onkeydown = (event) => this.#onKey(event);
  }

  /**
   * @param {Incident} incident
   * @returns {void}
   */
  update(incident) {
    this.incident = incident;
    const { box, name, from, to, summary } = incident;
    const when = to === null ? `at ${showTime(from)}` : `${showTime(from)} to ${showTime(to)}`;
    this.#label.textContent = `${name} on ${titleOf(box)}: ${summary || when}`;
    this.#handle.hidden = to === null;
    Object.assign(this.#bar.style, {
      left: `${(100 * from) / axisSeconds()}%`,
      width: `${(100 * ((to ?? from) - from)) / axisSeconds()}%`,
    });
    Object.assign(this.#bar, {
      ariaLabel: `${name} on ${titleOf(box)}`,
      ariaValueMax: String(axisSeconds()),
      ariaValueNow: String(from),
      ariaValueText: when,
    });
  }

  /**
   * @param {PointerEvent} down
   * @returns {void}
   */
  #drag(down) {
    const before = this.incident;
    let hasMoved = false;
    this.#bar.setPointerCapture(down.pointerId);
    this.#bar.onpointermove = ({ clientX }) => {
      hasMoved ||= Math.abs(clientX - down.clientX) >= LEAST_DRAG;
      const seconds = ((clientX - down.clientX) / this.#rail.clientWidth) * axisSeconds();
      if (hasMoved) this.update(shifted(before, seconds, down.target === this.#handle));
    };
    this.#bar.onlostpointercapture = () => {
      this.#bar.onpointermove = null;
      if (hasMoved) this.#save();
      else pick(idOfIncident(before));
    };
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {void}
   */
  #onKey(event) {
    if (event.key === "Enter") pick(idOfIncident(this.incident));
    const steps = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (steps === undefined || event.altKey) return;
    event.preventDefault();
    this.update(shifted(this.incident, steps * step(), event.shiftKey));
    this.#save();
  }

  /** @returns {void} */
  #save() {
    const { path, from, to } = this.incident;
    const times = Object.entries({ from, to }).filter(([, seconds]) => seconds !== null);
    const rewrites = times.map(([key, seconds]) => ({ rewrite: "set", path: [...path, key], value: `${seconds}s` }));
    edit({ rewrites, gesture: idOfIncident(this.incident) });
  }
}

/**
 * It stays on the axis, and at least one step long.
 * @param {Incident} incident
 * @param {number} seconds
 * @param {boolean} isOnlyItsEnd
 * @returns {Incident}
 */
function shifted(incident, seconds, isOnlyItsEnd) {
  const { from, to } = incident;
  const least = isOnlyItsEnd && to !== null ? from + step() - to : -from;
  const shift = Math.max(least, Math.min(Math.round(seconds / step()) * step(), axisSeconds() - (to ?? from)));
  /** @type {(time: number) => number} */
  const moved = (time) => Number((time + shift).toFixed(6));
  return { ...incident, summary: "", from: isOnlyItsEnd ? from : moved(from), to: to === null ? null : moved(to) };
}
