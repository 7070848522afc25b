// The state as the part of an address after `#`, which a browser sends to no server. A link is anyone's input.

/** @import { Files } from "./protocol.js" */
/** @import { State } from "./state.js" */
import { gunzip, gzip } from "./bytes.js";
import { setup } from "./setup.js";
import { FIRST_VIEW } from "./state.js";

const PREFIX = "#1.";
/** In base64. Browsers take longer addresses, but chats and trackers cut them. */
const LARGEST_FILE = 64 * 1024;
/** A few kilobytes of gzip can hold gigabytes. */
const LARGEST_STATE = 4 * 1024 * 1024;

/**
 * @param {State} state
 * @returns {Promise<{ hash: string, leftOut: string[] }>} With the names of the files that are too large for a link.
 */
export async function toLink({ scenario, pinned, log, view }) {
  /** @type {string[]} */
  const leftOut = [];
  /** @type {(files: Files) => Files} */
  const toCarry = (files) => {
    // The page that the link opens has its own files already.
    const added = Object.entries(files).filter(([name, bytes]) => setup.opening.files[name] !== bytes);
    leftOut.push(...added.filter(([, bytes]) => bytes.length > LARGEST_FILE).map(([name]) => name));
    return Object.fromEntries(added.filter(([, bytes]) => bytes.length <= LARGEST_FILE));
  };
  const carried = { ...scenario, files: toCarry(scenario.files), pinned, log: toCarry(log), view, leftOut };
  const base64 = await gzip(JSON.stringify(carried));
  return { hash: PREFIX + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""), leftOut };
}

/**
 * @param {string} hash
 * @returns {boolean}
 */
export function isALink(hash) {
  return hash.startsWith(PREFIX);
}

/**
 * @param {string} hash
 * @returns {Promise<State>} Rejects if the link is damaged.
 */
export async function fromLink(hash) {
  const base64 = hash.slice(PREFIX.length).replaceAll("-", "+").replaceAll("_", "/");
  const carried = JSON.parse(await new Response(gunzip(base64).pipeThrough(bounded())).text());
  const { name, text, pinned } = textsOf(carried);
  if (name === undefined || text === undefined) throw new Error("it holds no scenario");
  // The sender had other files of these names, so the page's own must not stand in for them.
  const leftOut = Object.values(textsOf(carried.leftOut));
  const ownFiles = Object.entries(setup.opening.files).filter(([name]) => !leftOut.includes(name));
  return {
    scenario: { name, text, files: { ...Object.fromEntries(ownFiles), ...textsOf(carried.files) } },
    pinned: pinned ?? null,
    log: textsOf(carried.log),
    view: { ...FIRST_VIEW, ...textsOf(carried.view) },
  };
}

/**
 * @param {unknown} table
 * @returns {Record<string, string>} Those of its entries that are text.
 */
function textsOf(table) {
  return Object.fromEntries(Object.entries(table ?? {}).filter(([, value]) => typeof value === "string"));
}

/** @returns {TransformStream<Uint8Array, Uint8Array>} */
function bounded() {
  let size = 0;
  return new TransformStream({
    transform(chunk, stream) {
      size += chunk.length;
      if (size > LARGEST_STATE) throw new Error("it is too large");
      stream.enqueue(chunk);
    },
  });
}
