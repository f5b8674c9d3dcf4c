/** The bounds of a 95% interval. */
export type Interval = readonly [low: number, high: number];

const Z = 1.959964;

/** The mean of a stream of numbers, with its uncertainty. */
export class Mean {
  /** The numbers that are a random sample. Each stands for `#weight` rows. */
  readonly #sample = { count: 0, sum: 0, sumOfSquares: 0 };
  #weight = 1;
  /** The numbers that stand for themselves alone, and so add no uncertainty. */
  readonly #certain = { count: 0, sum: 0, sumOfSquares: 0 };

  /** @param weight Under a review: how many rows this one stands for. All that stand for several have the same weight. */
  add(value: number, weight?: number): void {
    if (weight === 0) return;
    const part = weight === 1 ? this.#certain : this.#sample;
    if (weight !== 1) this.#weight = weight ?? 1;
    part.count++;
    part.sum += value;
    part.sumOfSquares += value ** 2;
  }

  /** How many rows the numbers stand for. */
  get count(): number {
    return Math.round(this.#total);
  }

  get #total(): number {
    return this.#certain.count + this.#weight * this.#sample.count;
  }

  get value(): number {
    return this.#withSampleMean(this.#sample.sum / (this.#sample.count || 1));
  }

  /** The same rows with other numbers: a one for this many of those that are certain and sampled, and else a zero. */
  ofOnes(certain: number, sampled: number): Mean {
    const mean = new Mean();
    const ones = Math.min(sampled, this.#sample.count);
    Object.assign(mean.#sample, { count: this.#sample.count, sum: ones, sumOfSquares: ones });
    Object.assign(mean.#certain, { count: this.#certain.count, sum: Math.min(certain, this.#certain.count) });
    mean.#weight = this.#weight;
    return mean;
  }

  /**
   * Wilson's interval for the mean of scores from 0 to 1. It uses the scores' own variance, which is the usual p(1 - p) if
   * every score is 0 or 1.
   */
  scoreInterval(): Interval {
    if (this.#total === 0) return [0, 1];
    const { count, sum, sumOfSquares } = this.#sample;
    const value = sum / (count || 1);
    const variance = Math.max(sumOfSquares / (count || 1) - value ** 2, 0);
    const centre = (sum + Z ** 2 / 2) / (count + Z ** 2);
    const margin = (Z * Math.sqrt(count * variance + Z ** 2 / 4)) / (count + Z ** 2);
    return [
      this.#withSampleMean(value === 0 ? 0 : centre - margin),
      this.#withSampleMean(value === 1 ? 1 : centre + margin),
    ];
  }

  /**
   * For differences of paired scores: Agresti and Min's interval, which adds half a pair of each of the four kinds, so
   * that a few rows that all changed one way do not look certain.
   */
  differenceInterval(): Interval {
    if (this.#total === 0) return [-1, 1];
    const count = this.#sample.count + 2;
    const centre = this.#sample.sum / count;
    const margin = Z * Math.sqrt(((this.#sample.sumOfSquares + 1) / count - centre ** 2) / count);
    return [this.#withSampleMean(Math.max(centre - margin, -1)), this.#withSampleMean(Math.min(centre + margin, 1))];
  }

  #withSampleMean(mean: number): number {
    if (this.#certain.count === 0) return mean;
    return (this.#certain.sum + mean * this.#weight * this.#sample.count) / this.#total;
  }
}
