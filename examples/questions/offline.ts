// The same agent without a key. A script that counts shared words stands in for the model, so expect poor answers.
// Under any name but Haiku's it asks for fewer shared words, which gives two agents to compare.

import { scriptedClient } from "finial/testing";
import { defineReader } from "./agent.ts";

const wordsIn = (text: string): string[] => text.toLowerCase().match(/\p{L}{4,}/gu) ?? [];

const client = scriptedClient(({ model, messages }) => {
  const [passage = "", question = ""] = String(messages[0]?.content).slice("Passage: ".length).split("\n\nQuestion: ");
  const asked = wordsIn(question);
  const overlap = (sentence: string) => asked.filter((word) => wordsIn(sentence).includes(word)).length / asked.length;
  const [best = ""] = passage.split(/(?<=\.) /).sort((a, b) => overlap(b) - overlap(a));
  const result =
    overlap(best) >= (model.includes("haiku") ? 0.6 : 0.5)
      ? { status: "answered", answer: best }
      : { status: "impossible", reason: "No sentence has most of the question's words." };
  return { call: "finish", input: { result } };
});

export default defineReader({ client });
