// Says what is done, what is left and what can be promised.

import type { ComponentChildren, JSX } from "preact";
import { exactPercent, plural } from "../../../../core/base/text.js";
import type { Ending, Progress } from "../protocol.js";
import { Button } from "./button.js";
import { focusOnMount } from "./input.js";
import { tab } from "./tab.js";

const STAGES = {
  learning: ["Doubtful rows", "The least safe rows come first. More are added while the model is often wrong on them."],
  sample: ["Sample", "These rows are drawn at random, to find out how often the model is right."],
  cut: ["Last doubtful rows", "The sample has shown which rows still need a person. So far:"],
  done: ["Result", ""],
};

interface HeaderProps {
  readonly file: string;
  readonly progress: Progress;
  onRename(): void;
}

export function Header({ file, progress, onRename }: HeaderProps): JSX.Element {
  const { stage, decided, left, target, promise } = progress;
  const isMeasure = target === undefined;
  const stages = Object.entries(STAGES).filter(([name]) => !isMeasure || name === "sample" || name === "done");
  // Until the sample is decided, nobody knows how many rows the last round will have.
  const estimate = stage === "cut" || isMeasure ? "about" : "at least";
  return (
    <>
      <header>
        <h1>{file}</h1>
        <ol class="stages" aria-label="Rounds">
          {stages.map(([name, [title]]) => (
            <li key={name} aria-current={name === stage ? "step" : undefined}>
              {title}
            </li>
          ))}
        </ol>
        <p class="counts">
          {decided.toLocaleString("en-US")} decided
          {left > 0 && <b>{` · ${estimate} ${left.toLocaleString("en-US")} left`}</b>}
        </p>
        <Button text={tab.reviewer} label={`${tab.reviewer}: change the name`} onClick={onRename} />
        <p class="promise" hidden={stage === "done"}>
          {STAGES[stage][1]} {promise} {!isMeasure && `The target is ${exactPercent(target)}.`}
        </p>
      </header>
      <progress aria-label="Rows decided" value={decided} max={decided + left} />
    </>
  );
}

/** Shown when no row is left for this tab. */
export function LastScreen({ ending, children }: { ending: Ending; children: ComponentChildren }): JSX.Element {
  const { statement, elsewhere, hasLabels } = ending;
  const [promise, ...details] = statement;
  return (
    <main class="card">
      <h2 tabIndex={-1} ref={focusOnMount}>
        {promise}
      </h2>
      {details.map((sentence) => (
        <p key={sentence}>{sentence}</p>
      ))}
      {elsewhere > 0 && (
        <p>Other tabs have {plural(elsewhere, "row")} open. This page goes on when there is one for you.</p>
      )}
      {!hasLabels && <p>The download appears when no row is open. Until then, finial export writes the labels.</p>}
      <div class="buttons" hidden={!hasLabels}>
        {["csv", "xlsx", "jsonl"].map((format, at) => (
          <a key={format} class={at === 0 ? "button primary" : "button"} href={`labels.${format}`} download>
            {at === 0 && "Download "}labels.{format}
          </a>
        ))}
      </div>
      <footer>{children}</footer>
    </main>
  );
}
