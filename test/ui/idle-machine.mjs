// Preloaded into `flyball ui` so that the machine looks idle. The other tests keep every core busy, and on a busy
// machine the server sends live updates a third as often.
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";

os.cpus = () => [{ times: { idle: performance.now() } }];
syncBuiltinESMExports();
