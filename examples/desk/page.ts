// The page of the help desk: its queues, and each ticket that needs a person.

import type { Message, PendingCall } from "finial";
import type { Conversations } from "finial/conversations";

type Block = Exclude<Message["content"], string>[number];

export const html = (value: unknown) => String(value).replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
const hidden = (name: string, value: unknown) => `<input type="hidden" name="${name}" value="${html(value)}">`;
const buttons = (name: string, values: string[]) =>
  values.map((value) => `<button name="${name}" value="${value}">${value}</button>`).join(" ");
const form = (route: string, ticket: string, body: string) =>
  `<form method="post" action="/${route}/${html(encodeURIComponent(ticket))}">${body}</form>`;

export async function page(desk: Pick<Conversations, "stats" | "list" | "get">): Promise<string> {
  let text = "<!doctype html><title>Help desk</title><h1>Queues</h1><ul>";
  for (const { assignee, state, count, oldest } of await desk.stats())
    text += `<li>${html(assignee)}: ${count} ${state}, the oldest since ${oldest.toLocaleString()}`;
  text += "</ul>";

  const ids = new Set<string>();
  for (const filter of [{ state: "waiting" }, { state: "failed" }, { assignee: "support" }] as const)
    for await (const { id } of desk.list(filter)) ids.add(id);
  for (const id of ids) {
    const conversation = await desk.get(id);
    if (!conversation) continue;
    const { run, held, assignee, state } = conversation;
    text += `<h2>${html(id)}</h2><p>With ${html(assignee)}, ${state}.`;
    if (state === "failed") text += ` ${html(conversation.error.message)}`;
    const said = [...run.messages.map(({ content }) => content), ...held].flatMap(linesOf);
    for (const line of said) text += `<p>${html(line)}`;
    for (const call of run.pending ?? []) text += form("decisions", id, decision(call, run.agent, held.length));
    // The key is made with the page, so that a second click records nothing.
    const reply = `${hidden("key", crypto.randomUUID())}<input name="message" required> <button>Reply</button>`;
    if (assignee === "support") text += form("replies", id, reply);
    text += form("assignments", id, `Assign to ${buttons("name", ["triage", "billing", "support"])}`);
  }
  return text;
}

/** What people have written, and the agents' results. */
function linesOf(content: string | readonly Block[]): string[] {
  if (typeof content === "string") return [content];
  return content.flatMap((block) =>
    block.type === "tool_use" && block.name === "finish"
      ? `Agent: ${Object.values(Object(block.input)).join(": ")}`
      : [],
  );
}

function decision({ id, name, parsedInput, needs }: PendingCall, agent: string | undefined, seen: number) {
  const answers = needs === "outcome" ? ["It went through", "Retry", "Deny"] : ["Approve", "Deny"];
  return `${hidden("call", id)}${hidden("seen", seen)}${hidden("agent", agent)}
    <code>${html(name)} ${html(JSON.stringify(parsedInput))}</code>
    ${needs === "outcome" ? "was approved, and <b>its outcome is unknown</b>. Look it up at the bank." : ""}
    ${buttons("answer", answers)}`;
}
