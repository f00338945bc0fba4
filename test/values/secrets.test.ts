import { inspect } from "node:util";
import { expect, test } from "vitest";
import { guardEnvironment, hideSecretsInText, SecretFilter, withoutSecrets } from "../../src/values/secrets.ts";
import { hideRequestParts, hideUrlSecrets } from "../../src/values/urls.ts";

test.each([
  ["https://chat.invalid/services/T0AB12CD3/B0AB12CD3/aB3dE5fG7hI9jK1l", "https://chat.invalid/services/…/…/…"],
  ["(see https://bots.invalid/bot123456:AAF-x9Y8z7W6/sendMessage).", "(see https://bots.invalid/…/sendMessage)."],
  ["https://ping.invalid/5f1c8a52-7d1e-4b0a-9c33-0a1b2c3d4e5f", "https://ping.invalid/…"],
  ["'http://home.invalid/api/webhook/open-the-door'", "'http://home.invalid/api/webhook/…'"],
  [
    "http://a.invalid/?page=2&key=word&x=9f8e7d6c5b#access_token=word",
    "http://a.invalid/?page=2&key=…&x=…#access_token=…",
  ],
  ["s3://a/b,https://ann:pw@host", "s3://a/b,https://ann:…@host"],
  ["postgres://ann:p@ss@db/app?password=word nats://token@bus", "postgres://ann:…@db/app?password=… nats://…@bus"],
  [String.raw`"https:\/\/a.invalid\/in\/aB3dE5fG7hI9jK1l"`, String.raw`"https:\/\/a.invalid\/in\/…"`],
  ["> POST /in/aB3dE5fG7hI9jK1l HTTP/1.1", "> POST /in/… HTTP/1.1"],
  ["sent to /hook/aB3dE5fG7hI9jK1l", "sent to /hook/…"],
  ["https://a.invalid/hooks/catch/1234567/abc123/", "https://a.invalid/hooks/…/…/…/"],
  ["https://a.invalid/12345678-1234-4123-8123-abc123456789", "https://a.invalid/…"],
  ["https://a.invalid/Ab1cD-Ef2gH_Ij3kL-Mn4oP-ab5C", "https://a.invalid/…"],
  ["https://a.invalid/in/Alpha-chr20A-Beta-Gamma-Delta", "https://a.invalid/in/…"],
  ["https://a.invalid/HG00096.bam?sig=abc123&pw=hunter2", "https://a.invalid/HG00096.bam?sig=…&pw=…"],
])("%s is stored as %s", (text, shown) => {
  expect(hideUrlSecrets(text)).toBe(shown);
});

test.each([
  "https://api.invalid/v2/users/1234/annual-report.pdf?page=2",
  "https://a.invalid/vol1/GRCh38/HG00096.chr20.bam?page=2&id=ENSG00000139618",
  "https://a.invalid/1000genomes/20130502/run_20260102T0304/SRR12345678/NA12878_S1_L001_R1_001.fastq.gz",
  "https://a.invalid/GCF_000001405.40_GRCh38.p14/ENCFF001ABC.bed",
  "at /srv/hooks/useWebSocketConnection.ts:3:1",
  "at file:///srv/9f8e7d6c5b4a/flow.ts:3:1",
  "s3://bucket/9f8e7d6c5b4a.csv",
])("%s is stored as it is", (text) => {
  expect(hideUrlSecrets(text)).toBe(text);
});

test("what an answer repeats of a request is hidden, however it is escaped", () => {
  const hide = (text) =>
    hideRequestParts(text, [new URL("http://a.invalid/in/tiny/bot1:aB3dE5fG7h?k=longword")], ["Bearer x9Y8z7"]);
  expect(hide("Cannot POST /in/tiny/bot1:aB3dE5fG7h?k=longword in time")).toBe("Cannot POST /…/…/…?k=… in time");
  expect(hide("%2Ftiny \\/tiny. &#x2F;tiny bot1&#58;aB3dE5fG7h x9Y8z7")).toBe("%2F… \\/…. &#x2F;… …&#58;… …");
});

test("the lines of a printed URL object do not repeat its secrets", () => {
  const filter = new SecretFilter();
  const lines = inspect(new URL("https://ann:sesame@a.invalid/in/aB3dE5fG7hI9jK1l?token=open")).split("\n");
  const shown = lines.map((line) => filter.hide(line)).join("\n");
  expect(shown).toContain("pathname: '/in/…'");
  expect(shown).not.toMatch(/sesame|aB3d|open/);
});

test("a secret that is set later is hidden too, and does not replace the first", () => {
  const owner = { env: { FLYBALL_STORE: "postgres://ann:first%2Fword@db/app" } as Record<string, string> };
  guardEnvironment(owner);
  Object.assign(owner.env, { FLYBALL_STORE: "local.db", FLYBALL_TOKEN: "late-token", FLYBALL_LOGS: "json" });
  expect({ ...owner.env }).toEqual({ FLYBALL_PARENT_STORE: "postgres://ann@db/app", FLYBALL_LOGS: "json" });
  expect(hideSecretsInText(`${owner.env.FLYBALL_STORE} ${owner.env.FLYBALL_TOKEN} first/word`)).toBe(
    "postgres://ann:…@db/app … …",
  );
});

test("only Flyball's own secrets are taken out of an environment", () => {
  const others = { PGPASSWORD: "p", FLYBALL_LOGS: "json", FLYBALL_FILES: "/f" };
  const headers = { OTEL_EXPORTER_OTLP_HEADERS: "a=b" };
  const own = { FLYBALL_TOKEN: "t", FLYBALL_TRACES: "https://ann:pw@collector.invalid", ...headers };
  expect(withoutSecrets({ ...others, ...own })).toEqual(others);
  const shared = { ...headers, OTEL_EXPORTER_OTLP_ENDPOINT: "https://collector.invalid" };
  expect(withoutSecrets(shared)).toEqual(shared);
  for (const [store, passed] of [
    ["postgresql://ann:p@ss@db:5432/app?schema=s", "postgresql://ann@db:5432/app?schema=s"],
    ["postgres://db:5432/app?user=a@b&password=p&sslpassword=q", "postgres://db:5432/app?user=a@b"],
    ["postgres://ann:pw@/app?password=p&host=/run", "postgres://ann@/app?host=/run"],
    ["/srv/a:b@c/store.db", "/srv/a:b@c/store.db"],
  ])
    expect(withoutSecrets({ FLYBALL_STORE: store })).toEqual({ FLYBALL_STORE: passed });
});

test("a filter hides the token of a URL that it has been told of, even where the token stands alone", () => {
  const filter = new SecretFilter();
  const line = "no such channel: aB3dE5fG7hI9jK1l";
  expect(filter.hide(line)).toBe(line);
  filter.learn("curl https://chat.invalid/in/aB3dE5fG7hI9jK1l/%zz9f8e7d");
  expect(filter.hide(line)).toBe("no such channel: …");
});

test("the values of telemetry headers are hidden, without their scheme", () => {
  guardEnvironment({ env: { OTEL_EXPORTER_OTLP_HEADERS: "authorization=Bearer%20otlp-first, x-team=otlp-second" } });
  expect(hideSecretsInText("Bearer otlp-first and otlp-second")).toBe("Bearer … and …");
});

test("a key of 22 characters is hidden, and a name of that length is not", () => {
  expect(hideUrlSecrets("https://a.invalid/fqOOd6-F4MMNuCEnzTU01w/monthly-backup-of-mail")).toBe(
    "https://a.invalid/…/monthly-backup-of-mail",
  );
});
