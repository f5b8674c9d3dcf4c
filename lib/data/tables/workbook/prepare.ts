// hucre, the library that reads workbooks, misreads a few kinds of cell. This file rewrites those before it sees them.

import { unzipSync, zipSync } from "fflate";

/** An integer of more digits than Excel keeps, as Excel stores it. */
export const ROUNDED_INTEGER = /^-?\d(\.\d+)?E\+?(1[5-9]|[23]\d)$/i;
/** `prepareStyles` gives this format to every duration. */
export const DURATION_FORMAT = "[h]:mm:ss";

/** These parts hold no cells, and a pivot table's copy of its data can be as large as the sheets. */
const UNUSED_PART = /(^|\/)(pivot\w+|drawings|charts|externalLinks)\/|calcChain/;
/** The last group is set if the next cell has no address, and so takes its place from this one. */
const EMPTY_CELL = /<c\b([^<>]*?)(?:\/>|>\s*(?:<v\s*\/>|<v>\s*<\/v>)?\s*<\/c>)(?=(\s*<c\b(?![^<>]*\sr\s*=))?)/g;
const INEXACT_CELL =
  /<c\b([^<>]*)>(?:\s*<f\b[^<>]*>(?:[^<]*<\/f>)?)?\s*<v>(-?\d{16,}|-?[\d.]+E\+?\d\d|[\d-]*T?\d\d:[^<]*)<\/v>/gi;
/** What a format shows as it is, or leaves out: quoted and escaped text, padding, colours, conditions and currencies. */
const NOT_CODES = /"[^"]*"|[\\_*].|\[(?!(?:h+|m+|s+)\])[^[\]]*\]/gi;
/** A digit of a number, or a word that is made of the codes for a date, those of eras and weekdays included. */
const DIGIT_OR_DATE = /[0#?]|(?<![a-z])([ymdhsegabt]+)(?![a-z])/i;

export function prepareWorkbook(workbook: Buffer, maxBytes: number) {
  let total = 0;
  const parts = unzipSync(workbook, {
    filter({ name, originalSize }) {
      if (!/\.(xml|rels)$/.test(name) || UNUSED_PART.test(name)) return false;
      // fflate never unpacks more than a part's stated size. After this exit, `read.ts` tells the user of the limit.
      total += originalSize;
      if (total > maxBytes) process.exit(1);
      return true;
    },
  });
  let is1904 = false;
  let hasDurations = false;
  for (const [name, bytes] of Object.entries(parts)) {
    let xml = withPlainTags(new TextDecoder().decode(bytes));
    if (xml.includes("<sheetData")) xml = prepareSheet(xml);
    // hucre fails on a sheet that is only a chart, unless it takes it for an empty worksheet.
    else if (name.endsWith(".rels")) xml = xml.replace(/\/(chart|dialog)sheet(?=["'])/g, "/worksheet");
    else if (xml.includes("<styleSheet")) {
      xml = prepareStyles(xml);
      hasDurations = xml.includes(DURATION_FORMAT) || /numFmtId=.46\b/.test(xml);
    }
    is1904 ||= /<workbookPr\s[^<>]*date1904=["'](1|true)/.test(xml);
    parts[name] = Buffer.from(xml);
  }
  return { bytes: zipSync(parts, { level: 0 }), is1904, hasDurations };
}

/** After this, every `<` begins a tag, and no tag has a namespace prefix. */
function withPlainTags(xml: string): string {
  return xml
    .replace(/<!\[CDATA\[(.*?)\]\]>/gs, (_, text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;"))
    .replace(/(<\/?)\w+:/g, "$1");
}

function prepareSheet(xml: string): string {
  if (!/<\/sheetData\b|<sheetData\s*\/>/.test(xml)) throw new Error("a sheet is cut off");
  // How to pronounce Japanese text would be read as a part of it.
  const shown = xml.replace(/<rPh\b.*?<\/rPh>/gs, "");
  // An empty cell would widen the grid, and one of the type "s" would get the workbook's first text.
  const filled = shown.replace(EMPTY_CELL, (_, attributes, isNeeded) => (isNeeded ? `<c${attributes} t="n"/>` : ""));
  // A long integer would be rounded, and an ISO date would not be spelt as other dates are.
  return filled.replace(INEXACT_CELL, (cell, attributes: string, value: string) => {
    if (/\st=.d/.test(attributes)) return `<c${attributes} t="str"><v>${isoToText(value)}</v>`;
    return /^-?\d+$/.test(value) || ROUNDED_INTEGER.test(value) ? `<c${attributes} t="str"><v>${value}</v>` : cell;
  });
}

function isoToText(stored: string): string {
  const inUtc = (/:\d\d(\.\d+)?[+-]\d\d:\d\d$/.test(stored) && new Date(stored).toJSON()) || stored;
  const withoutZone = inUtc.replace(/(\.0+)?Z?$/, "");
  return withoutZone.replace(/^(1899-12-3[01])?T|T00:00:00$/, "");
}

/** Only its format tells a date from a number. hucre mistakes many formats, so each becomes one of three plain ones. */
function prepareStyles(xml: string): string {
  // hucre lacks the built-in Thai formats for dates. A file may also define those numbers as formats of its own.
  const known = xml.replace(/numFmtId="(7[1-9]|8[01])"/g, (attribute, id) =>
    new RegExp(`<numFmt [^<>]*${attribute}`).test(xml) ? attribute : `numFmtId="${id === "79" ? 46 : 22}"`,
  );
  return known.replace(/formatCode=(["'])(.*?)\1/gs, (_, _quote, format: string) => {
    const decoded = format.replace(/&(quot|#34|#x22);/g, '"').replace(/&#?\w+;/g, " ");
    const codes = decoded.replace(NOT_CODES, " ");
    if (!DIGIT_OR_DATE.exec(codes)?.[1]) return 'formatCode="0"';
    return `formatCode="${codes.includes("[") ? DURATION_FORMAT : "yyyy-mm-dd"}"`;
  });
}
