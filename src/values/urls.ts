// Keeps the secrets that URLs hold, such as a webhook's token, out of errors and logs. secrets.ts and telemetry call
// `hideUrlSecrets`, which hides what looks like a secret in any URL. The `http` task knows its own requests, so it
// hides more, with `hideRequestParts`.

export const redactionMark = "…";

/**
 * Matches the position before a URL. Text is split there first, because one URL may follow another with no space
 * between them.
 */
const urlStart = /(?<![a-z\d+])(?=[a-z][a-z\d+]{1,20}:(?:\\{0,3}\/){2})/i;
/**
 * Matches a URL's scheme, its slash and the rest. JSON may escape each slash with a backslash, and JSON inside JSON
 * does so with three.
 */
const urlPattern = /^([a-z][a-z\d+]{1,20}):(\\{0,3}\/)\2([^\s"<>`]*)/i;
/**
 * Matches a path that is printed without its host: in an HTTP request line, by `curl -v` or Python's urllib3, or as the
 * path of a webhook.
 */
const barePath =
  /(?<=\b(?:GET|HEAD|POST|PUT|PATCH|DELETE|with url:|:path:) )\/[^\s"<>`]*|\/(?:web)?hooks?\/(?=[\w-]{0,64}\d)[\w-]{16,}/g;
/** In a path, everything after one of these segments is a secret even if it reads like a word. */
const segmentBeforeSecret = /^((web)?hooks?|tokens?|keys?|secrets?)$/i;
const secretName = /token|secret|passw|authoriz|signature|credential|cookie|session|headers|.key$|^(auth|sig)$/i;
const queryPair = /(?<=[?#&])(?:([^=&#]{1,64})=)?([^&#]*)/g;
/** These names mean a secret in a query, but not as the fields of an error. */
const secretParameter = /^(key|code|pin|otp|pw|pwd|pass)$/i;
/** Matches a name with a number in it, such as "HG00096", "chr20" or "2024Jan". */
const numberedName =
  /^([A-Z]{1,7}[a-z]?\d{1,11}([A-Z]{1,3}|v\d)?|[A-Z]?[a-z]{1,8}\d{1,8}|\d{2,4}([A-Z]{1,2}|[A-Z]?[a-z]{1,7}))$/;
/** Text that is shorter than this is too likely to occur by chance to be hidden wherever it occurs. */
const distinctCharsMin = 8;

/** Whether a field or a query parameter with this name is likely to hold a secret. */
export function isSecretName(name: string): boolean {
  return secretName.test(name);
}

/** Whether the text is at most three characters, a small number, an abbreviation, or a word in lower or camel case. */
function isWord(word: string): boolean {
  return word.length <= 16 && /^(.{0,3}|\d{1,6}|[A-Z]{1,7}|[A-Z]?[a-z]+([A-Z][a-z]{2,})*)$/.test(word);
}

/**
 * Whether the word is a date or a numbered name, such as "20260102T0304", "chr20" or "HG00096". A generated token
 * changes between letters and digits many times, and a name does not. A hexadecimal token may change only a few times,
 * so such text never counts as a name.
 */
function isNumberedName(word: string): boolean {
  if (/^(\d{1,10}|\d{8}T\d{2,6}Z?)$/.test(word)) return true;
  return word.length <= 18 && !/^[\da-f]{6,}$/i.test(word) && numberedName.test(word);
}

function wordsOf(text: string): string[] {
  return text.split(/%20|[^A-Za-z\d]/);
}

/** Whether the text is made of words, small numbers and short codes such as "v2". Generated tokens are not. */
function isReadable(text: string): boolean {
  return text.length <= 64 && wordsOf(text).every(isWord);
}

/** Whether a part of a URL reads like the name of a page, a file or a record. */
function isName(text: string): boolean {
  // The pattern matches a UUID, which may be a token.
  if (text.length > 128 || /[\da-f]{8}(-[\da-f]{4}){3}-/i.test(text)) return false;
  // A key of 128 bits has this length in base64url, as the keys of the monitoring service Healthchecks.io do.
  if (/^[\w-]{22}$/.test(text)) return isReadable(text);
  // The pieces between the "-" and "_" of a base64url token may each look like a name, but they mix their cases at
  // random.
  if (/^(?=.*[A-Z])(?=.*[a-z])[\w-]{20,}$/.test(text) && wordsOf(text).some((word) => /^\d*[a-z]+\d*[A-Z]/.test(word)))
    return isReadable(text);
  return wordsOf(text).every((word) => isWord(word) || isNumberedName(word));
}

/** Hides the secrets in what follows a URL's host, and adds them to `found`. */
function hideInPath(rest: string, found: string[]): string {
  const hide = (secret: string): string => {
    found.push(secret);
    return secret && redactionMark;
  };
  const [, path = "", query = ""] = /^([^?#]*)(.*)$/s.exec(rest)!;
  const segments = path.split("/");
  const secretsAfterIndex = segments.findIndex((segment) => segmentBeforeSecret.test(segment));
  const shownPath = segments.map((segment, index) =>
    isName(segment) && (secretsAfterIndex < 0 || index <= secretsAfterIndex) ? segment : hide(segment),
  );
  const shownQuery = query.replace(queryPair, (pair, name: string = "", value: string) =>
    isName(value) && !secretParameter.test(name) && !isSecretName(name) ? pair : `${name && `${name}=`}${hide(value)}`,
  );
  return shownPath.join("/") + shownQuery;
}

/** Like `hideInPath`, but it keeps the punctuation of a sentence that ends with the URL. */
function hideInBarePath(text: string, found: string[]): string {
  let end = text.length;
  while (end > 0 && ".,;:!')]}\\".includes(text[end - 1]!)) end--;
  return hideInPath(text.slice(0, end), found) + text.slice(end);
}

function hideInUrl(scheme: string, afterSlashes: string, found: string[]): string {
  const [, authority = "", tail = ""] = /^([^/?#]*)(.*)$/s.exec(afterSlashes)!;
  const host = authority.replace(/^([^:]*:)?(.*)@/, (_, user: string | undefined, password: string) => {
    if (user && password !== user.slice(0, -1)) found.push(password);
    return `${user ?? ""}${redactionMark}@`;
  });
  return `${scheme}://${host}${/^(http|ws|postgres)/i.test(scheme) ? hideInBarePath(tail, found) : tail}`;
}

/**
 * Replaces each URL's password, and the parts of a web URL's path and query that look like secrets, with "…". The
 * secrets are added to `found`.
 */
export function hideUrlSecrets(text: string, found: string[] = []): string {
  if (!text.includes("/")) return text;
  const hideEscaped = (_: string, scheme: string, slash: string, rest: string): string =>
    hideInUrl(scheme, rest.replaceAll(slash, "/"), found).replaceAll("/", slash);
  const pieces = text.split(urlStart).map((piece) => piece.replace(urlPattern, hideEscaped));
  const shown = pieces.join("").replace(barePath, (path) => hideInBarePath(path, found));
  // A printed URL object or request repeats the path apart from the host.
  return hideKnownSecrets(shown, secretVariants(found.slice(0, 20)));
}

/** The forms in which a program may print the secrets of a URL, without those that could occur by chance. */
export function secretVariants(secrets: readonly string[]): string[] {
  const forms = secrets.flatMap((secret) => [secret, tryDecodeUri(secret)]);
  // A program may escape punctuation in many ways, so each sequence of letters and digits is searched for too.
  const words = forms.flatMap(wordsOf).filter((word) => word.length >= distinctCharsMin && !isName(word));
  return [...new Set([...forms.filter((form) => form.length >= 4 && !form.includes(redactionMark)), ...words])];
}

/**
 * Like `hideUrlSecrets`, for a URL that cannot be parsed. Its parts cannot be told apart, so all of it is treated as a
 * path.
 */
export function hideInvalidUrl(text: string): string {
  return hideInPath(text.replace(/^(\w{0,20}:\/+)?.*@/s, `$1${redactionMark}@`), []);
}

export function tryDecodeUri(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Hides what a server's response repeats of the requests' paths, queries and header values. */
export function hideRequestParts(text: string, urls: readonly URL[], headerValues: readonly string[]): string {
  const segments = urls.flatMap(({ pathname }) => pathname.split("/"));
  const parameters = urls.flatMap(({ search }) => search.split(/[?&]/).map((pair) => pair.replace(/^[^=]*=/, "")));
  const parts = [...segments, ...parameters].flatMap((part) => [part, tryDecodeUri(part), encodeURIComponent(part)]);
  // A server may escape punctuation in many ways, so each sequence of letters and digits is searched for too.
  const tokens = [...parts, ...headerValues].flatMap((part) => part.split(/[^A-Za-z\d]/));
  return hideKnownSecrets(text, new Set([...parts, ...tokens.filter((token) => !isReadable(token))]));
}

/** Hides known secrets wherever they occur. A short word is hidden only where it stands as part of a URL. */
export function hideKnownSecrets(text: string, secrets: Iterable<string>): string {
  let shown = text;
  const present = [...secrets].filter((secret) => secret && text.includes(secret));
  for (const secret of present.sort((a, b) => b.length - a.length)) {
    const isDistinct = secret.length >= distinctCharsMin || !isReadable(secret);
    // A secret is part of a URL if it follows "/" (perhaps escaped) or "=", or is a field of a printed URL object.
    const inUrl = `(?<=[/=]|%2F|&#x2F;|&#47;|=> '|password: ')${secret.replace(/\W/g, "\\$&")}(?!\\w)`;
    shown = shown.replaceAll(isDistinct ? secret : new RegExp(inUrl, "gi"), redactionMark);
  }
  return shown;
}
