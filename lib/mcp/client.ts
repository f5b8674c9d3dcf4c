// Lists and calls tools through either version of the MCP SDK, neither of which finial imports.

import { isObject, valueAt } from "../base/json.js";
import { assert } from "../base/misuse.js";
import { history } from "../base/wording.js";
import type { ResultPart } from "../record/content.js";
import { fromMcpContent } from "../record/mcp-content.js";

/** A tool as its server describes it. `annotations` are the server's own claims. */
export interface McpTool {
  readonly name: string;
  readonly title?: string | undefined;
  readonly description?: string | undefined;
  readonly inputSchema: object;
  readonly annotations?:
    | {
        readonly [Hint in "readOnlyHint" | "destructiveHint" | "idempotentHint" | "openWorldHint"]?:
          | boolean
          | undefined;
      }
    | undefined;
  readonly execution?: { readonly taskSupport?: string | undefined } | undefined;
}

export interface McpClient {
  listTools(params?: { cursor?: string }): Promise<{ tools: McpTool[]; nextCursor?: string | undefined }>;
  callTool(...args: never): Promise<unknown>;
  getServerCapabilities?(): { tools?: unknown } | undefined;
}

const MAX_PAGES = 1000;
/** The longest that a timer can wait. The SDK's own default of a minute would override the tool's `timeoutMs`. */
const NO_TIMEOUT = 2 ** 31 - 1;

export async function listTools(client: McpClient): Promise<McpTool[]> {
  const capabilities = client.getServerCapabilities?.();
  if (capabilities && !capabilities.tools) return [];
  let page = await client.listTools();
  const tools = [...page.tools];
  for (let pages = 1; page.nextCursor; pages++) {
    assert(pages < MAX_PAGES, `The MCP server's list of tools does not end after ${MAX_PAGES} pages.`);
    page = await client.listTools({ cursor: page.nextCursor });
    tools.push(...page.tools);
  }
  return tools;
}

/** Resolves to text, to content blocks, or to `structuredContent` if there is nothing else. Throws for `isError`. */
export async function callTool(client: McpClient, name: string, input: unknown, signal: AbortSignal): Promise<unknown> {
  const options = { signal, timeout: NO_TIMEOUT };
  // Version 2 takes its options second. Version 1 takes them third, and fails for them in second place after the tool ran.
  const rest = client.callTool.length === 2 ? [options] : [undefined, options];
  const result: unknown = await Reflect.apply(client.callTool, client, [{ name, arguments: input }, ...rest]);
  const { content, structuredContent, isError } = isObject(result) ? result : { content: [] };
  const parts = (Array.isArray(content) ? content : []).map(toPart);
  const text = parts.map((part) => (part.type === "text" ? part.text : history.leftOut(part.type))).join("\n");
  if (isError) throw new Error(text || JSON.stringify(structuredContent) || "The server gave no reason.");
  if (parts.length === 0) return structuredContent ?? "";
  return parts.every(({ type }) => type === "text") ? text : parts;
}

function toPart(item: unknown): ResultPart {
  return (
    fromMcpContent(item, { isFromServer: true }) ?? {
      type: "text",
      text: history.leftOut(String(valueAt(item, ["type"]))),
    }
  );
}
