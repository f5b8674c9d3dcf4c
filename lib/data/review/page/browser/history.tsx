// The rows that the reviewer has decided, latest first. Choosing one opens it again.

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../../../core/base/text.js";
import type { History } from "../protocol.js";
import { ask } from "./api.js";
import { Button } from "./button.js";

const PAGE_SIZE = 50;

interface Props {
  readonly firstSearch: string;
  onOpen(id: string): void;
  onClose(): void;
}

export function HistoryDialog({ firstSearch, onOpen, onClose }: Props): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [search, setSearch] = useState(firstSearch);
  const [limit, setLimit] = useState(PAGE_SIZE);
  const [found, setFound] = useState<History & { note?: string }>({ rows: [], hasMore: false });
  const find = (): Promise<typeof found> =>
    ask("history", { search, limit }).then(
      (history) => ({ ...history, note: history.rows.length === 0 ? "There are none." : "" }),
      (thrown) => ({ rows: [], hasMore: false, note: messageOf(thrown) }),
    );
  useLayoutEffect(() => dialog.current?.showModal(), []);
  useEffect(() => {
    let isCurrent = true;
    find().then((history) => isCurrent && setFound(history));
    return () => {
      isCurrent = false;
    };
  }, [search, limit]);

  function choose(id: string | undefined): void {
    if (id === undefined || !dialog.current?.open) return;
    dialog.current.close();
    onOpen(id);
  }

  // The list may still be that of the letters before, so Enter searches again.
  async function onSearchKey({ key, isComposing }: KeyboardEvent): Promise<void> {
    if (key === "Enter" && !isComposing) choose((await find()).rows[0]?.id);
  }
  return (
    <dialog ref={dialog} aria-labelledby="history" onClose={onClose}>
      <h2 id="history">Your decisions</h2>
      <input
        aria-label="Search your decisions"
        placeholder="Search by id, text or answer"
        value={search}
        onKeyDown={onSearchKey}
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      <p role="status">{found.note}</p>
      <ul>
        {found.rows.map(({ id, text, answer }) => (
          <li key={id}>
            <button type="button" onClick={() => choose(id)}>
              <small dir="auto">{id}</small> <span dir="auto">{text}</span> <b dir="auto">{answer}</b>
            </button>
          </li>
        ))}
      </ul>
      {found.hasMore && <Button text="Show more" onClick={() => setLimit(limit * 4)} />}
      <Button text="Close (Esc)" onClick={() => dialog.current?.close()} />
    </dialog>
  );
}
