export type { TestClient } from "./http.js";
export { scriptedFetch, type TestFetch } from "./openai.js";
export { type Exchange, replayClient } from "./replay.js";
export { type ScriptedTurn, scriptedClient } from "./scripted.js";
