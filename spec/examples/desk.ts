import { expect, vi } from "vitest";
import { startScript } from "../support/files.ts";

/** Three tickets through examples/server.ts, which is stopped and started again on the way. `env` names its database. */
export async function walkThroughDesk(env) {
  const soon = (check) => vi.waitFor(check, 50_000);
  async function startServer() {
    const { child, seen, ended } = startScript("examples/server.ts", [], { PORT: "0", ...env });
    const url = await soon(() => /http:\S+/.exec(seen.stdout)[0]);
    const post = async (path, body) => (await fetch(url + path, { method: "POST", body, redirect: "manual" })).status;
    return {
      seen,
      stop: (signal) => child.kill(signal) && ended,
      send: (ticket, message, key) => post(`/tickets/${ticket}`, JSON.stringify({ message, key })),
      queues: async () => (await (await fetch(url)).text()).match(/(?<=<li>)[^,]*/g) ?? [],
      /** Waits for a page that has this text, and gives a function that submits one of the ticket's forms. */
      async open(ticket, text) {
        const page = await soon(async () => {
          const section = (await (await fetch(url)).text()).split("<h2>").find((part) => part.startsWith(ticket));
          expect(section).toContain(text);
          return section;
        });
        const hidden = [...page.matchAll(/type="hidden" name="(\w+)" value="(.*?)"/g)].map(([, ...field]) => field);
        return (answer, path = "decisions", fields = { answer }) =>
          post(`/${path}/${ticket}`, new URLSearchParams([...hidden, ...Object.entries(fields)]));
      },
    };
  }

  const first = await startServer();
  expect([await first.send("T1", "Please refund B2.", "mail-1"), await first.send("T1", 7)]).toEqual([202, 400]);
  const clickOnOldPage = await first.open("T1", "Approve");
  await first.send("T1", "<b>Any news?</b>");
  expect(await clickOnOldPage("Approve")).toBe(409);
  await first.stop("SIGTERM");

  const { seen, send, open, stop, queues } = await startServer();
  const click = await open("T1", "&#60;b&#62;Any news?");
  expect(await Promise.all([click("Approve"), click("Approve"), send("T1", "Please refund B2.", "mail-1")])).toEqual([
    303, 303, 202,
  ]);

  await send("T2", "Please refund C3.");
  await (await open("T2", "Approve"))("Approve");
  const settle = await open("T2", "its outcome is unknown");
  expect([await settle("Approve"), await settle("It went through")]).toEqual([400, 303]);
  await soon(() => expect(seen.stdout.match(/^"T\d" reply: "It is refunded."/gm)).toHaveLength(2));

  await send("T3", "I want to complain.");
  const submit = await open("T3", "wants to speak to a person");
  await soon(async () => expect(await queues()).toEqual(["support: 1 stalled"]));
  for (const _ of [1, 2]) expect(await submit("", "replies", { message: "Have a voucher." })).toBe(303);
  await submit("", "assignments", { name: "triage" });
  await send("T3", "Thank you.");
  await soon(() =>
    expect(seen.stdout.match(/(?<=^"T3" reply: )".*"/gm)).toEqual(['"Have a voucher."', '"You are welcome."']),
  );
  await soon(async () => expect(await queues()).toEqual([]));
  await stop("SIGTERM");
}
