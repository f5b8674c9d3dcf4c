// Some servers leave a model's reasoning in its text, between tags.

import type { StreamListener } from "../provider.js";

const [OPEN, CLOSE] = ["<think>", "</think>"];

/** `tagged` is the reasoning with its tags, as it came, or nothing. */
export function splitThinking(whole: string): { tagged: string; thinking: string; text: string } {
  if (!whole.trimStart().startsWith(OPEN)) return { tagged: "", thinking: "", text: whole };
  // Reasoning that is never closed is no answer either.
  const end = whole.includes(CLOSE) ? whole.indexOf(CLOSE) : whole.length;
  const text = whole.slice(end + CLOSE.length).trimStart();
  const thinking = whole.slice(whole.indexOf(OPEN) + OPEN.length, end).trim();
  return { tagged: whole.slice(0, whole.length - text.length), thinking, text };
}

/** Passes a stream's text on, and holds it back for as long as it may be reasoning. */
export function textWithoutThinking(listener: StreamListener | undefined): (delta: string) => void {
  let held: string | undefined = "";
  return (delta) => {
    if (held === undefined) return delta ? listener?.text(delta) : undefined;
    held += delta;
    const opening = held.trimStart().slice(0, OPEN.length);
    const { tagged, thinking, text } = splitThinking(held);
    if (tagged ? text === "" : OPEN.startsWith(opening)) return;
    held = undefined;
    if (thinking) listener?.thinking(thinking);
    listener?.text(text);
  };
}
