// A batch job as anyone would write it. It knows nothing of retrystorm.

import { setTimeout as sleep } from "node:timers/promises";

/** @param {string} text */
async function summarise(text) {
  for (let attempt = 1; attempt <= 3; attempt++) {
    const response = await fetch(`${process.env.API_URL}/summaries`, { method: "POST", body: text });
    if (response.ok) return response.json();
    await sleep(1000 * (Number(response.headers.get("retry-after")) + Math.random()));
  }
  throw new Error(`gave up on ${text}`);
}

const summaries = await Promise.all(Array.from({ length: 60 }, (_, number) => summarise(`document ${number}`)));
console.log(summaries.length, "summaries");
