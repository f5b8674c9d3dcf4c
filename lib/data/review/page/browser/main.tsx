// The review page's script. It asks for the reviewer's name once, and then shows the rows.

import { type JSX, render } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../../../../core/base/text.js";
import type { Setup } from "../protocol.js";
import { ask } from "./api.js";
import { focusOnMount, listenToInput } from "./input.js";
import { setReviewer, tab } from "./tab.js";
import { Workspace } from "./workspace.js";

function App({ setup }: { setup: Setup }): JSX.Element {
  const [isNamed, setNamed] = useState(tab.reviewer !== "");
  const [typed, setTyped] = useState(tab.reviewer || (setup.lastReviewer ?? ""));
  if (isNamed) return <Workspace file={setup.file} onRename={() => setNamed(false)} />;

  function start(event: Event): void {
    event.preventDefault();
    setReviewer(typed.trim());
    setNamed(tab.reviewer !== "");
  }
  return (
    <main class="card">
      <h2>Review {setup.file}</h2>
      <p>
        You decide one row at a time, and the page says about how many are left. A few rows come twice, to measure how
        well people agree. Each decision is saved at once, so you can stop at any time.
      </p>
      <form class="field" onSubmit={start}>
        <label class="field">
          <b>Your name</b>
          <input
            ref={focusOnMount}
            required
            maxLength={100}
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        </label>
        <small>It is stored with your decisions.</small>
        <button type="submit" class="primary">
          Start <kbd>Enter</kbd>
        </button>
      </form>
    </main>
  );
}

try {
  const setup = await ask("setup", {});
  listenToInput();
  document.title = `${setup.file}: finial review`;
  render(<App setup={setup} />, document.body);
} catch (thrown) {
  document.body.textContent = messageOf(thrown);
}
