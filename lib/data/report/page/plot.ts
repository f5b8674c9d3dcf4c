// The plot of accuracy against the share of rows that are kept, as SVG.

import { exactPercent, percent } from "../../../core/base/text.js";
import type { Confidence, ReviewThreshold } from "../../scoring/confidence.js";
import type { Report } from "../report.js";
import { describeThreshold } from "../threshold.js";
import { html, type Markup, withLinks } from "./html.js";

/** What happens if the runs at or above one confidence are kept, and people correct the others. */
interface Point {
  readonly threshold: number;
  readonly kept: number;
  readonly keptAccuracy: number;
  readonly overallAccuracy: number;
}

const [WIDTH, HEIGHT] = [340, 190];
const [LEFT, RIGHT, TOP, BOTTOM] = [38, WIDTH - 16, 20, HEIGHT - 34];

export function confidenceCard(report: Report): Markup | undefined {
  const { confidence, review } = report;
  const points = confidence ? pointsOf(confidence) : [];
  if (points.length === 0 && !review) return undefined;
  const sentences = review
    ? describeThreshold(review, report).map((sentence) => html`<p>${withLinks(sentence)}</p>`)
    : html`<p class="quiet">For a threshold, add <code>--overall-accuracy 0.95</code>.</p>`;
  return html`<section class="threshold"><h2>Which runs to trust</h2>${points.length > 0 && plot(points, review)}${sentences}</section>`;
}

function pointsOf({ levels, without }: Confidence): Point[] {
  const labelled = levels.reduce((sum, level) => sum + level.labelled, without.labelled);
  let [kept, right] = [0, 0];
  return levels
    .filter((level) => level.labelled > 0)
    .map((level) => {
      kept += level.labelled;
      right += level.right;
      const overallAccuracy = 1 - (kept - right) / labelled;
      return { threshold: level.from, kept: kept / labelled, keptAccuracy: right / kept, overallAccuracy };
    });
}

function plot(points: Point[], review: ReviewThreshold | undefined): Markup {
  const lowest = Math.min(0.9, review?.overallAccuracy ?? 1, ...points.map(({ keptAccuracy }) => keptAccuracy));
  const floor = Math.floor(lowest * 10) / 10;
  // A vote is often unanimous on most rows, so the axis starts at the last fifth before the first point.
  const start = (Math.ceil((points[0]?.kept ?? 1) * 5) - 1) / 5;
  const x = (kept: number): number => Math.round(LEFT + ((kept - start) / (1 - start)) * (RIGHT - LEFT));
  const y = (accuracy: number): number => Math.round(TOP + ((1 - accuracy) / (1 - floor)) * (BOTTOM - TOP));

  const grid = [floor, (floor + 1) / 2, 1].map(
    (accuracy) =>
      html`<path class="grid" d="M${LEFT} ${y(accuracy)}H${RIGHT}"/><text x="${LEFT - 5}" y="${y(accuracy) + 4}" text-anchor="end">${exactPercent(accuracy)}</text>`,
  );
  const ticks = [0, 0.25, 0.5, 0.75, 1]
    .map((part) => start + part * (1 - start))
    .map((kept) => html`<text x="${x(kept)}" y="${BOTTOM + 15}" text-anchor="middle">${exactPercent(kept)}</text>`);
  const series = (key: "keptAccuracy" | "overallAccuracy"): Markup => {
    const dots = points.map(
      (point) =>
        html`<circle cx="${x(point.kept)}" cy="${y(point[key])}" r="3"><title>From confidence ${point.threshold}: ${percent(point.kept)} kept, ${percent(point[key])} right</title></circle>`,
    );
    const line = points.map((point) => `${x(point.kept)},${y(point[key])}`).join(" ");
    return html`<g class="${key}"><polyline points="${line}"/>${dots}</g>`;
  };
  const marks = review && [
    html`<path class="target" d="M${LEFT} ${y(review.overallAccuracy)}H${RIGHT}"/>`,
    review.threshold !== undefined &&
      html`<path class="cut" d="M${x(review.kept)} ${TOP - 6}V${BOTTOM}"/><text x="${x(review.kept)}" y="${TOP - 9}" text-anchor="${x(review.kept) > WIDTH / 2 ? "end" : "start"}">threshold ${Number(review.threshold.toPrecision(3))}</text>`,
  ];
  return html`<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="Accuracy by the share of rows kept">
${grid}${ticks}<text x="${(LEFT + RIGHT) / 2}" y="${HEIGHT - 3}" text-anchor="middle">rows kept, the most confident first</text>
${marks}${series("overallAccuracy")}${series("keptAccuracy")}</svg>
<p class="key"><span class="keptAccuracy">accuracy of the kept rows</span> <span class="overallAccuracy">overall, once people correct the rest</span>${review && html` <span class="target">target</span>`}</p>`;
}
