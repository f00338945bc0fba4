import { createHash, timingSafeEqual } from "node:crypto";
import type { MiddlewareHandler } from "hono";
import { secureHeaders } from "hono/secure-headers";
import { ApiError } from "./api-error.ts";

export const loopbackNames = ["localhost", "127.0.0.1", "[::1]"];

/** The page may load and reach only its own server, and the browser refuses to turn any text into markup or code. */
export const securityHeaders = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: ["'none'"],
    scriptSrc: ["'self'"],
    styleSrc: ["'self'"],
    imgSrc: ["'self'"],
    connectSrc: ["'self'"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
    requireTrustedTypesFor: ["'script'"],
  },
  xFrameOptions: "DENY",
  // It would bind every other server under the same name to HTTPS.
  strictTransportSecurity: false,
});

function hostnameOf(host: string): string | undefined {
  return /^(\[[\da-f:.]+\]|[\w.-]+)(:\d+)?$/.exec(host)?.[1];
}

/**
 * A foreign Host is a page that has pointed its own name at this address, and a foreign Origin is a page that calls
 * across. The Host's port is free, for tunnels. `proxied` are the names of proxies, which may put a Host of their own.
 */
export function requireOwnOrigin(names: readonly string[], proxyNames: readonly string[]): MiddlewareHandler {
  return (context, next) => {
    const host = context.req.header("host")?.toLowerCase() ?? "";
    if (![...names, ...proxyNames].includes(hostnameOf(host) ?? "/"))
      throw new ApiError(403, "this server does not go by that name; to allow one, start it with --allow-host NAME");
    const origin = context.req.header("origin")?.toLowerCase();
    const [, originHost = ""] = /^https?:\/\/(.*)$/.exec(origin ?? "") ?? [];
    if (origin !== undefined && originHost !== host && !proxyNames.includes(originHost))
      throw new ApiError(403, "requests from the pages of other sites are refused");
    return next();
  };
}

export function requireToken(token: string): MiddlewareHandler {
  // Digests have one length, so the comparison tells nothing of the token's.
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  const expected = digest(token);
  return (context, next) => {
    const [, given = ""] = /^Bearer +(\S+)$/i.exec(context.req.header("authorization") ?? "") ?? [];
    if (timingSafeEqual(digest(given), expected)) return next();
    context.header("www-authenticate", "Bearer");
    throw new ApiError(
      401,
      "send the header `Authorization: Bearer TOKEN`, with FLYBALL_TOKEN or the token that `flyball ui` printed",
    );
  };
}
