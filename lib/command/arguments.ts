import { type ParseArgsConfig, parseArgs } from "node:util";
import { messageOf } from "../base/text.js";

/** A command line that makes no sense. It exits with 2. */
export class CommandLineError extends Error {}

export interface Command {
  readonly help: string;
  /** Resolves to the exit code. */
  run(args: string[]): Promise<number>;
}

type Flags = NonNullable<ParseArgsConfig["options"]>;
type Values<F extends Flags> = ReturnType<typeof parseArgs<{ options: F }>>["values"];

export function parse<const Name extends string, const F extends Flags>(
  args: string[],
  operands: readonly Name[],
  options: F,
): Record<Name, string> & Values<F> {
  try {
    const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
    const missing = operands.slice(positionals.length).join(" and ");
    if (missing) throw new Error(`Missing ${missing}.`);
    if (positionals.length > operands.length) throw new Error(`Unexpected argument: ${positionals[operands.length]}`);
    const named = Object.fromEntries(operands.map((name, at) => [name, positionals[at]])) as Record<Name, string>;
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
