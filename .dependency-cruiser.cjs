// A folder under src/ imports only the folders before it in this list.
const layers = [
  "values",
  "runtime",
  "workflow",
  "policy",
  "planner",
  "store",
  "files",
  "worker",
  "admission",
  "cache",
  "runs",
  "streams",
  "nats",
  "controller",
  "telemetry",
  "client",
  "node",
  "testing",
  "server",
  "cli",
];

module.exports = {
  forbidden: [
    ...layers.map((layer, index) => ({
      name: `${layer}-imports-downward`,
      severity: "error",
      from: { path: `^src/${layer}/` },
      to: { path: "^src/", pathNot: `^src/(${layers.slice(0, index + 1).join("|")})/` },
    })),
    {
      name: "planner-knows-no-engine",
      severity: "error",
      from: { path: "^src/planner/" },
      to: { path: "^src/workflow/" },
    },
    {
      name: "pure-folders-do-no-io",
      severity: "error",
      from: { path: "^src/(values|workflow|policy|planner|streams/core)/" },
      to: { dependencyTypes: ["core"], pathNot: "^(node:)?(util|buffer|crypto)$" },
    },
    {
      name: "pure-folders-use-no-runtime",
      severity: "error",
      from: { path: "^src/(workflow|policy|planner|streams/core)/" },
      to: { path: "^src/runtime/" },
    },
    {
      // The rules that runs and streams share belong in policy/, worker/ or admission/.
      name: "streams-import-no-runs",
      severity: "error",
      from: { path: "^src/streams/" },
      to: { path: "^src/runs/" },
    },
    {
      name: "the-stream-core-imports-no-shell",
      severity: "error",
      from: { path: "^src/streams/core/" },
      to: {
        path: "^src/(worker|admission|runs|streams)/",
        pathNot: "^src/streams/(core/|transport/(protocol|host|turn-messages|value-messages)\\.ts$)",
      },
    },
    {
      name: "the-stream-core-uses-no-store",
      severity: "error",
      from: { path: "^src/streams/core/" },
      to: { path: "^src/store/", pathNot: "stream-report\\.ts$", dependencyTypesNot: ["type-only"] },
    },
    {
      name: "only-the-store-uses-sql",
      severity: "error",
      from: { pathNot: "^src/store/" },
      to: { path: "node_modules/(@photostructure/sqlite|pg)/" },
    },
    {
      // The library's engine is listed because it has the store as a field.
      name: "interfaces-reach-the-store-through-the-client",
      severity: "error",
      from: { path: "^src/(cli|server)/" },
      to: { path: "^src/(store/|client/engine\\.ts$)" },
    },
    {
      name: "connect-loads-no-engine",
      severity: "error",
      from: { path: "^src/client/" },
      to: { path: "^src/(worker|admission|runs/dispatcher)/" },
    },
    {
      // This counts imports of types too, because `tsPreCompilationDeps` is on.
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true },
    },
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
