import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { XMLValidator } from "fast-xml-parser";
import { afterAll, expect, it } from "vitest";
import { curveSvg } from "../../src/cli/plan/curve-svg.ts";
import { loadGraphFile } from "../../src/cli/plan/graph-file.ts";
import { parseRequest, type PlanFlags } from "../../src/cli/plan/request.ts";
import { curveText, planText } from "../../src/cli/plan/text.ts";
import { timetableSvg } from "../../src/cli/plan/timetable-svg.ts";
import { evaluate, LIMITS, plan, tradeOff, verify } from "../../src/planner/index.ts";
import { FORK, graph, LOW } from "./fixtures.ts";

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "flyball-plan-"));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(name: string, content: string | Buffer): string {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const fork = saved("fork.json", JSON.stringify(FORK));

function flyballPlan(file: string, ...flags: string[]): { status: number | null; stdout: string; stderr: string } {
  const args = [MAIN, "plan", file, "--processors", "4", "--effort", "low", ...flags];
  return spawnSync(process.execPath, args, { cwd: folder, encoding: "utf8" });
}

it("prints a plan as JSON that can be checked against the graph in it", () => {
  const { status, stdout } = flyballPlan(fork, "--throughput", "3/min", "--json", "--svg", "plan.svg");
  const printed = JSON.parse(stdout);
  expect([status, printed.latency, printed.graph]).toEqual([0, 13, FORK]);
  expect(verify(printed.graph, printed, printed.machine, { throughput: 0.05 })).toEqual([]);
  expect(readFileSync(join(folder, "plan.svg"), "utf8")).toContain(">left</text>");
});

it("prints and draws the curve when there is no objective", () => {
  const { stdout } = flyballPlan(fork, "--svg", "curve.svg");
  expect(stdout).toMatch(/0\.1538\/s +13 s +4 +2/);
  expect(XMLValidator.validate(readFileSync(join(folder, "curve.svg"), "utf8"))).toBe(true);
});

it("exits 1 with the nearest plan, and 2 for a bad file", () => {
  const unmet = flyballPlan(fork, "--latency", "500ms", "--json");
  expect([unmet.status, JSON.parse(unmet.stdout).nearest.latency]).toEqual([1, 13]);
  expect(unmet.stderr).toContain("can't reach a latency of 500 ms");
  expect(flyballPlan("none.json")).toMatchObject({
    status: 2,
    stderr: "flyball: none.json: no such file or directory\n",
  });
});

it("refuses a file that is too large or not UTF-8", async () => {
  const large = saved("large.json", "");
  truncateSync(large, LIMITS.fileBytes + 1);
  await expect(loadGraphFile(large, 1)).rejects.toThrow("larger than 64 MiB");
  await expect(loadGraphFile(saved("wide.json", Buffer.from("\uFEFF{}", "utf16le")), 1)).rejects.toThrow("not UTF-8");
});

it("reads flags with and without units", () => {
  const request = (flags: Partial<PlanFlags>): unknown =>
    parseRequest({ processors: "4", ports: "2", effort: "low", seed: "0", ...flags });
  expect(request({ throughput: "1e-2", latency: "200ms", bandwidth: "125MB/s" })).toMatchObject({
    objective: { throughput: 0.01, latency: 0.2 },
    bandwidth: 125e6,
  });
  expect(() => request({ bandwidth: "1Gb/s" })).toThrow("in bytes");
  expect(request({ throughput: "max" })).toMatchObject({ objective: { throughput: "max" } });
  expect(() => request({ throughput: "max", latency: "1" })).toThrow("leave out --throughput max");
  expect(() => request({ processors: undefined })).toThrow("say how many processors there are");
  expect(() => request({ throughput: "0" })).toThrow("--throughput must be above 0");
  expect(() => request({ processors: "2.5" })).toThrow("--processors must be a whole number");
});

it("writes a plan for people", async () => {
  const [machine, objective] = [{ processors: 4, ports: 2 }, { throughput: 0.05 }];
  const clusters = [
    ["load", "left", "join"],
    ["load", "right"],
  ].map((ids) => ({ replicas: 1, tasks: ids.map((id) => ({ id })) }));
  const text = planText(FORK, evaluate(FORK, { clusters }, { ports: 2, ...objective }), { machine, objective });
  await expect(`${text}\n`).toMatchFileSnapshot("fork-plan.txt");
});

it("writes and draws each plan of a curve, with the bounds", () => {
  const machine = { processors: 4, ports: 2 };
  const curve = tradeOff(FORK, machine, LOW);
  const [text, svg] = [curveText(curve, machine), curveSvg(curve, machine)];
  expect(text.match(/^ *0\.\d+\/s /gm)).toHaveLength(curve.length);
  expect(text).toContain("No plan has a latency under 13 s or a throughput over 0.1818/s.");
  expect(svg.match(/<circle/g)).toHaveLength(curve.length);
  expect(svg).toContain(">no plan beats 13 s</text>");
});

it("draws waits, and both ends of a transfer with its encoding", () => {
  const remote = graph({ a: { time: 4, wait: 2 }, b: 3 }, { "a b": { time: 4, send: 1, receive: 1 } });
  const clusters = ["a", "b"].map((id) => ({ replicas: 1, tasks: [{ id }] }));
  const svg = timetableSvg(remote, evaluate(remote, { clusters }, { throughput: 0.01 }));
  expect([...svg.matchAll(/<title>([^<]*), item 0: (.*?)</g)].map(([, what, when]) => `${what}: ${when}`)).toEqual([
    "wait a: 4 s to 6 s",
    "task a: 0 s to 4 s",
    "transfer a -&#62; b: 6 s to 10 s",
    "send a -&#62; b: 6 s to 7 s",
    "transfer a -&#62; b: 6 s to 10 s",
    "receive a -&#62; b: 9 s to 10 s",
    "task b: 10 s to 13 s",
  ]);
});

it("keeps task names as text in the terminal and in pictures", () => {
  const odd = graph({ '<script>&"\u001b[2J\u0000\uffff': 5 });
  const machine = { processors: 1, ports: 1 };
  const found = plan(odd, machine, { throughput: 0.1 }, LOW);
  const svg = timetableSvg(odd, found);
  expect(XMLValidator.validate(svg)).toBe(true);
  for (const raw of ["<script", "\u001b", "\u0000", "\uffff"]) expect(svg).not.toContain(raw);
  expect(planText(odd, found, { machine })).toContain('<script>&"\uFFFD[2J');
});
