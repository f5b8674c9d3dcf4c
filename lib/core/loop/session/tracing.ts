// Spans by OpenTelemetry's GenAI conventions. They hold names, ids and counts, never content.

import { type Attributes, type Span, SpanKind, type SpanOptions, SpanStatusCode, trace } from "@opentelemetry/api";
import { isFailure, type Outcome, type Provider } from "../../model/provider.js";
import { type CallOutcome, hasAnswer, type Run, type Turn, type Usage } from "../../record/run.js";
import { totalInput } from "../../record/usage.js";
import { modelOf } from "./models.js";
import { withAncestors } from "./parent.js";
import type { Launch } from "./session.js";

export function traceRun(launch: Launch, work: () => Promise<Run>): Promise<Run> {
  const { plan, settings, state } = launch;
  const { id } = state.current;
  // A child's span has its parents' labels too, so that a cost that is summed by label includes it.
  const runs = [launch, ...(settings.parent ? withAncestors(settings.parent.session) : [])].reverse();
  const labels = runs.flatMap((run) => Object.entries(run.state.current.labels));
  const { name: model, provider } = modelOf(launch);
  const earlierTurns = [...state.current.turns];
  const attributes = {
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.provider.name": provider.name,
    "gen_ai.request.model": model,
    "gen_ai.agent.name": plan.name,
    "gen_ai.conversation.id": settings.conversationId,
    "finial.run.id": id,
    ...Object.fromEntries(labels.map(([name, value]) => [`finial.label.${name}`, value])),
  };
  return within(plan.name ? `invoke_agent ${plan.name}` : "invoke_agent", { attributes }, work, (span, run) => {
    // A span counts only the replies that came during it, and none of a child agent's, so that spans can be summed.
    const spent = (amount: (turn: Turn) => number): number => sum(run.turns, amount) - sum(earlierTurns, amount);
    span.setAttributes({
      "finial.stop": run.stop,
      "finial.steps": run.steps,
      "finial.cost_usd": run.costUsd === undefined ? undefined : spent(({ costUsd = 0 }) => costUsd),
      // Tools add up `gen_ai.usage` over a trace, and the requests' spans hold these tokens under that name already.
      ...tokenAttributes("gen_ai.aggregated_usage", (count) => spent(({ usage }) => count(usage))),
    });
    if (!hasAnswer(run) && run.stop !== "needs_approval") fail(span, run.stop);
  });
}

/** Gives a request a span with its tokens, unless the client does that itself. */
export function traceRequest(provider: Provider, model: string, send: () => Promise<Outcome>): Promise<Outcome> {
  if (provider.tracesRequests) return send();
  const attributes = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": provider.name,
    "gen_ai.request.model": model,
  };
  return within(`chat ${model}`, { attributes, kind: SpanKind.CLIENT }, send, (span, outcome) => {
    if (isFailure(outcome)) return fail(span, outcome.kind);
    span.setAttribute("gen_ai.response.model", outcome.model);
    span.setAttributes(tokenAttributes("gen_ai.usage", (count) => count(outcome.usage)));
  });
}

function tokenAttributes(prefix: string, total: (count: (usage: Usage) => number) => number): Attributes {
  return {
    [`${prefix}.input_tokens`]: total(totalInput),
    [`${prefix}.output_tokens`]: total((usage) => usage.outputTokens),
    [`${prefix}.cache_read.input_tokens`]: total((usage) => usage.cacheReadTokens),
    [`${prefix}.cache_write.input_tokens`]: total((usage) => usage.cacheWriteTokens),
  };
}

function sum(turns: readonly Turn[], amount: (turn: Turn) => number): number {
  return turns.reduce((total, turn) => total + amount(turn), 0);
}

/** A call whose child agent has paused has no answer, and has not failed. */
export function traceTool(
  id: string,
  name: string,
  work: () => Promise<CallOutcome | undefined>,
): Promise<CallOutcome | undefined> {
  const attributes = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": name,
    "gen_ai.tool.type": "function",
    "gen_ai.tool.call.id": id,
  };
  return within(`execute_tool ${name}`, { attributes }, work, (span, call) => {
    if (call && !call.ok) fail(span, "tool_error");
  });
}

function within<T>(
  name: string,
  options: SpanOptions,
  work: () => Promise<T>,
  describe: (span: Span, outcome: T) => void,
): Promise<T> {
  return trace.getTracer("finial").startActiveSpan(name, options, async (span) => {
    try {
      const outcome = await work();
      if (span.isRecording()) describe(span, outcome);
      return outcome;
    } finally {
      span.end();
    }
  });
}

function fail(span: Span, type: string): void {
  span.setAttribute("error.type", type).setStatus({ code: SpanStatusCode.ERROR });
}
