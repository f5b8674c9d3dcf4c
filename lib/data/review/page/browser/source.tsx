// A row's input: its text with the checked quotes marked, its PDFs and its images.

import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Part, Row } from "../protocol.js";

/** An input with fewer characters than this is set in larger type. */
const SHORT_LENGTH = 400;

export function Source({ row: { seen, parts, columns } }: { row: Row }): JSX.Element {
  const { id } = seen;
  const pane = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    pane.current?.scrollTo(0, 0);
    (pane.current?.querySelector("mark") ?? pane.current?.querySelector(".latest"))?.scrollIntoView({
      block: "nearest",
    });
  }, [id]);

  function show(part: Part, at: number): JSX.Element {
    // A frame whose address changes leaves a step in the browser's history, so each file gets a new one by its key.
    const address = `file?${new URLSearchParams({ id, part: String(part.file) })}`;
    return (
      <div key={`${id} ${at}`} class={part.kind === "pdf" ? "pdf" : part.turn}>
        <h3 dir="auto" hidden={!part.title}>
          {part.title}{" "}
          {part.kind !== "text" && (
            <a href={address} target="_blank" rel="noreferrer">
              {part.kind === "pdf" ? "Open in a tab, to search or copy" : "Open at full size"}
            </a>
          )}
        </h3>
        {part.kind === "text" && (
          <p class="text" dir="auto">
            {part.pieces.map((piece, index) => (index % 2 === 1 ? <mark class="quote">{piece}</mark> : piece))}
          </p>
        )}
        {part.kind === "pdf" && <iframe src={`${address}#navpanes=0&view=FitH`} title={`The PDF of row ${id}`} />}
        {part.kind === "image" && <img src={address} alt={`Attached to row ${id}`} />}
      </div>
    );
  }

  const length = parts.reduce(
    (sum, part) => sum + (part.kind === "text" ? part.pieces.join("").length : SHORT_LENGTH),
    0,
  );
  // The focus stays in the form, so the pane is a live region: a screen reader reads each new row from it.
  return (
    <section
      ref={pane}
      class={length < SHORT_LENGTH && !parts.some(({ turn }) => turn) ? "source short" : "source"}
      aria-label="Input"
      aria-live="polite"
    >
      <h2>
        Row <bdi>{id}</bdi>
      </h2>
      {parts.map(show)}
      <details aria-live="off" hidden={columns.length === 0}>
        <summary>All columns</summary>
        {columns.map(show)}
      </details>
    </section>
  );
}
