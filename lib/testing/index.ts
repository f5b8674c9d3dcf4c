export type { Exchange, TestClient } from "./http.js";
export { scriptedFetch, type TestFetch } from "./openai.js";
export { replayClient } from "./replay.js";
export { type ScriptedTurn, scriptedClient } from "./scripted.js";
