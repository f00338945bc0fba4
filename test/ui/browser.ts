// Launches the system's Chromium, for the tests, the benchmarks and the screenshots.
import { chromium, type Browser } from "playwright-core";
import { findProgram } from "../support/servers.ts";

export function launchChromium(): Promise<Browser> {
  const executablePath = findProgram("chromium");
  if (!executablePath) throw new Error("this needs `sudo apt-get install chromium`");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
