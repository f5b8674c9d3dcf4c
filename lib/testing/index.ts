export type { TestClient } from "./http.js";
export { type Exchange, replayClient } from "./replay.js";
export { type ScriptedTurn, scriptedClient } from "./scripted.js";
