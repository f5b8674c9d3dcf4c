// Stands in for the support desk's model, so that the examples run without a key.

import { scriptedClient } from "finial/testing";

const finish = (status: string, answer: string, refunded = false) => ({
  call: "finish",
  input: { status, answer, refunded },
});

export const standIn = scriptedClient(({ model, messages }) => {
  const last = JSON.stringify(messages.at(-1));
  const id = /\b[A-Z]\d\b/.exec(last)?.[0];
  const wantsRefund = /refund|ask_customer/i.test(
    last.includes("tool_result") ? JSON.stringify(messages.at(-2)) : last,
  );
  if (/overload/i.test(last) && model.includes("sonnet")) return { status: 529 };
  if (last.includes("is_error")) return finish("needs_human", "That did not work, so a colleague will look.");
  if (last.includes("refunded")) return finish("resolved", "It is refunded.", true);
  if (wantsRefund && !id) return { call: "ask_customer", input: { question: "Which order is it?" } };
  if (wantsRefund) return ["One moment.", { call: "refund", input: { id } }];
  if (last.includes("tool_result")) return finish("resolved", "It is on its way.");
  return id ? ["One moment.", { call: "lookup_order", input: { id } }] : finish("resolved", "You are welcome.");
});
