// The dataset benchmark's job through `runDataset`: node from-code.mjs ROWS OUT

import { runDataset } from "finial/dataset";
import agent from "./three-steps.mjs";

function* rows() {
  for (let at = 0; at < Number(process.argv[2]); at++) yield { id: `ticket-${at}`, text: `Where is my order ${at}?` };
}

await runDataset(agent, rows(), { out: process.argv[3], prompt: "{text}" });
