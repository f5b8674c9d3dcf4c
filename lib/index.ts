export { defineAgent } from "./core/agent/agent.js";
export { type ContextType, contextOf } from "./core/agent/context.js";
export { route } from "./core/agent/route.js";
export { type ExternalTool, type Tool, tool } from "./core/agent/tool.js";
export type {
  Agent,
  AgentOptions,
  AgentTool,
  AnyAgent,
  CallOf,
  Conversation,
  ResumeOptions,
  RunOptions,
  RunStream,
} from "./core/agent/types.js";
export { UnfinishedRunError } from "./core/agent/unfinished.js";
export type { ErrorCode } from "./core/base/misuse.js";
export { agreementWith } from "./core/evaluation/agreement.js";
export type { Finding } from "./core/evaluation/findings.js";
export { type Summary, summarize } from "./core/evaluation/summary.js";
export { chooseThreshold, type LabelledRow, type Threshold } from "./core/evaluation/threshold.js";
export { NoEffectError } from "./core/loop/calls/no-effect.js";
export type { RunEvent } from "./core/loop/session/events.js";
export type { Evidence, Limits, ToolContext } from "./core/loop/session/plan.js";
export type { Client } from "./core/model/client.js";
export { parseRun } from "./core/record/parse.js";
export type {
  Approval,
  Call,
  Checkpoint,
  FailedCall,
  FinishedRun,
  Message,
  PendingCall,
  Rejected,
  Run,
  RunError,
  Stop,
  SucceededCall,
  Turn,
  UnfinishedRun,
  Usage,
} from "./core/record/run.js";
export type { Issue, OutputOf, Repair, Schema } from "./core/schema/standard.js";
