import type Anthropic from "@anthropic-ai/sdk";
import type { Call } from "../record/run.js";

export type Request = Anthropic.MessageCreateParams;

export interface RequestOptions {
  signal?: AbortSignal | null | undefined;
  timeout?: number;
  maxRetries?: number;
  headers?: Record<string, string>;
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
  /** The client that sends the batches. */
  readonly client: Client;
  /** Whether a failure concerns one request, as opposed to the upload or download of its whole batch. */
  isRequestError(thrown: unknown): boolean;
  /** Whether any request has been submitted in a batch and its reply not yet collected. */
  hasSubmitted(): Promise<boolean>;
  /** Whether this request is already in a batch, and so is paid for. */
  isSubmitted(body: object, requestKey: string): Promise<boolean>;
  /** Makes it keep its journal in this file, unless its options name one. Returns whether it does. */
  useJournal(path: string): boolean;
  /** Resolves once every batch that is being uploaded is in the journal. */
  uploads(): Promise<unknown>;
}

export const BATCHING: unique symbol = Symbol.for("finial.batching");

export function batchingOf(client: Client): Batching | undefined {
  return Reflect.get(client, BATCHING);
}

/** Under this key, a client that replays a stored run holds that run's calls, by their ids. */
export const REPLAYS: unique symbol = Symbol.for("finial.replays");
/** Marks the clients of `finial/testing`, whose requests never leave the process. */
export const IS_OFFLINE: unique symbol = Symbol.for("finial.isOffline");

/** The call with this id in the run that the client replays, if it replays one. */
export function replayedCall(client: Client, id: string): Call | undefined {
  return Reflect.get(client, REPLAYS)?.get(id);
}

/** A client from `chatClient` or `responsesClient`. An agent that uses one takes that API's fields as `params`. */
export interface OtherApiClient extends Client {
  /** Never set: it only carries the type. */
  readonly "~params": Record<string, unknown>;
}
