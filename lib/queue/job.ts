// A run as a BullMQ job. This data is a stored format: see docs/format.md before changing it.

import type { Job, Queue, Worker } from "bullmq";
import type { ResumeOptions } from "../agent/types.js";
import { assert } from "../base/misuse.js";
import { serialise } from "../record/parse.js";
import { type Checkpoint, VERSION } from "../record/run.js";

export interface JobData {
  readonly version: typeof VERSION;
  readonly id: string;
  readonly input: unknown;
  readonly labels?: Checkpoint["labels"] | undefined;
  readonly row?: unknown;
  /** Counts the times that the job was enqueued or resumed. */
  readonly round: number;
  /** The latest checkpoint or result. */
  readonly state?: Checkpoint | undefined;
  /** What `state` is to be resumed with. The next checkpoint takes it in. */
  readonly order?: Pick<ResumeOptions, "message" | "approvals"> | undefined;
  /** Whether `state` is this round's result. */
  readonly done?: boolean | undefined;
  /** Set just before the job is removed, so that no one resumes it in between. */
  readonly drained?: true | undefined;
}

export type RunJob = Job<JobData>;

/** BullMQ refuses ids such as `42` and `a:b`. */
export function toJobId(id: string): string {
  assert(typeof id === "string" && id !== "" && id.isWellFormed(), "A run's id must be text, and not empty.");
  return `run-${encodeURIComponent(id)}`;
}

export function dataOf({ data, id }: RunJob): JobData {
  assert(data?.version === VERSION, `Job ${id} is not finial's, or was written by a newer finial.`);
  return data;
}

// `ats` counts the job's starts, and `timestamp` tells it from a later job with the same id.
const REPLACE = `
local starts, created, data = unpack(redis.call("HMGET", KEYS[1], "ats", "timestamp", "data"))
if (starts or "0") ~= ARGV[1] or created ~= ARGV[2] then return 0 end
if ARGV[4] ~= "" and data ~= ARGV[3] and string.sub(data, 1, #ARGV[4]) ~= ARGV[4] then return 0 end
redis.call("HSET", KEYS[1], "data", ARGV[3])
return 1`;

const prepared = new WeakSet<object>();

/**
 * Replaces a job's data, unless a worker has started the job since `job` was read. BullMQ's own `updateData` would let
 * a worker that was taken for dead write over its successor, and go on to repeat a side effect.
 *
 * @param round If given, the stored data must still be of that round.
 */
export async function replaceData(owner: Queue | Worker, job: RunJob, data: JobData, round?: number): Promise<boolean> {
  const redis = await owner.getBackend().client;
  if (!prepared.has(redis)) redis.defineCommand("finialReplaceData", { numberOfKeys: 1, lua: REPLACE });
  prepared.add(redis);
  const { state, ...rest } = data;
  // The round comes first, where the script can compare it without parsing.
  const head = JSON.stringify(Object.assign({ round: data.round }, rest));
  const json = state ? `${head.slice(0, -1)},"state":${serialise(state)}}` : head;
  const opening = round === undefined ? "" : `{"round":${round},`;
  const args = [owner.toKey(job.id ?? ""), job.attemptsStarted, job.timestamp, json, opening];
  return (await redis.runCommand("finialReplaceData", args)) === 1;
}
