import { number, plural } from "../core/base/text.js";
import { mostFirst } from "../core/evaluation/counter.js";
import { dollars } from "../data/report/format.js";
import { escapeControlCharacters } from "../data/report/terminal.js";
import type { BatchStatus } from "../runners/batch/index.js";
import type { DatasetProgress, DatasetResult } from "../runners/dataset/types.js";
import type { Host } from "./terminal.js";

const REDRAW_MS = 250;
const PLAIN_LINE_MS = 5000;
const CLEAR_LINE = "\r\x1b[K";

/** A job's progress on stderr: one line that is redrawn on a terminal, and a plain line now and then elsewhere. */
export class ProgressLine {
  #latest: DatasetProgress = {
    ran: 0,
    skipped: 0,
    problems: 0,
    running: 0,
    stops: {},
    costUsd: undefined,
    pausedUntil: 0,
  };
  /** Says which batches the job is waiting for, if any. */
  #waitingFor = "";
  readonly #isLive: boolean;
  readonly #since = performance.now();
  readonly #timer: NodeJS.Timeout;
  #drawn = "";

  constructor(
    private readonly stderr: Host["stderr"],
    private readonly total: number | undefined,
  ) {
    this.#isLive = stderr.isTTY === true && process.env.TERM !== "dumb";
    this.#timer = setInterval(() => this.#draw(), this.#isLive ? REDRAW_MS : PLAIN_LINE_MS);
  }

  readonly onProgress = (latest: DatasetProgress): void => {
    this.#latest = latest;
  };

  readonly onBatches = ({ batches }: BatchStatus): void => {
    const requests = batches.reduce((sum, { waiting }) => sum + waiting, 0);
    const which = batches.length === 1 ? `batch ${batches[0]?.id}` : `${batches.length} batches`;
    this.#waitingFor = batches.length > 0 ? `waiting for ${which} (${plural(requests, "request")})` : "";
  };

  log(text: string): void {
    this.stderr.write(`${this.#isLive ? CLEAR_LINE : ""}${escapeControlCharacters(text)}\n`);
  }

  close(result?: DatasetResult): void {
    clearInterval(this.#timer);
    if (result) {
      const speed = `${number(result.ran)} run in ${duration(this.#seconds())}`;
      this.log([this.#rows(result), ...this.#outcomes(result), speed].join(" · "));
    } else if (this.#isLive) this.stderr.write(CLEAR_LINE);
  }

  #draw(): void {
    const [latest, total] = [this.#latest, this.total];
    const rate = latest.ran / this.#seconds();
    const pause = ((latest.pausedUntil ?? 0) - Date.now()) / 1000;
    const waits = [this.#waitingFor, pause > 0 && `rate limited for ${duration(pause)}`];
    const pace = [
      rate > 0 && (rate < 1 ? `${(rate * 60).toFixed(1)} rows/min` : `${rate.toFixed(1)} rows/s`),
      rate > 0 && total !== undefined && `${duration((total - doneIn(latest)) / rate)} left`,
    ];
    const line = [this.#rows(latest), ...waits, ...pace, ...this.#outcomes(latest)].filter(Boolean).join(" · ");
    // Outside a terminal, a line is printed only when this changes. Otherwise a long wait would fill the log.
    const state = [doneIn(latest), this.#waitingFor, pause > 0].join();
    if (this.#isLive)
      this.stderr.write(`${CLEAR_LINE}${escapeControlCharacters(line).slice(0, (this.stderr.columns || 80) - 1)}`);
    else if (state !== this.#drawn) this.log(line);
    this.#drawn = state;
  }

  #rows(totals: Totals): string {
    const done = doneIn(totals);
    return this.total === undefined ? plural(done, "row") : `${number(done)}/${plural(this.total, "row")}`;
  }

  #outcomes({ stops, problems, costUsd }: Totals): string[] {
    const counts = mostFirst(Object.entries(stops)).map(([stop, count]) => `${stop} ${number(count)}`);
    if (problems > 0) counts.push(`not run ${number(problems)}`);
    return [costUsd === undefined ? "" : dollars(costUsd), counts.join(", ")].filter(Boolean);
  }

  #seconds(): number {
    return (performance.now() - this.#since) / 1000;
  }
}

type Totals = Omit<DatasetResult, "ended">;

function doneIn({ ran, skipped, problems }: Totals): number {
  return ran + skipped + problems;
}

function duration(seconds: number): string {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
