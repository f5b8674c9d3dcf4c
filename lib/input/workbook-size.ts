// The library holds a whole workbook in memory, each sheet as a full grid, so its size is checked first.

import { type UnzipFileInfo, unzipSync } from "fflate";

const MAX_XML_BYTES = 250e6;
const MAX_CELLS = 25e6;
/** A cell that has content. One that is only formatted closes its own tag. */
const FILLED_CELL = /<(?:\w+:)?c r="([A-Z]+)(\d+)"[^<>/]*>/g;

/** The limit that a workbook is past, in words, if any. */
export function exceededLimit(workbook: Buffer): string | undefined {
  let bytes = 0;
  const filter = ({ name, originalSize }: UnzipFileInfo): boolean => {
    if (/\.(xml|rels)$/.test(name)) bytes += originalSize;
    return bytes <= MAX_XML_BYTES && /worksheets\/[^/]+\.xml$/.test(name);
  };
  const sheets = Object.values(unzipSync(workbook, { filter }));
  if (bytes > MAX_XML_BYTES) return `${MAX_XML_BYTES / 1e6} MB`;
  const cells = sheets.reduce((sum, sheet) => sum + gridSize(new TextDecoder().decode(sheet)), 0);
  return cells > MAX_CELLS ? `${MAX_CELLS / 1e6} million cells, counted up to its last row and column` : undefined;
}

function gridSize(xml: string): number {
  let [width, height] = [0, 0];
  for (const [, letters = "", row] of xml.matchAll(FILLED_CELL)) {
    const column = [...letters].reduce((number, letter) => number * 26 + letter.charCodeAt(0) - 64, 0);
    width = Math.max(width, column);
    height = Math.max(height, Number(row));
  }
  return width * height;
}
