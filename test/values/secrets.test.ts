import { expect, test } from "vitest";
import { withoutSecrets } from "../../src/values/secrets.ts";
import { hideEchoes, hideUrlSecrets } from "../../src/values/urls.ts";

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
])("%s is stored as %s", (text, shown) => {
  expect(hideUrlSecrets(text)).toBe(shown);
});

test.each([
  "https://api.invalid/v2/users/1234/annual-report.pdf?page=2",
  "at file:///srv/9f8e7d6c5b4a/flow.ts:3:1",
  "s3://bucket/9f8e7d6c5b4a.csv",
])("%s is stored as it is", (text) => {
  expect(hideUrlSecrets(text)).toBe(text);
});

test("what an answer repeats of a request is hidden, however it is escaped", () => {
  const hide = (text) =>
    hideEchoes(text, [new URL("http://a.invalid/in/tiny/bot1:aB3dE5fG7h?k=longword")], ["Bearer x9Y8z7"]);
  expect(hide("Cannot POST /in/tiny/bot1:aB3dE5fG7h?k=longword in time")).toBe("Cannot POST /…/…/…?k=… in time");
  expect(hide("%2Ftiny \\/tiny. &#x2F;tiny bot1&#58;aB3dE5fG7h x9Y8z7")).toBe("%2F… \\/…. &#x2F;… …&#58;… …");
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
