// As drive.py, for the exported TypeScript once it is compiled.
import * as policy from "./policy.mjs";

const job = JSON.parse(process.argv[2]);
const counts = { attempts: 0, succeeded: 0 };
const prompt = { model: "m", messages: [], max_tokens: 100, stream: job.streams };
const sender = (url) => {
  const client = policy.client?.withOptions({ baseURL: url });
  return (signal) => {
    counts.attempts++;
    if (client) return client.chat.completions.create(prompt, { signal });
    return fetch(url, { method: "POST", body: JSON.stringify(prompt), signal });
  };
};
const [send, sendElsewhere] = job.urls.map(sender);
const signal = AbortSignal.timeout(job.cancel_after * 1000);
const started = performance.now();
const one = async () => {
  const answer = await policy.call(send, { signal, sendElsewhere });
  if (job.streams) for await (const _ of answer.body ?? answer);
  counts.succeeded++;
};
const ends = await Promise.allSettled(Array.from({ length: job.calls }, one));
counts.seconds = (performance.now() - started) / 1000;
counts.error = String(ends.find((end) => end.reason)?.reason);
await new Promise((done) => setTimeout(done, job.linger * 1000));
console.log(JSON.stringify(counts));
process.exit();
