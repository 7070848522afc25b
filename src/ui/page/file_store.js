// Logs are too large for the browser's history. They are kept in its database, and the history holds a ticket.

/** @import { Files } from "./protocol.js" */
import { announce } from "./notice.js";
import { setup } from "./setup.js";

const KEPT_FOR_MS = 7 * 24 * 3600 * 1000;
const STORE = "files";
/** @type {Files} */
const NO_FILES = {};

/** @type {Map<string, Files>} */
const inMemory = new Map([["the page's own", setup.opening.files]]);
let lastSave = Promise.resolve();

/**
 * @param {Files} files
 * @returns {string} A ticket for them, which begins with the time so that old ones can be found.
 */
export function deposit(files) {
  if (Object.keys(files).length === 0) return "";
  for (const [ticket, known] of inMemory) {
    if (known === files) return ticket;
  }
  const ticket = `${Date.now()}-${Math.random()}`;
  inMemory.set(ticket, files);
  lastSave = save(ticket, files).catch(() =>
    announce("The browser does not let this page keep files, so a reload loses them."),
  );
  return ticket;
}

/**
 * For files that the page is about to show: once they are seen, a reload must find them.
 * @param {Files} files
 * @returns {Promise<void>}
 */
export function keep(files) {
  deposit(files);
  return lastSave;
}

/**
 * @param {string} ticket
 * @returns {Promise<Files>}
 */
export async function collect(ticket) {
  if (ticket === "") return NO_FILES;
  const files = inMemory.get(ticket) ?? (await load(ticket).catch(() => undefined));
  if (!files) {
    announce("The browser no longer has the files that were dropped here. Drop them on the page again.");
    return NO_FILES;
  }
  inMemory.set(ticket, files);
  return files;
}

/**
 * @param {string} ticket
 * @param {Files} files
 * @returns {Promise<void>}
 */
async function save(ticket, files) {
  const store = await openStore();
  store.delete(IDBKeyRange.upperBound(String(Date.now() - KEPT_FOR_MS)));
  store.put(files, ticket);
  await new Promise((oncomplete, onabort) => Object.assign(store.transaction, { oncomplete, onabort }));
}

/**
 * @param {string} ticket
 * @returns {Promise<Files | undefined>}
 */
async function load(ticket) {
  const store = await openStore();
  return resultOf(store.get(ticket));
}

/** @returns {Promise<IDBObjectStore>} */
async function openStore() {
  const opening = indexedDB.open("retrystorm");
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
  const database = await resultOf(opening);
  return database.transaction(STORE, "readwrite").objectStore(STORE);
}

/**
 * @template Result
 * @param {IDBRequest<Result>} request
 * @returns {Promise<Result>}
 */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
