import { type ParseArgsConfig, parseArgs } from "node:util";
import { foldCase, messageOf } from "../base/text.js";
import { STOPS, type Stop } from "../record/run.js";

/** A command line that makes no sense. It exits with 2. */
export class CommandLineError extends Error {}

export interface Command {
  readonly help: string;
  /** Resolves to the exit code. */
  run(args: string[]): Promise<number>;
}

type Flags = NonNullable<ParseArgsConfig["options"]>;
type Values<F extends Flags> = ReturnType<typeof parseArgs<{ options: F }>>["values"];

export const TEXT = { type: "string" } as const;
export const SWITCH = { type: "boolean" } as const;

/** `optional` names a last operand that may be left out. */
export function parse<const Name extends string, const F extends Flags, const Optional extends string = never>(
  args: string[],
  operands: readonly Name[],
  options: F,
  optional?: Optional,
): Record<Name, string> & Partial<Record<Optional, string>> & Values<F> {
  const names = optional === undefined ? operands : [...operands, optional];
  try {
    const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
    const missing = operands.slice(positionals.length).join(" and ");
    if (missing) throw new Error(`Missing ${missing}.`);
    if (positionals.length > names.length) throw new Error(`Unexpected argument: ${positionals[names.length]}`);
    const named = Object.fromEntries(names.map((name, at) => [name, positionals[at]])) as Record<
      Name | Optional,
      string
    >;
    return { ...named, ...(values as Values<F>) };
  } catch (cause) {
    throw new CommandLineError(messageOf(cause).replace(/ To specify a positional.*/s, ""), { cause });
  }
}

export function toNumber(flag: string, text: string | undefined, kind: "count" | "amount"): number | undefined {
  if (text === undefined) return undefined;
  if ((kind === "count" ? /^[1-9]\d*$/ : /^\d*\.?\d+$/).test(text)) return Number(text);
  const expected = kind === "count" ? "a whole number of at least 1" : "a plain number, such as 2.50";
  throw new CommandLineError(`--${flag} takes ${expected}, not "${text}".`);
}

export function toShare(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const [, digits, percent] = /^(\d*\.?\d+)(%?)$/.exec(text) ?? [];
  const share = Number(digits) / (percent ? 100 : 1);
  if (share <= 1) return share;
  throw new CommandLineError(`--${flag} takes a share from 0 to 1, such as 0.9 or 90%, not "${text}".`);
}

/** The flag may be repeated, and each may hold several stops with commas between them. */
export function toStops(flag: string, lists: string[] | undefined): Stop[] | undefined {
  return lists
    ?.flatMap((list) => list.split(","))
    .map((text) => {
      const stop = STOPS.find((name) => name === foldCase(text));
      if (stop) return stop;
      throw new CommandLineError(`--${flag} takes stops, and "${text}" is none. They are: ${STOPS.join(", ")}.`);
    });
}

/** Checked up front, because the decoder silently ignores an encoding that it does not know. */
export function toEncoding(name: string | undefined): string | undefined {
  try {
    return name === undefined ? undefined : new TextDecoder(name).encoding;
  } catch (cause) {
    throw new CommandLineError(`There is no encoding "${name}".`, { cause });
  }
}
