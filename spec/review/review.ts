import { existsSync, readFileSync, writeFileSync } from "node:fs";
import Papa from "papaparse";
import { codeOfId } from "../../lib/data/review/sheet/revision.ts";
import { finial, inRepository, linesOf, scratch } from "../support/files.ts";
import { line, toJsonLines } from "../support/results.ts";

export const AGENT = inRepository("spec/review/agent.mjs");
export const INVOICE = { kind: "invoice", vendor: "Acme", total: 10, isPaid: true, due: null, tags: ["urgent"] };

export const readCsv = (path) => Papa.parse(readFileSync(path, "utf8"), { header: true, skipEmptyLines: true }).data;

/** A line for each payload, with the ids T1, T2 and so on. */
export const toLines = (payloads) =>
  payloads.map((payload, at) =>
    line(`T${at + 1}`, { id: `T${at + 1}`, text: `Hi ${at + 1}` }, payload, { position: at + 1 }),
  );

export const agentFile = (at, schema) =>
  at(`${schema}.mjs`, `import { agentFor } from ${JSON.stringify(AGENT)};\nexport default agentFor("${schema}");`);

export const pick = (rows, ...names) => rows.map((row) => names.map((name) => row[name]));

const INTENTS = ["refund", "delivery", "other"];
export const truthOf = (id) => INTENTS[Number(id.slice(1)) % 3];

/** Tickets of which every `wrongEvery`th has a wrong answer. Most of those have a low confidence. */
export function tickets(count, wrongEvery = 6) {
  return Array.from({ length: count }, (_, n) => {
    const isWrong = n % wrongEvery === 0;
    const payload = { intent: INTENTS[(n + Number(isWrong)) % 3], reason: "The model's reason" };
    const confidence = (isWrong && n % 5 > 0) || n % 11 === 0 ? 1 / 3 : 1;
    return line(`T${n}`, { id: `T${n}`, text: `Ticket ${n}` }, payload, {
      position: n + 1,
      run: { confidence, messages: [{ role: "user", content: "" }] },
    });
  });
}

/** A job for `finial review`. `call` gives the command's output with the status from `--json`. */
export function job(lines, schema = "intent") {
  const at = scratch();
  const results = at("results.jsonl", toJsonLines(lines));
  const agent = agentFile(at, schema);
  let files = 0;
  const self = {
    at,
    results,
    agent,
    decisions: at("results.decisions.jsonl"),
    async call(...flags) {
      const ended = await finial(["review", results, "--agent", agent, "--json", ...flags]);
      return { ...ended, ...JSON.parse(ended.stdout || "{}") };
    },
    async waiting(...flags) {
      const path = at(`out-${++files}.csv`);
      const { code, stderr } = await self.call("--out", path, ...flags);
      if (code !== 0) throw new Error(stderr);
      return readCsv(path);
    },
    giveBack: (rows, name = `back-${++files}.csv`, ...flags) =>
      self.call("--corrections", at(name, Papa.unparse(rows)), ...flags),
    async labels(...flags) {
      const path = at(`labels-${++files}.jsonl`);
      const ended = await finial(["export", results, "--out", path, ...flags]);
      return { ...ended, rows: existsSync(path) ? linesOf(path) : undefined };
    },
    /** The log's entries of one type. */
    logged: (type) => linesOf(self.decisions).filter((entry) => entry.type === type),
    /** Answers the first rounds with the true labels, and gives the sample's rows. Other rows of its round are answered. */
    async toSample(...flags) {
      while ((await self.call(...flags)).state !== "sample") await self.giveBack((await self.waiting()).map(answer));
      const { sample } = self.logged("draw").at(-1);
      const rows = await self.waiting();
      const others = rows.filter(({ id }) => !sample.includes(id));
      if (others.length > 0) await self.giveBack(others.map(answer));
      return rows.filter(({ id }) => sample.includes(id));
    },
    /** Answers every row that waits with its true label, until none does. */
    async finish(...flags) {
      for (let rows = await self.waiting(...flags); rows.length > 0; rows = await self.waiting(...flags))
        await self.giveBack(rows.map(answer), undefined, ...flags);
      return self.call(...flags);
    },
  };
  return self;
}

export const answer = (row) => ({ ...row, "payload.intent": truthOf(row.id), reviewed: "ok" });

/**
 * A job whose target lets no row be wrong, so that its sheet has them all. `merge` saves the rows that it is given as CSV,
 * and reads that file into a review that has no other decisions.
 */
export async function review(lines, schema = "invoice") {
  const { at, results, call, decisions } = job(lines, schema);
  const sheet = (name) => call("--overall-accuracy", "0.9999", "--out", at(name));
  await sheet("review.csv");
  const plan = readFileSync(decisions);
  let merges = 0;

  async function mergeFiles(paths, out = at(`labels-${++merges}.jsonl`)) {
    writeFileSync(decisions, plan);
    const read = await call(...paths.flatMap((path) => ["--corrections", path]));
    const { code, stderr } = read.code === 0 ? await finial(["export", results, "--out", out]) : read;
    return {
      code,
      stderr: read.code === 0 ? read.stderr + stderr : stderr,
      labels: existsSync(out) ? linesOf(out) : undefined,
    };
  }

  const merge = (rows, csvOptions) => mergeFiles([at("edited.csv", Papa.unparse(rows, csvOptions))]);
  const byCode = new Map(readCsv(at("review.csv")).map((row) => [row.revision.split("-")[0], row]));
  return { at, results, sheet, rows: lines.map(({ id }) => byCode.get(codeOfId(id))), merge, mergeFiles };
}

/** Merges a file with a row for each case: a field, its stored value, and its cell as the file comes back. */
export async function mergeCells(cases, change = {}) {
  const { rows, merge } = await review(toLines(cases.map(([field, stored]) => ({ ...INVOICE, [field]: stored }))));
  const ended = await merge(
    cases.map(([field, , cell], at) => ({ ...rows[at], ...change, [`payload.${field}`]: cell })),
  );
  const outcomes = ended.labels?.map((label, at) => [label[`payload.${cases[at][0]}`], label.source]);
  return { ...ended, outcomes };
}
