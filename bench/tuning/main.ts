// npm run bench:tuning [-- PART [NAME…] [OPTION…]]. With no part it runs them all. See docs/tuning-experiments.md.
import { reportAdmission } from "./admission/report.ts";
import { sweepAdmission } from "./admission/sweep.ts";
import { followChanges, reportChanges, timeChanges } from "./changing.ts";
import { reportGenerated, scoreGenerated } from "./generated.ts";
import { heal, reportHealing } from "./healing.ts";
import { calibrate, reportSimulated, simulate } from "./simulated.ts";
import { reportSplits, sweepSplits } from "./splits.ts";

const parts: Record<string, (names: string[]) => unknown> = {
  admission: sweepAdmission,
  splits: sweepSplits,
  changing: followChanges,
  changes: timeChanges,
  healing: heal,
  calibrate,
  simulate,
  generated: scoreGenerated,
  report: () =>
    [reportAdmission, reportSplits, reportChanges, reportHealing, reportSimulated, reportGenerated].forEach((print) =>
      print(),
    ),
};

const [chosen, ...names] = process.argv.slice(2);
if (chosen !== undefined && !Object.hasOwn(parts, chosen))
  throw new Error(`there is no part "${chosen}"; choose from ${Object.keys(parts).join(", ")}`);
for (const [name, part] of Object.entries(parts)) if (name === (chosen ?? name)) await part(names);
