import { type Tool, tool } from "../core/agent/tool.js";
import { isObject } from "../core/base/json.js";
import { assert, withErrorPrefix } from "../core/base/misuse.js";
import { checkOptions, is, rule } from "../core/base/options.js";
import type { Schema } from "../core/schema/standard.js";
import { callTool, listTools, type McpClient, type McpTool } from "./client.js";
import { toSchema } from "./schema.js";

export type { McpTool };

type McpToolOptions = Partial<
  Omit<Tool<string, Schema<Record<string, unknown>>>, "name" | "input" | "run" | "external">
>;

/** The options of `mcpTools`. */
export interface McpOptions {
  /** Text to put before each tool's name, such as `"files_"`, to keep two servers' tools apart. @default "" */
  prefix?: string | undefined;
  /** The tools to include, named as the server names them. By default all are included. */
  only?: readonly string[] | undefined;
  /**
   * Returns extra options for one tool, such as `needsApproval`. By default a tool has none: finial ignores the
   * server's `annotations` unless you act on them here.
   */
  // biome-ignore lint/suspicious/noConfusingVoidType: returning nothing leaves the tool as it is
  configure?: ((tool: McpTool) => McpToolOptions | undefined | void) | undefined;
}

const OPTIONS = {
  prefix: rule(
    "at most 32 letters, digits, _ or -",
    (value) => typeof value === "string" && /^[\w-]{0,32}$/.test(value),
  ),
  only: is.listOf("names", is.string),
  configure: is.function,
};

const MAX_NAME_LENGTH = 64;

/**
 * Lists the tools of a connected MCP client, and returns them as finial tools. Versions 1 and 2 of the MCP SDK both
 * work. The list is read once, so call this again if the server's tools change.
 *
 * @example
 * const tools = await mcpTools(client, { configure: ({ name }) => ({ needsApproval: name.startsWith("write") }) });
 */
export async function mcpTools(client: McpClient, options: McpOptions = {}): Promise<Tool[]> {
  assert(typeof client?.listTools === "function", "mcpTools() takes a connected MCP client.");
  checkOptions("mcpTools()", options, OPTIONS);
  const { prefix = "", only, configure } = options;

  // Tools that require MCP's task mode are left out, because `callTool` cannot run them.
  const offered = (await listTools(client)).filter(({ execution }) => execution?.taskSupport !== "required");
  const missing = only?.find((name) => !offered.some((tool) => tool.name === name));
  assert(
    missing === undefined,
    `\`only\` names ${missing}, which the server does not offer. It has: ${offered.map(({ name }) => name).join(", ")}.`,
  );
  const chosen = offered.filter(({ name }) => only?.includes(name) ?? true);
  const names = legalNames(chosen.map(({ name }) => prefix + name));

  return chosen.map((described, at): Tool => {
    const own = configure?.(described) ?? {};
    assert(isObject(own), "`configure` must return a tool's options, or nothing.");
    return withErrorPrefix(`The MCP tool ${described.name} cannot be used; \`only\` leaves it out.`, () =>
      tool({
        description: described.description ?? described.title ?? "",
        ...own,
        name: names[at] ?? "",
        input: toSchema(described.inputSchema),
        run: (input, { signal }) => callTool(client, described.name, input, signal),
      }),
    );
  });
}

/**
 * Makes tool names valid for the model APIs, which allow fewer names than MCP. A name that would clash gets a number.
 */
function legalNames(wanted: string[]): string[] {
  const clean = (name: string): string => name.replace(/[^\w-]/g, "_").slice(0, MAX_NAME_LENGTH) || "tool";
  const taken = new Set(["finish"]);
  const reserved = new Set(wanted.filter((name) => clean(name) === name));
  return wanted.map((name) => {
    let legal = clean(name);
    for (let number = 2; taken.has(legal) || (legal !== name && reserved.has(legal)); number++) {
      legal = `${clean(name).slice(0, MAX_NAME_LENGTH - 4)}_${number}`;
    }
    taken.add(legal);
    return legal;
  });
}
