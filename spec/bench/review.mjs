// npm run bench:review: the time and memory of planning a review of 10,000 and of 100,000 made-up tickets, and how long the
// page's server takes over a decision in each stage.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openReview } from "finial/dataset";
import agent from "../../examples/practice/agent.mjs";

const { run } = JSON.parse(readFileSync("spec/fixtures/v1/dataset.jsonl", "utf8"));
const folder = mkdtempSync(join(tmpdir(), "finial-"));
let state = 1;
const random = (below) => {
  state = (state * 48_271) % 2_147_483_647;
  return state % below;
};
const letters = () => Array.from({ length: 3 + random(6) }, () => "eeettaaooiinnsshrdlcumwfgypb"[random(28)]).join("");
const INTENTS = ["refund", "delivery", "other"];
const WORDS = Array.from({ length: 5000 }, letters);
// A few words are common and most are rare, as in real text.
const text = () =>
  Array.from({ length: 8 + random(20) }, () => WORDS[Math.floor(5000 ** (random(1000) / 1000))]).join(" ");

const AGENT = "examples/practice/agent.mjs";
const DECISIONS = 40;
const REPORT = `data:text/javascript,process.on("exit", () => console.log(JSON.stringify(process.resourceUsage())))`;
for (const rows of [10_000, 100_000]) {
  const results = join(folder, `${rows}.jsonl`);
  for (let id = 1; id <= rows; id++) {
    const [content, payload] = [text(), { intent: INTENTS[id % 3] }];
    const own = { ...run, messages: run.messages.with(0, { role: "user", content }), payload, payloadInput: payload };
    appendFileSync(results, `${JSON.stringify({ id: `${id}`, attempt: 1, row: { text: content }, run: own })}\n`);
  }
  plan(results, rows);
  await timeDecisions(results, rows);
}
rmSync(folder, { recursive: true });

function plan(results, rows) {
  const args = [
    "--import",
    REPORT,
    "dist/command/main.js",
    "review",
    results,
    "--agent",
    AGENT,
    "--out",
    `${results}.csv`,
  ];
  const since = performance.now();
  const { stdout, stderr, status } = spawnSync(process.execPath, args, { encoding: "utf8" });
  if (status !== 0) throw new Error(stderr);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stdout.trim().split("\n").at(-1));
  const [wall, cpu] = [(performance.now() - since) / 1e3, (userCPUTime + systemCPUTime) / 1e6];
  console.log(
    `${rows} rows, a plan and its first sheet: ${wall.toFixed(1)} s, ${cpu.toFixed(1)} s of CPU, ${Math.round(maxRSS / 1024)} MB`,
  );
}

/** Whole rounds are decided from code, beside the server, to reach the later stages. */
async function timeDecisions(results, rows) {
  const server = spawn(process.execPath, ["dist/command/main.js", "review", results]);
  process.once("exit", () => server.kill());
  const review = await openReview(results, { agent });
  const [url] = /http\S+/.exec((await once(server.stdout, "data"))[0]);
  const post = async (action, body) =>
    (
      await fetch(url + action, {
        method: "POST",
        headers: { connection: "close" },
        body: JSON.stringify({ tab: "a", reviewer: "Ann", ...body }),
      })
    ).json();
  // The model is wrong on half of the first fifth of the rows that people decide, and on an eighth of the others.
  const answers = new Map();
  function answerTo(id) {
    const isWrong = random(answers.size < rows / 5 ? 2 : 8) === 0;
    if (!answers.has(id)) answers.set(id, { intent: INTENTS[(Number(id) + Number(isWrong)) % 3] });
    return answers.get(id);
  }
  const decideRound = () =>
    review.decide(review.waiting().map(({ id }) => ({ id, payload: answerTo(id), reviewer: "Ann" })));
  async function time(stage) {
    const times = [];
    for (let { row } = await post("open"); times.length < DECISIONS; ) {
      const since = performance.now();
      ({ row } = await post("decide", { ...row.seen, value: answerTo(row.seen.id) }));
      times.push(Math.round(performance.now() - since));
    }
    times.sort((a, b) => a - b);
    const { decided } = review.status();
    console.log(
      `${rows} rows, ${stage}, ${decided} decided: median ${times[DECISIONS / 2]} ms, at most ${times.at(-1)} ms`,
    );
  }

  await time("the first rows");
  while (review.status().decided < rows / 6) await decideRound();
  await time("later doubtful rows");
  while (review.status().state === "doubtful") await decideRound();
  await time("the sample");
  while (review.status().state === "sample") await decideRound();
  await time("the last round");
  server.kill();
  await review.close();
}
