// Holds the open row, and sends the reviewer's actions. The page moves on only when the server has stored one.

import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf, plural } from "../../../../core/base/text.js";
import type { Issue } from "../../../../core/schema/standard.js";
import { type Seen, UNSURE, type View } from "../protocol.js";
import { AnswerForm } from "./answer.js";
import { ask, SERVER_GONE } from "./api.js";
import { Button } from "./button.js";
import { HistoryDialog } from "./history.js";
import { isRepeated } from "./input.js";
import { Header, LastScreen } from "./progress.js";
import { Source } from "./source.js";
import { drafts, tab } from "./tab.js";

const POLL_MS = 2000;

export function Workspace({ file, onRename }: { file: string; onRename(): void }): JSX.Element {
  // `serial` counts the views, so that a row that is opened again gets a fresh form.
  const [view, setView] = useState<View & { serial: number }>();
  const [trouble, setTrouble] = useState("");
  /** While the history is open, the search that it starts with. */
  const [historySearch, setHistorySearch] = useState<string>();
  const isBusy = useRef(false);
  const { row, serial = 0 } = view ?? {};

  /** Runs one action at a time, and shows the view that it gives. Resolves to the issues if it gives those. */
  async function run(action: () => Promise<View | Issue[]>): Promise<Issue[] | undefined> {
    if (isBusy.current) return undefined;
    isBusy.current = true;
    try {
      const next = await action();
      setTrouble(Array.isArray(next) ? "" : (next.refusal ?? ""));
      if (Array.isArray(next)) return next;
      tab.seen = next.row?.seen;
      setView({ ...next, serial: serial + 1 });
    } catch (thrown) {
      setTrouble(messageOf(thrown));
    } finally {
      isBusy.current = false;
    }
    return undefined;
  }

  async function save(seen: Seen, value: unknown): Promise<View | Issue[]> {
    const next = await ask("decide", { ...seen, value });
    if (!Array.isArray(next) && !next.refusal) drafts.delete(seen.id);
    return next;
  }

  /** The answer that is taken back becomes a draft, so that it too outlasts a reload. */
  async function takeBack(): Promise<View> {
    const next = await ask("undo", {});
    const { seen, value } = next.row ?? {};
    if (seen && !seen.isRevisit && !drafts.has(seen.id)) drafts.set(seen.id, { steps: [{ value }], at: 0 });
    return next;
  }

  /** A draft from before the row had an answer must not be taken for the answer that stands. */
  async function revisit(id: string): Promise<View> {
    const next = await ask("open", { id, isRevisit: true });
    if (next.row?.answers.length && id !== row?.seen.id) drafts.delete(id);
    return next;
  }

  function leave({ id }: Seen): Promise<View> {
    drafts.delete(id);
    return ask("open", {});
  }

  /** Notices what other tabs and sheets have decided, and a server that has stopped or come back. */
  async function poll(): Promise<void> {
    try {
      // A tab without a row takes one as soon as there is one.
      if (!row && historySearch === undefined)
        return void run(async () => ({ notice: view?.notice ?? "", ...(await ask("open", {})) }));
      const progress = await ask("progress", {});
      setTrouble((shown) => (shown === SERVER_GONE ? "" : shown));
      setView((shown) => (shown?.serial === serial ? { ...shown, progress } : shown));
    } catch (thrown) {
      setTrouble(messageOf(thrown));
    }
  }

  // The timer is set once, and calls the function of the latest render.
  const latestPoll = useRef(poll);
  latestPoll.current = poll;
  useLayoutEffect(() => {
    const listeners = new AbortController();
    const timer = setInterval(() => latestPoll.current(), POLL_MS);
    addEventListener("pagehide", () => ask("leave", {}).catch(() => {}), listeners);
    // After a reload, a row with edits comes back even if it no longer waits.
    run(() => ask("open", tab.seen && drafts.has(tab.seen.id) ? tab.seen : {}));
    return () => {
      listeners.abort();
      clearInterval(timer);
    };
  }, []);

  const undo = (): unknown => run(takeBack);
  const history = <Button text="History" keys="Control+H" onClick={() => setHistorySearch("")} />;
  const notice = (
    <p class="notice" aria-hidden="true">
      {trouble ? "" : view?.notice}
    </p>
  );
  return (
    <>
      {view && <Header file={file} progress={view.progress} onRename={onRename} />}
      <p class="trouble" role="alert">
        {trouble}
      </p>
      <p class="unseen" role="status">
        {view?.notice}
      </p>
      {row && (
        <main>
          <Source row={row} />
          <AnswerForm
            key={serial}
            row={row}
            notice={notice}
            onSave={(value) => run(() => save(row.seen, value))}
            onUnsure={() => run(() => ask("unsure", row.seen))}
            onUndo={undo}
            onLeave={() => run(() => leave(row.seen))}
          >
            {history}
          </AnswerForm>
        </main>
      )}
      {view?.ending && (
        <LastScreen ending={view.ending}>
          {notice}
          <Button text="Undo" keys="Control+Z" onClick={() => isRepeated("undo") || undo()} />
          {history}
          {view.ending.unsure > 0 && (
            <Button
              text={`See the ${plural(view.ending.unsure, "unsure row")}`}
              onClick={() => setHistorySearch(UNSURE)}
            />
          )}
        </LastScreen>
      )}
      {historySearch !== undefined && (
        <HistoryDialog
          firstSearch={historySearch}
          onOpen={(id) => run(() => revisit(id))}
          onClose={() => setHistorySearch(undefined)}
        />
      )}
    </>
  );
}
