// A confidence that needs no vote: how far an answer agrees with the answers to similar texts.

import { canonicalJson } from "../base/json.js";
import { assert } from "../base/misuse.js";

interface Example {
  readonly text: string;
  readonly answer: unknown;
}

/** A text's heaviest n-grams, each with its TF-IDF weight. The weights have a Euclidean length of 1. */
type Vector = [gram: number, weight: number][];

const SHORTEST_GRAM = 3;
const LONGEST_GRAM = 5;
/** N-grams are hashed to this many bits, so that memory does not grow with the vocabulary. */
const GRAM_BITS = 20;
/** These two bound the time that a long text takes. */
const MAX_CHARACTERS = 2000;
const MAX_GRAMS = 200;

/**
 * Gives a function that says how far an answer agrees with the examples whose texts are similar, from 0 to 1. That is a
 * confidence for `chooseThreshold`, and needs no vote and no request. An example with the very same text is ignored, so
 * one labelled set can give both the examples and the threshold.
 *
 * @param examples Texts with their right answers. An answer is any JSON value.
 * @example
 * const agreement = agreementWith(labelled.map(({ text, label }) => ({ text, answer: label })));
 * if (agreement(ticket, run.payload.intent) >= threshold) act(run.payload);
 */
export function agreementWith(
  examples: readonly { readonly text: string; readonly answer: unknown }[],
): (text: string, answer: unknown) => number {
  checkExamples(examples);
  const similarity = similarityTo(examples.map(({ text }) => text));
  const answers = examples.map(({ answer }) => canonicalJson(answer));
  return (text, answer) => {
    assert(typeof text === "string", "The function from agreementWith() takes a text, and then an answer.");
    const key = canonicalJson(answer);
    const weights = similarity(text);
    let [agreeing, all] = [0, 0];
    for (let at = 0; at < weights.length; at++) {
      all += weights[at] ?? 0;
      if (answers[at] === key) agreeing += weights[at] ?? 0;
    }
    return all > 0 ? agreeing / all : 0;
  };
}

/**
 * Gives a function that says how much each of the texts counts as a neighbour of another. The very same text counts for
 * nothing. The function returns the same array each time, with new contents.
 */
export function similarityTo(texts: string[]): (text: string) => Float64Array {
  const places = new Map<string, number[]>(texts.map((text) => [text, []]));
  const toVector = vectorizer(texts);
  // The texts that have an n-gram are listed from `starts[gram]` up to the next gram's start. A list of its own for each
  // would take many times the memory.
  const starts = new Uint32Array(2 ** GRAM_BITS + 1);
  for (const text of texts) for (const [gram] of toVector(text)) starts[gram] = (starts[gram] ?? 0) + 1;
  for (let gram = 1; gram < starts.length; gram++) starts[gram] = (starts[gram] ?? 0) + (starts[gram - 1] ?? 0);
  const examples = new Uint32Array(starts.at(-1) ?? 0);
  const weights = new Float64Array(examples.length);
  for (const [example, text] of texts.entries()) {
    places.get(text)?.push(example);
    // Each list is filled from its end, which leaves `starts` at its beginning.
    for (const [gram, weight] of toVector(text)) {
      const at = (starts[gram] ?? 0) - 1;
      starts[gram] = at;
      examples[at] = example;
      weights[at] = weight;
    }
  }
  const cosines = new Float64Array(texts.length);

  return (text) => {
    cosines.fill(0);
    for (const [gram, weight] of toVector(text)) {
      const end = starts[gram + 1] ?? 0;
      for (let at = starts[gram] ?? 0; at < end; at++) {
        const example = examples[at] ?? 0;
        cosines[example] = (cosines[example] ?? 0) + weight * (weights[at] ?? 0);
      }
    }
    for (const at of places.get(text) ?? []) cosines[at] = 0;
    for (let at = 0; at < cosines.length; at++) {
      const cosine = cosines[at] ?? 0;
      // The fourth power lets a few close neighbours outweigh many distant ones.
      cosines[at] = cosine * cosine * cosine * cosine;
    }
    return cosines;
  };
}

function checkExamples(examples: readonly Example[]): void {
  assert(Array.isArray(examples), "agreementWith() takes a list of `{ text, answer }`.");
  for (const [at, example] of examples.entries()) {
    assert(typeof example?.text === "string", `Example ${at + 1}: \`text\` must be a string.`);
    assert(example.answer !== undefined, `Example ${at + 1} has no \`answer\`.`);
  }
}

/** Learns from the texts how rare each n-gram is. */
function vectorizer(texts: string[]): (text: string) => Vector {
  const gramsOf = gramCounter(texts);
  const frequencies = new Uint32Array(2 ** GRAM_BITS);
  for (const text of texts) for (const gram of gramsOf(text).keys()) frequencies[gram] = (frequencies[gram] ?? 0) + 1;

  return (text) => {
    const weighted: Vector = [];
    for (const [gram, count] of gramsOf(text)) {
      const frequency = frequencies[gram] ?? 0;
      if (frequency > 0) weighted.push([gram, (1 + Math.log(count)) * Math.log((texts.length + 1) / frequency)]);
    }
    const heaviest = weighted.length > MAX_GRAMS ? weighted.sort((a, b) => b[1] - a[1]).slice(0, MAX_GRAMS) : weighted;
    const length = Math.sqrt(heaviest.reduce((sum, [, weight]) => sum + weight * weight, 0));
    for (const entry of heaviest) entry[1] /= length;
    return heaviest;
  };
}

/** Words with which all the texts begin, such as a prompt's instructions, are skipped. They could fill the limit. */
function gramCounter(texts: string[]): (text: string) => Map<number, number> {
  let shared = texts.length > 1 ? (texts[0] ?? "") : "";
  for (const text of texts) while (!text.startsWith(shared)) shared = shared.slice(0, -1);
  const opening = shared.slice(0, Math.max(shared.lastIndexOf(" "), shared.lastIndexOf("\n"), 0));

  return (text) => {
    const start = text.startsWith(opening) ? opening.length : 0;
    const own = text.slice(start, start + MAX_CHARACTERS).toLowerCase();
    const spaced = ` ${own.replace(/\s+/g, " ").trim()} `;
    const counts = new Map<number, number>();
    for (let from = 0; from < spaced.length; from++) {
      // This is FNV-1a, which gives the hash of each longer n-gram from that of the shorter one.
      let hash = 0x811c9dc5;
      for (let size = 1; size <= LONGEST_GRAM && from + size <= spaced.length; size++) {
        hash = Math.imul(hash ^ spaced.charCodeAt(from + size - 1), 0x01000193);
        const gram = Math.imul(hash, 0x9e3779b1) >>> (32 - GRAM_BITS);
        if (size >= SHORTEST_GRAM) counts.set(gram, (counts.get(gram) ?? 0) + 1);
      }
    }
    return counts;
  };
}
