// A run is right if it gives up on exactly those questions that the column `impossible` marks.

import type { ResultLine } from "finial/dataset";

export default ({ row, run }: ResultLine): boolean =>
  run.stop === "finish" && Object(row).impossible === (Object(run.payload).status === "impossible");
