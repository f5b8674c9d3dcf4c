// The validator compiles patterns in Unicode mode, which rejects syntax that other languages accept, such as `\-`.

import { tryOrUndefined } from "../core/base/try.js";

/** An escape, a class, a quantifier in braces, or a lone bracket. */
const TOKEN = /\\[pPu]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]|\{\d+,?\d*\}|[{}\]]/gs;
/**
 * Matches an escape inside a character class. A dash next to a shorthand such as `\w` is literal, so it is included.
 */
const IN_CLASS = /-?\\[wdsWDS]-?|\\./gs;

/** Rewrites a pattern for Unicode mode. Returns `undefined` if it uses syntax that JavaScript lacks. */
export function toUnicodePattern(pattern: string): string | undefined {
  const converted = pattern.replace(TOKEN, (token) => {
    if (token.length === 1) return `\\${token}`;
    return token.startsWith("[") ? token.replace(IN_CLASS, convertInClass) : convertEscape(token);
  });
  return [pattern, converted].find((source) => tryOrUndefined(() => new RegExp(source, "u")));
}

function convertInClass(token: string): string {
  return /\\[wds]/i.test(token) ? token.replaceAll("-", "\\-") : convertEscape(token);
}

/** An escaped punctuation mark stands for itself. */
function convertEscape(token: string): string {
  return /^\\[^a-z\d]$/i.test(token) ? `\\u{${token.charCodeAt(1).toString(16)}}` : token;
}
