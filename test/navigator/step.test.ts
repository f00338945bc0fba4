// The navigator's pure step. Each transcript shows what a run stores and queues after each thing that happens to it.
import { join } from "node:path";
import { testTranscripts } from "../support/transcript.ts";
import { createDriver } from "./driver.ts";

testTranscripts(join(import.meta.dirname, "transcripts"), createDriver);
