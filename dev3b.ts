import { logNormal, simulateService } from "./sim/tuning/service.ts";
for (const p of [0.1,0.2,0.3]) console.log(p, [1,2,3,4,5,6,7,8].map((seed)=>{const r=simulateService({ via:"http", seed, durationMs: 15000, capacity: () => 200, queueMax:0, refusedShare:p, workMs: (_, r) => logNormal(50, 0.05, r) }); return r.utilization.toFixed(2)+(r.limiters[0].lastCut?.cause??"-")[0]}).join(" "));
