import { writeFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { type Graph, plan, tradeOff, UnmetObjective } from "../../planner/index.ts";
import { InputError } from "../../values/errors.ts";
import { print, printJson, notice } from "../terminal.ts";
import { curveSvg } from "./curve-svg.ts";
import { loadGraphFile, systemMessage } from "./graph-file.ts";
import { parseRequest, type PlanFlags, type PlanRequest } from "./request.ts";
import { curveText, planText } from "./text.ts";
import { timetableSvg } from "./timetable-svg.ts";

export async function runPlan(file: string, flags: PlanFlags): Promise<void> {
  if (/\.[cm]?[jt]sx?$/.test(file)) {
    const request = parseRequest({ processors: String(availableParallelism()), ...flags });
    return planAndPrint(await (await import("./workflow-file.ts")).loadMeasuredGraph(file, flags), request);
  }
  const request = parseRequest(flags);
  const { graph, warnings } = await loadGraphFile(file, request.bandwidth);
  for (const warning of warnings) notice(`warning: ${file}: ${warning}`);
  await planAndPrint(graph, request);
}

/** Plans a graph whose times are in seconds, wherever it came from. */
async function planAndPrint(graph: Graph, request: PlanRequest): Promise<void> {
  const { machine, objective, search, json, svg } = request;
  if (!objective) {
    const curve = tradeOff(graph, machine, search);
    await (json ? printJson({ curve, machine, graph }) : print(curveText(curve, machine)));
    if (svg !== undefined) await save(svg, curveSvg(curve, machine));
    return;
  }
  try {
    const found = plan(graph, machine, objective, search);
    await (json ? printJson({ ...found, machine, graph }) : print(planText(graph, found, machine, objective)));
    if (svg !== undefined) await save(svg, timetableSvg(graph, found));
  } catch (error) {
    if (json && error instanceof UnmetObjective)
      await printJson({ error: error.message, nearest: error.nearest, machine, graph });
    throw error;
  }
}

async function save(path: string, text: string): Promise<void> {
  await writeFile(path, text).catch((error: unknown) => {
    throw new InputError(`can't write ${path}: ${systemMessage(error)}`);
  });
}
