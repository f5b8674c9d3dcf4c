import type Anthropic from "@anthropic-ai/sdk";

export type Request = Anthropic.MessageCreateParams;

export interface RequestOptions {
  signal?: AbortSignal | null | undefined;
  timeout?: number;
  maxRetries?: number;
  /** Tells apart requests that have the same body, such as those of two equal rows. Only `batchClient` reads it. */
  requestKey?: string;
}

/** All that finial needs of a client. The SDK's `Anthropic` fits, and so do its Bedrock, Vertex and Foundry clients. */
export interface Client {
  readonly messages: { create(body: Request, options?: RequestOptions): PromiseLike<unknown> };
  readonly timeout?: number;
  readonly maxRetries?: number;
}

/** What a dataset must know of a client whose requests go in batches. */
export interface Batching {
  /** Whether a failure is one request's own last word, and not trouble with its batch. */
  isVerdict(thrown: unknown): boolean;
  /** Resolves once every batch that is being uploaded is in the journal. */
  uploads(): Promise<unknown>;
}

export const BATCHING: unique symbol = Symbol.for("finial.batching");

export function batchingOf(client: Client): Batching | undefined {
  return Reflect.get(client, BATCHING);
}

/** A client with another `create`. The original's settings, such as its timeout, show through. */
export function intercept(client: Client, create: Client["messages"]["create"]): Client {
  return Object.create(client, { messages: { value: { create } } });
}
