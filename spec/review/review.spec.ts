import { appendFileSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { defineAgent } from "finial";
import { conversations, memoryStore } from "finial/conversations";
import { scriptedClient } from "finial/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { finial } from "../support/files.ts";
import { line, toJsonLines } from "../support/results.ts";
import { agentFile, answer, INVOICE, job, pick, tickets, toLines, truthOf } from "./review.ts";

const idsOf = (rows) => rows.map(({ id }) => id);
const shareRight = (rows) => rows.filter((row) => row["payload.intent"] === truthOf(row.id)).length / rows.length;
const wrongly = (row) => ({ ...row, "payload.intent": truthOf(row.id) === "other" ? "refund" : "other" });

describe("finial review", () => {
  test("goes through doubtful rows, a sample and more doubtful rows, all blind, to labels of the promised accuracy", async () => {
    const { call, waiting, giveBack, labels, results } = job(tickets(600, 4));
    const before = readFileSync(results, "utf8");
    const first = await call();
    expect(JSON.parse(first.stdout)).toEqual({ state: "doubtful", rows: 600, decided: 0, waiting: 49, accuracy: 0 });
    expect(first.stderr).toMatch(/It is blind.*\nNo accuracy is promised yet/);

    const states = [];
    let status = first;
    while (status.state !== "done") {
      if (states.at(-1) !== status.state) states.push(status.state);
      const rows = await waiting();
      expect(rows).toHaveLength(status.waiting);
      expect(Object.keys(rows[0]).join()).toBe("id,text,payload.intent,payload.reason,revision,reviewed,reviewer");
      expect(new Set(pick(rows, "payload.intent", "payload.reason").flat())).toEqual(new Set([""]));
      status = await giveBack(rows.map(answer));
    }
    expect(states).toEqual(["doubtful", "sample", "doubtful"]);
    expect(status).toMatchObject({
      waiting: 0,
      accuracy: 0.95,
      stderr: expect.stringContaining("Next: finial export"),
    });

    const exported = await labels();
    expect(exported.stdout).toMatch(/^At least 95% of these 600 labels are right, with 95% confidence/);
    expect(exported.stdout).toMatch(/taken as right.*\nThe two answers agreed on (\d+) of \1 rows asked twice.\n$/);
    expect(shareRight(exported.rows)).toBeGreaterThanOrEqual(0.95);
    const byPerson = exported.rows.filter(({ source }) => source === "person");
    expect([byPerson.length, shareRight(byPerson)]).toEqual([status.decided, 1]);
    expect(byPerson.length).toBeLessThan(500);
    expect(readFileSync(results, "utf8")).toBe(before);

    const part = await labels("--where", "source=person");
    expect([part.rows, part.stdout]).toEqual([byPerson, expect.stringContaining("No accuracy is promised for a part")]);
  });

  test("remembers the plan's flags, and lets nobody draw again", async () => {
    const { waiting, toSample, call, results, at } = job(tickets(300));
    const sample = idsOf(await toSample("--sample", "80", "--seed", "3", "--overall-accuracy", "90%"));
    expect(sample).toHaveLength(80);
    expect((await call("--seed", "4", "--sample", "81")).stderr).toContain(
      "The plan stands, and ignores --seed and --sample",
    );
    await call("--overall-accuracy", "0.91", "--seed", "4");
    expect(idsOf(await waiting("--overall-accuracy", "0.9"))).toEqual(sample);
    const { stdout } = await finial(["review", results, "--out", at("a b.csv")]);
    expect(stdout).toMatch(/has 80 left to decide.*\nNext.*: finial review \S+ --corrections '.*a b.csv'\n$/s);
  });

  test("keeps the doubtful rows doubtful when the target is raised, so that this is no second chance", async () => {
    const { waiting, toSample, giveBack, finish, labels } = job(tickets(600, 4));
    await giveBack((await toSample()).map(answer));
    const doubtful = idsOf(await waiting());
    expect(doubtful.length).toBeGreaterThan(20);
    await finish("--overall-accuracy", "0.9501");
    expect(idsOf((await labels("--where", "source=person")).rows)).toEqual(expect.arrayContaining(doubtful));
  });

  test("never lets an answer stand that a person has corrected, when --by gains a field", async () => {
    const { waiting, giveBack, call, labels } = job(toLines(Array(200).fill(INVOICE)), "invoice");
    const [row] = await waiting("--by", "kind");
    await giveBack([{ ...row, "payload.kind": "credit_note" }]);
    expect((await call("--by", "kind,isPaid")).stderr).toContain(
      `Waiting again because more fields must be right than were asked for: "${row.id}"`,
    );
    expect(idsOf(await waiting())).toContain(row.id);
    expect(idsOf((await labels("--where", "source=open")).rows)).toContain(row.id);
  });

  test("promises nothing while the sample has blanks, and names them", async () => {
    const { toSample, giveBack, labels } = job(tickets(600));
    const sample = await toSample();
    const hard = sample.filter(({ id }) => id.slice(1) % 6 === 0);
    const status = await giveBack(sample.map((row) => (hard.includes(row) ? row : answer(row))));
    expect(status).toMatchObject({ state: "sample" });
    const { stdout, rows } = await labels();
    expect(stdout).toContain(`No accuracy is promised yet: this round holds the sample of ${sample.length} rows`);
    expect(stdout).toContain(`Left blank: "${hard[0].id}"`);
    expect(status.accuracy).toBeLessThanOrEqual(shareRight(rows.filter(({ source }) => source !== "open")));
    expect(rows.find(({ id }) => id === hard[0].id).source).toBe("open");
  });

  test("counts an unsure row as wrong, and keeps it waiting after the others", async () => {
    const { waiting, toSample, giveBack, finish } = job(tickets(600, 1000));
    const sample = await toSample();
    const status = await giveBack(sample.map((row, at) => (at < 20 ? { ...row, reviewed: "?" } : answer(row))));
    expect(status.state).toBe("doubtful");
    const rows = await waiting();
    expect(rows.length).toBeGreaterThan(100);
    expect(idsOf(rows.slice(-20)).sort()).toEqual(idsOf(sample.slice(0, 20)).sort());
    await giveBack(sample.map(answer));
    expect((await finish()).decided).toBe(status.decided + 20);
  });

  test("goes on if a reviewer is unsure of a disputed row of the sample", async () => {
    const { waiting, toSample, giveBack } = job(tickets(300));
    const sample = await toSample();
    await giveBack([{ ...wrongly(sample[0]), reviewer: "Bob" }]);
    await giveBack(sample.map((row) => ({ ...answer(row), reviewer: "Ann" })));
    const disputed = (await waiting()).find(({ answers }) => answers);
    const { state, stderr } = await giveBack([{ ...disputed, reviewed: "unsure" }]);
    expect([state, stderr]).toEqual(["doubtful", expect.stringMatching(/At least.*a reviewer was unsure/s)]);
  });

  test("spares no more rows when the sample's corrections are conceded to the model afterwards", async () => {
    const lines = tickets(600, 4);
    const { toSample, giveBack, labels } = job(lines);
    const sample = (await toSample()).map((row) => ({ ...answer(row), reviewer: "Ann" }));
    await giveBack(sample);
    const spared = async () => idsOf((await labels("--where", "source=model")).rows);
    const before = await spared();
    const conceded = sample.map((row) => ({ ...row, "payload.intent": lines[row.id.slice(1)].run.payload.intent }));
    expect((await giveBack(conceded)).stderr).toMatch(/replaced \d+ earlier answers/);
    expect(await spared()).toEqual(before);
  });

  test("rounds the share that it promises down", async () => {
    const { toSample, giveBack, waiting } = job(tickets(600, 4));
    await giveBack((await toSample()).map(answer));
    for (const row of (await waiting()).slice(0, 4)) {
      const { accuracy, stderr } = await giveBack([answer(row)]);
      const promised = Number(/At least ([\d.]+)%/.exec(stderr)[1]) / 100;
      expect(accuracy - promised).toBeGreaterThan(-1e-9);
      expect(accuracy - promised).toBeLessThan(0.001);
    }
  });

  test("asks once for rows that differ only in their id, and gives them all that answer", async () => {
    const lines = tickets(400).map((one, n) => ({ ...one, row: { ...one.row, text: `Ticket ${n % 99}` } }));
    const { finish, labels, logged } = job(lines);
    await finish();
    const asked = logged("decision").filter(({ isRepeat }) => !isRepeat);
    expect(new Set(asked.map(({ id }) => id.slice(1) % 99)).size).toBe(asked.length);
    const { rows } = await labels();
    const decided = new Set(asked.map(({ id }) => rows[id.slice(1)].text));
    expect(new Set(rows.filter(({ text }) => decided.has(text)).map(({ source }) => source))).toEqual(
      new Set(["person"]),
    );
    expect(shareRight(rows.filter(({ source }) => source === "person"))).toBe(1);
  });

  test("sends every failed run to a person, who need only give the fields that must be right", async () => {
    const lines = tickets(400, 1000).map((one, at) =>
      at % 100 === 1 ? line(one.id, one.row, undefined, { position: at + 1 }) : one,
    );
    const { finish, labels } = job(lines);
    await finish();
    const failed = (await labels("--where", "stop=refusal")).rows;
    expect([shareRight(failed), ...pick(failed, "source").flat()]).toEqual([1, ...Array(4).fill("person")]);
  });

  test("shows a payload that is no enum, and asks a union's tag blind", async () => {
    const invoices = job(toLines(Array(3).fill(INVOICE)), "invoice");
    expect((await invoices.call()).stderr).toContain("With --by kind,isPaid,tags, it would be blind.");
    expect((await invoices.waiting())[0]["payload.vendor"]).toBe("Acme");
    expect((await invoices.waiting("--by", "KIND,isPaid"))[0]["payload.vendor"]).toBe("");

    const { waiting, giveBack, labels } = job(toLines(Array(2).fill({ status: "answered", answer: "Paris" })), "union");
    const rows = await waiting("--by", "status");
    await giveBack(rows.map((row) => ({ ...row, "payload.status": row.id === "T1" ? "answered" : "impossible" })));
    expect(pick((await labels()).rows, "payload.status", "payload.answer")).toEqual([
      ["answered", "Paris"],
      ["impossible", null],
    ]);
  });

  test("lets a blind row leave an optional field empty, but not every field", async () => {
    const { waiting, giveBack, labels } = job(toLines(Array(3).fill({ isSpam: true, kind: "ad" })), "flags");
    const [first, second, third] = (await waiting()).sort((a, b) => a.id.localeCompare(b.id));
    const { stderr } = await giveBack([
      { ...first, "payload.isSpam": "FALSE" },
      { ...second, "payload.kind": "ad" },
      { ...third, reviewed: "ok" },
    ]);
    expect(stderr).toMatch(/"T2": payload.isSpam: Choose a value.*\n.*"T3": .* has no answer/);
    expect(pick((await labels("--where", "source=person")).rows, "payload.isSpam", "payload.kind")).toEqual([
      [false, null],
    ]);
  });

  test("takes the results of conversations, whose system prompts differ and whose failures are final", async () => {
    const client = scriptedClient(() => ({ call: "finish", input: { intent: "refund", reason: "Asked" } }));
    const finish = z.object({ intent: z.enum(["refund", "delivery", "other"]), reason: z.string() });
    const system = ({ context }) => `The customer is ${context}.`;
    const desk = conversations(defineAgent({ model: "claude-haiku-5-5", client, finish, system }), memoryStore());
    for (const id of ["A", "B", "A"]) await desk.run(id, { message: `From ${id}`, context: id });
    const lines = [];
    for await (const one of desk.results()) lines.push(one);
    const { run } = line("", {}, undefined, {
      run: { stop: "api_error", error: { name: "Error", message: "Down", retryable: true } },
    });
    lines.push({
      ...lines[0],
      id: "C#1",
      run: { ...run, model: lines[0].run.model, progress: { ...run.progress, needsContext: true } },
    });

    const { waiting, giveBack, labels } = job(lines);
    const rows = await waiting();
    expect(rows.find(({ id }) => id === "A#2")).toMatchObject({ conversation: "A", message: "From A" });
    await giveBack(rows.map((row) => ({ ...row, "payload.intent": "other" })));
    expect((await labels()).stdout).toContain("At least 95% of these 4 labels");
  });

  test("has people decide all rows if the sample is too small", async () => {
    const { call, finish } = job(tickets(100, 1000));
    expect((await call("--sample", "5")).stderr).toContain("too small");
    expect(await finish()).toMatchObject({ decided: 100, accuracy: 1 });
  });

  test.each([
    [{}, ["--measure", "--overall-accuracy", "0.9"], 2, /leave out --overall-accuracy/],
    [{}, ["--gold-from", "labels.csv"], 2, /with --gold/],
    [{}, ["--by", "intnet"], 2, /no field "intnet".*intent, reason/],
    [{}, ["--overall-accuracy", "1"], 2, /below 1/],
    [{}, ["--out", "sheet.pdf"], 2, /Name a .csv/],
  ])("refuses %j with %j, and plans nothing", async (change, flags, code, message) => {
    const lines = tickets(20);
    const { call, decisions } = job(lines.with(-1, { ...lines.at(-1), ...change }));
    expect(await call(...flags)).toMatchObject({ code, stderr: expect.stringMatching(message) });
    expect(() => readFileSync(decisions)).toThrow("ENOENT");
  });

  test("refuses another agent's schema, and to write over the decisions", async () => {
    const { call, at, decisions } = job(tickets(20));
    expect((await call("--agent", agentFile(at, "invoice"))).stderr).toContain("do not fit this agent's schema");
    expect((await call("--out", decisions)).stderr).toContain("would overwrite the decisions");
  });
});

describe("decisions", () => {
  test("are kept beside a refused row, and reading a sheet twice changes nothing", async () => {
    const { waiting, giveBack, decisions } = job(tickets(100));
    const rows = (await waiting()).map(answer);
    const first = await giveBack(rows.with(1, { ...rows[1], "payload.intent": "refnud" }), "sheet.csv");
    expect(first).toMatchObject({ code: 1, decided: rows.length - 1 });
    expect(first.stderr).toContain(`sheet.csv, line 3, id "${rows[1].id}": payload.intent:`);
    expect(await giveBack(rows, "sheet.csv")).toMatchObject({ code: 0, decided: rows.length });
    const stored = readFileSync(decisions, "utf8");
    await giveBack(rows, "sheet.csv");
    expect(readFileSync(decisions, "utf8")).toBe(stored);
  });

  test("of two reviewers decide a row if they agree, and else it waits with both answers", async () => {
    const { waiting, giveBack, labels } = job(tickets(100));
    const rows = (await waiting()).slice(0, 5);
    await giveBack(rows.map((row) => ({ ...answer(row), reviewer: "Ann" })));
    const bob = [wrongly(rows[0]), answer(rows[1])].map((row) => ({ ...row, reviewer: "Bob" }));
    const status = await giveBack(bob, "bob.csv");
    expect(status).toMatchObject({
      code: 0,
      decided: 4,
      stderr: expect.stringContaining("agreed on 1 of 2 rows"),
    });
    const [disputed] = await waiting();
    expect(disputed.answers).toBe(`Ann: ${truthOf(rows[0].id)}\nBob: ${bob[0]["payload.intent"]}`);
    await giveBack([answer(disputed)]);
    expect((await giveBack(bob, "bob again.csv")).decided).toBe(rows.length);
    expect(shareRight((await labels("--where", "source=person")).rows)).toBe(1);
  });

  test("that come after their row was settled otherwise are named, and an export reopens it", async () => {
    const { waiting, giveBack, labels } = job(tickets(100));
    const [row] = await waiting();
    const by = (reviewer, fill) => ({ ...fill(row), reviewer });
    await giveBack([by("Ann", answer), by("Bob", wrongly)]);
    await giveBack([answer((await waiting()).find(({ id }) => id === row.id))]);
    expect((await giveBack([by("Cy", answer)])).stderr).not.toContain("do not count");
    expect((await giveBack([by("Ann", wrongly)])).stderr).toContain(`The answers on "${row.id}" do not count`);
    const exported = (await labels("--where", "source=person")).rows;
    expect((await giveBack(exported.map(wrongly))).stderr).toContain(`Open because they disagree: "${row.id}"`);
  });

  test("in two files without a name are not taken for two people's", async () => {
    const { waiting, giveBack } = job(tickets(100));
    const rows = (await waiting()).slice(0, 5).map(answer);
    await giveBack(rows);
    expect((await giveBack(rows)).stderr).not.toContain("agreed");
  });

  test("of one reviewer replace their earlier ones, which an old file does not bring back", async () => {
    const { waiting, giveBack, labels } = job(tickets(100));
    const row = { ...(await waiting())[0], reviewer: "Ann" };
    await giveBack([wrongly(row)], "monday.csv");
    expect((await giveBack([answer(row)], "tuesday.csv")).stderr).toContain("replaced 1 earlier answer");
    await giveBack([wrongly(row)], "monday.csv");
    expect(shareRight((await labels("--where", "source=person")).rows)).toBe(1);
  });

  test("that were changed or dropped since do not come back with a copy of their sheet", async () => {
    const { waiting, giveBack, labels, call } = job(tickets(100));
    const [first, second] = await waiting();
    const sheet = [
      { ...wrongly(first), reviewer: "Ann" },
      { ...wrongly(second), reviewer: "Bob" },
    ];
    await giveBack([{ ...first, reviewed: "unsure", reviewer: "Cy" }]);
    const later = (await waiting()).find(({ id }) => id === first.id);
    await giveBack(sheet, "round.csv");
    await giveBack([{ ...answer(later), reviewer: "Ann" }]);
    await call("--drop-reviewer", "Bob");
    expect((await giveBack(sheet, "round (1).csv")).stderr).toContain("2 had been read before");
    expect(shareRight((await labels("--where", "source=person")).rows)).toBe(1);
  });

  test("survive a new run and more rows, and a new plan samples the others", async () => {
    const { waiting, giveBack, labels, results } = job(tickets(300));
    const [changed, late, ...sample] = await waiting();
    await giveBack([changed, ...sample].map(answer));
    const again = tickets(400, 7).map((one) =>
      one.id === changed.id ? { ...one, row: { ...one.row, text: "New" } } : one,
    );
    writeFileSync(results, toJsonLines(again));
    const stale = await labels();
    expect([stale.stdout, stale.rows.some(({ source }) => source === "model")]).toEqual([
      expect.stringContaining("results have changed"),
      false,
    ]);

    expect(await giveBack([answer(late)])).toMatchObject({ rows: 400, decided: sample.length + 1 });
    expect(shareRight((await labels("--where", "source=person")).rows)).toBe(1);
  });

  test("from before an enum gained a value wait again where the model now differs, and can be sampled", async () => {
    const { finish, call, waiting, giveBack, labels, logged, results, at } = job(tickets(300));
    await finish();
    const earlier = idsOf((await labels("--where", "source=person")).rows);
    const truth = (id) => (id.slice(1) % 6 === 2 ? "fraud" : truthOf(id));
    const perfect = tickets(300).map(({ id, row, position }) =>
      line(id, row, { intent: truth(id), reason: "" }, { position }),
    );
    writeFileSync(results, toJsonLines(perfect));

    const agent = ["--agent", agentFile(at, "moreIntents")];
    const status = await call(...agent);
    expect(status).toMatchObject({ decided: 0, stderr: expect.stringContaining("Waiting again because an enum") });
    const overruled = earlier.filter((id) => truth(id) === "fraud");
    expect(idsOf(await waiting(...agent))).toEqual(expect.arrayContaining(overruled));
    expect((await labels()).rows.find(({ id }) => id === overruled[0])).toMatchObject({
      "payload.intent": "other",
      "model.intent": "fraud",
      source: "open",
    });
    for (let rows = await waiting(...agent); rows.length > 0; rows = await waiting(...agent))
      await giveBack(
        rows.map((row) => ({ ...row, "payload.intent": truth(row.id) })),
        undefined,
        ...agent,
      );
    expect((await labels()).rows.filter((row) => row["payload.intent"] !== truth(row.id))).toEqual([]);
    expect(
      logged("draw")
        .at(-1)
        .sample.some((id) => earlier.includes(id)),
    ).toBe(true);
  });

  test("are no longer settled if their enum gained a value while the plan was about another field", async () => {
    const { finish, call, at } = job(tickets(20));
    await finish();
    await call("--by", "reason");
    expect(await call("--by", "intent", "--agent", agentFile(at, "moreIntents"))).toMatchObject({ decided: 0 });
  });

  test("on a row whose attachment has been replaced wait again, and its old sheet is refused", async () => {
    const withImage = (data) =>
      tickets(3).map((one, n) => {
        const image = {
          type: "image",
          source: { type: "base64", media_type: "image/png", data: n === 0 ? data : "AAAA" },
        };
        return { ...one, run: { ...one.run, messages: [{ role: "user", content: [image] }] } };
      });
    const { waiting, giveBack, call, labels, results } = job(withImage("BBBB"));
    const rows = (await waiting()).map(answer);
    expect((await giveBack(rows)).state).toBe("done");
    writeFileSync(results, toJsonLines(withImage("CCCC")));
    const { stdout, rows: exported } = await labels();
    expect([stdout, ...pick(exported, "source").flat()]).toEqual([
      expect.stringMatching(/^No accuracy is promised/),
      "open",
      "person",
      "person",
    ]);
    expect((await call()).stderr).toContain(`cells or attachments have changed: "T0"`);
    expect((await giveBack(rows)).stderr).toContain(`id "T0": The row's input has changed`);
  });

  test("that were left behind when the results were renamed are pointed out", async () => {
    const { finish, results, at } = job(tickets(20));
    await finish();
    renameSync(results, at("final.jsonl"));
    const { stderr } = await finial(["export", at("final.jsonl"), "--out", at("labels.csv")]);
    expect(stderr).toMatch(/results.decisions.jsonl holds decisions.*rename it to .*final.decisions.jsonl/);
    expect(stderr).toContain("They are the model's own answers");
  });

  test("on a row that has left the job do not keep it open, and those on a changed row are named", async () => {
    const { waiting, giveBack, call, finish, results, decisions } = job(tickets(100));
    const [gone, changed] = await waiting();
    await giveBack([gone, changed].map((row) => ({ ...answer(row), reviewer: "Ann" })));
    appendFileSync(decisions, `${JSON.stringify({ finialReview: 1, type: "undo", id: gone.id, reviewer: "Ann" })}\n`);
    const again = tickets(100)
      .filter(({ id }) => id !== gone.id)
      .map((one, at) => ({
        ...one,
        position: at + 1,
        row: one.id === changed.id ? { ...one.row, lang: "en" } : one.row,
      }));
    writeFileSync(results, toJsonLines(again));
    expect((await call()).stderr).toMatch(
      `Waiting again because the row's cells or attachments have changed: "${changed.id}"`,
    );
    expect(await finish()).toMatchObject({ state: "done", rows: 99 });
  });

  test("for a label that the schema has lost are asked for again", async () => {
    const { waiting, giveBack, call, at } = job(tickets(100));
    const rows = await waiting();
    await giveBack(rows.map(answer));
    const { decided } = await call("--agent", agentFile(at, "fewerIntents"), "--overall-accuracy", "0.96");
    expect(decided).toBe(rows.filter(({ id }) => truthOf(id) !== "other").length);
  });

  test("are judged again when the schema goes back to that of an earlier plan", async () => {
    const { waiting, giveBack, call, at } = job(tickets(100));
    await call();
    const agent = ["--agent", agentFile(at, "moreIntents")];
    const [row] = await waiting(...agent);
    expect((await giveBack([{ ...row, "payload.intent": "fraud" }], undefined, ...agent)).decided).toBe(1);
    expect(await call()).toMatchObject({ decided: 0, stderr: expect.stringContaining("no longer accepts the answer") });
  });

  test("are not lost to a line that a killed process or a power cut left, and a damaged file is named", async () => {
    const { waiting, giveBack, call, decisions } = job(tickets(100));
    const rows = (await waiting()).map(answer);
    await giveBack(rows.slice(0, 2));
    const last = readFileSync(decisions, "utf8").trimEnd().split("\n").at(-1);
    appendFileSync(decisions, last.slice(0, 60));
    expect((await giveBack(rows.slice(2, 4))).decided).toBe(4);
    appendFileSync(decisions, `${last.slice(0, 60)}${last.replaceAll(rows[1].id, "unknown")}\n`);
    expect((await call()).decided).toBe(4);
    appendFileSync(decisions, "\0".repeat(50));
    expect((await giveBack(rows.slice(4, 5))).decided).toBe(5);
    appendFileSync(decisions, "id,label\n");
    expect(await call()).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/decisions.jsonl, line 10: The line is damaged/),
    });
  });
});
