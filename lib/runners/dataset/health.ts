// Decides whether a failure is limited to one request or affects the whole API, by watching the job's other requests.

/** After this many consecutive rows fail, with no reply in between, the job assumes an outage. */
const OUTAGE_ROWS = 5;
/** How long every request may be rate-limited before the job gives up. */
const OUTAGE_MS = 600_000;
/** How many times one rate-limited request may slow the whole job while other requests are being answered. */
const SHARED_REFUSALS = 3;

export class Health {
  #replies = 0;
  #refusals = 0;
  #failedRows = 0;
  #newlyFailedRows = 0;
  #refusedSince: number | undefined;

  onReply(): void {
    this.#replies++;
    this.#newlyFailedRows = 0;
    this.#refusedSince = undefined;
  }

  /**
   * Returns a function to call each time one request gets a 429 or 529. It says whether the whole job should slow down.
   * That is so at the request's first refusal, and afterwards only while other requests are being refused too.
   */
  watchRefusals(): () => boolean {
    let [own, replies, refusals] = [0, 0, 0];
    return () => {
      const [othersAnswered, othersRefused] = [this.#replies > replies, this.#refusals > refusals];
      this.#refusedSince ??= Date.now();
      this.#refusals++;
      own++;
      replies = this.#replies;
      refusals = this.#refusals;
      return own === 1 || (othersRefused && (!othersAnswered || own <= SHARED_REFUSALS));
    };
  }

  /**
   * @param failedBefore Whether the row also failed in an earlier start. Such a row does not count towards an outage.
   */
  onRowFailed(failedBefore: boolean): void {
    this.#failedRows++;
    if (!failedBefore) this.#newlyFailedRows++;
  }

  get isOutage(): boolean {
    return this.#newlyFailedRows >= OUTAGE_ROWS || Date.now() - (this.#refusedSince ?? Infinity) > OUTAGE_MS;
  }

  /** Detects an outage in a job that has too few rows for `isOutage` to notice it. */
  get wasNeverAnswered(): boolean {
    return this.#replies === 0 && this.#failedRows > 1;
  }
}
