// Starts a temporary S3 server on the loopback address, with one empty bucket.
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AwsClient } from "aws4fetch";
import { findProgram, freePort, stopProcess } from "./servers.ts";
import { until } from "./until.ts";

export interface Minio {
  port: number;
  /** The variables with which Flyball finds the server. */
  env: Record<string, string>;
  /** Sends a signed request for a path in the bucket "files". */
  fetch(path: string, init?: RequestInit): Promise<Response>;
  remove(): Promise<void>;
}

export async function startMinio(): Promise<Minio> {
  const [dir, port] = [mkdtempSync(join(tmpdir(), "flyball-minio-")), await freePort()];
  const [accessKeyId, secretAccessKey] = ["test-key-id", "test-secret-key"];
  const offline = { MINIO_UPDATE: "off", MINIO_BROWSER: "off", MINIO_CALLHOME_ENABLE: "off" };
  const child = spawn(
    findProgram("minio")!,
    ["server", "--quiet", "--address", `127.0.0.1:${port}`, join(dir, "data")],
    {
      env: { ...offline, HOME: dir, MINIO_ROOT_USER: accessKeyId, MINIO_ROOT_PASSWORD: secretAccessKey },
      stdio: "ignore",
    },
  );
  const atExit = (): void => void child.kill("SIGKILL");
  process.on("exit", atExit);
  const endpoint = `http://127.0.0.1:${port}`;
  const client = new AwsClient({ accessKeyId, secretAccessKey, service: "s3", region: "us-east-1", retries: 0 });
  const server: Minio = {
    port,
    env: {
      AWS_ENDPOINT_URL_S3: endpoint,
      AWS_REGION: "us-east-1",
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
      AWS_SESSION_TOKEN: "",
    },
    fetch: (path, init) => client.fetch(`${endpoint}/files/${path}`, init),
    async remove() {
      process.off("exit", atExit);
      await stopProcess(child, "SIGKILL");
      rmSync(dir, { recursive: true, force: true });
    },
  };
  await until("MinIO to make a bucket", async () => (await server.fetch("", { method: "PUT" }).catch(() => {}))?.ok);
  return server;
}
