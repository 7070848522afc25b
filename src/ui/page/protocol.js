// The types of what the page and the engine say to each other. The Rust files in `src/ui/` are the other side.

/** @typedef {Record<string, string>} Files Each file's bytes in base64, by its name. */
/** @typedef {{ name: string, text: string, files: Files }} Scenario */
/** @typedef {{ ask: string } & Record<string, unknown>} Question */
/** @typedef {{ rewrite: string } & Record<string, unknown>} Rewrite */
/** @typedef {{ done: number, expected: number }} Progress */
/** @typedef {{ message: string, key?: string | null, line?: number | null }} Problem */
/** @typedef {{ progress?: Progress, figures?: Figures, answer?: unknown, error?: Problem }} Message */

/**
 * @typedef {object} Setup
 * @property {string} version
 * @property {Scenario} opening
 * @property {{ name: string, question: string, text: string }[]} scenarios
 * @property {{ name: string, summary: string }[]} policies
 * @property {{ name: string, title: string }[]} targets
 * @property {{ light: string[], dark: string[] }} palettes
 * @property {number} largestFiles In bytes.
 */

/**
 * @typedef {object} Description
 * @property {string} text
 * @property {string | null} name
 * @property {string | null} description
 * @property {string[]} compared
 * @property {string[]} points
 * @property {Control[]} controls
 * @property {Record<string, string>} policies What each one does, in words.
 * @property {Diagram | null} diagram Null if the scenario is not valid.
 * @property {string[]} endedSweeps The keys that were swept before the rewrites, and are not now.
 */

/** @typedef {{ boxes: Box[], arrows: Arrow[], incidents: Incident[], seconds: number, variants: string[] }} Diagram */
/** @typedef {{ id: string, title: string, level: number, path: string[], summary: string }} Box */

/**
 * @typedef {object} Arrow
 * @property {string} from
 * @property {string} to
 * @property {string[][]} policyPaths Of the policies of its calls. The compared policies are at `policy`.
 * @property {string} summary
 */

/**
 * @typedef {object} Incident
 * @property {string} box
 * @property {string} name
 * @property {string} summary
 * @property {number} from In seconds.
 * @property {number | null} to
 * @property {string[]} path
 */

/**
 * @typedef {object} Control
 * @property {string[]} path
 * @property {string} key
 * @property {string} label
 * @property {string | null} sweptBy
 * @property {string} about
 * @property {string} form
 * @property {string | null} value
 * @property {boolean} isGiven
 * @property {boolean} isRequired
 * @property {string[]} words
 * @property {boolean} takesOnlyWords
 * @property {Quantity | null} quantity
 * @property {boolean} mayBeATable
 * @property {Control[] | null} children
 * @property {string | null} entryForm
 */

/**
 * @typedef {object} Quantity
 * @property {"count" | "duration" | "rate" | "share" | "number"} kind
 * @property {number | null} minimum
 * @property {number | null} maximum
 */

/**
 * @typedef {object} Figures
 * @property {string} findings HTML.
 * @property {string} grounds HTML.
 * @property {number} trials
 * @property {number} allTrials
 * @property {Row[]} rows
 * @property {{ key: string, old: string | null, new: string | null }[] | null} changes
 */

/** @typedef {{ name: string, figures: Figure[] }} Row */
/** @typedef {{ name: string, title: string, svg: string }} Chart */
/** @typedef {{ chart?: string, title?: string, width: number, height?: number }} DrawingOptions */

/**
 * @typedef {object} Figure
 * @property {string} heading
 * @property {[number, number] | null} interval
 * @property {string} text
 * @property {boolean} isLessBetter
 */

/** @typedef {{ label: string, rewrites: Rewrite[] }} Proposal */
/** @typedef {{ html: string, proposals: Proposal[] }} Advice */
/** @typedef {{ code: string, fileName: string, warnings: string[] }} Export */
/** @typedef {{ html: string, warnings: string[], chart: Chart | null, scenario: string | null }} Fit */
/** @typedef {{ text: string, configs: string[], html: string }} Imported */

/** @typedef {"succeeded" | "rejected" | "failed" | "unanswered"} Outcome */
/** @typedef {{ span: number, step: number, stride: number, plays: Play[], diagram: Diagram }} Storm Times are in seconds. */
/** @typedef {{ kind: "limit" | "queue" | "workers", box?: string, name: string, size: number, levels: number[] }} Gauge */
/** @typedef {{ from: string, to: string, attempts: Record<Outcome, number[]> }} EdgeCounts By when they ended. */

/**
 * @typedef {object} Play
 * @property {string} policy
 * @property {Record<Outcome, number[]>} attempts In each step.
 * @property {number[]} callsSucceeded In each step.
 * @property {Gauge[]} gauges
 * @property {EdgeCounts[]} edges
 * @property {Call[]} calls
 * @property {boolean} isCutShort
 */

/**
 * @typedef {object} Call
 * @property {number} number
 * @property {number} start
 * @property {{ time: number, answer: string, why: string } | null} ending
 * @property {Attempt[]} attempts
 */

/**
 * @typedef {object} Attempt
 * @property {boolean} isRequest If not, it is a whole call of a policy that another wraps.
 * @property {number} sent
 * @property {number} ended
 * @property {Outcome | null} outcome
 * @property {string} answer
 * @property {string | null} limit
 * @property {string} hints
 * @property {number | null} inLine
 * @property {number | null} queued
 * @property {number | null} wait
 * @property {string} why
 */

export {};
