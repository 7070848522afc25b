// Asking the engine.

/** @import { Figures, Message, Problem, Progress, Question, Scenario } from "./protocol.js" */
import { exchange } from "./transport.js";

/**
 * @template Answer
 * @typedef {object} Listeners
 * @property {(progress: Progress) => void} [onProgress]
 * @property {(figures: Figures) => void} [onFigures]
 * @property {(answer: Answer) => void} [onAnswer]
 * @property {(problem: Problem) => void} [onProblem]
 */

/**
 * One question at a time: a new one cancels the last, of which nothing more is heard.
 * @template Answer
 */
export class Lane {
  /** @type {AbortController | null} */
  #open = null;

  /** @returns {boolean} */
  get isBusy() {
    return this.#open !== null;
  }

  /**
   * @param {Scenario} scenario
   * @param {Question} question
   * @param {Listeners<Answer>} listeners
   * @returns {void}
   */
  ask(scenario, question, listeners) {
    this.cancel();
    const asked = new AbortController();
    this.#open = asked;

    /** @type {(message: Message) => void} */
    const receive = ({ progress, figures, answer, error }) => {
      if (this.#open !== asked) return;
      if (answer || error) this.#open = null;
      if (progress) listeners.onProgress?.(progress);
      if (figures) listeners.onFigures?.(figures);
      if (answer) listeners.onAnswer?.(/** @type {Answer} */ (answer));
      if (error) listeners.onProblem?.(error);
    };
    exchange(JSON.stringify({ scenario, question }), receive, asked.signal).then(
      () => receive({ error: { message: "The engine stopped before it answered." } }),
      (error) => receive({ error: { message: error.message } }),
    );
  }

  /** @returns {void} */
  cancel() {
    this.#open?.abort();
    this.#open = null;
  }
}

/**
 * For a question that nothing cancels.
 * @param {Scenario} scenario
 * @param {Question} question
 * @returns {Promise<any>}
 */
export function askOnce(scenario, question) {
  return new Promise((onAnswer, reject) => {
    new Lane().ask(scenario, question, { onAnswer, onProblem: ({ message }) => reject(new Error(message)) });
  });
}
