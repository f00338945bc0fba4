// Keeps the secrets that URLs hold, such as a webhook's token, out of errors and logs. `toFailure` and an attempt's
// log hide what looks like a secret in any URL. The `http` task knows its own URLs, so it hides more.

const hidden = "…";

/** Text is cut before each URL first, because one URL may follow another with no space between them. */
const urlStart = /(?<![a-z\d+])(?=[a-z][a-z\d+]{1,20}:\/\/)/i;
const urlPattern = /^([a-z][a-z\d+]{1,20}):\/\/([^\s/?#"<>`]*)([^\s"<>`]*)/i;
/** What follows one of these segments in a path is a secret even if it reads like a word. */
const beforeSecret = /^((web)?hooks?|tokens?|keys?|secrets?)$/i;
const secretName = /token|secret|passw|authoriz|signature|credential|cookie|session|headers|.key$|^(auth|sig)$/i;
/** Text that is shorter than this is too likely to occur by chance to be hidden wherever it occurs. */
const distinctChars = 8;

/** Whether a field or a query parameter with this name is likely to hold a secret. */
export function isSecretName(name: string): boolean {
  return secretName.test(name);
}

/** Whether the text is made of words, small numbers and short codes such as "v2". Generated tokens are not. */
function isReadable(text: string): boolean {
  const isWord = (word: string): boolean =>
    word.length <= 16 && /^(.{0,3}|\d{1,6}|[A-Z]{1,7}|[A-Z]?[a-z]+([A-Z][a-z]{2,})*)$/.test(word);
  return text.length <= 64 && text.split(/%20|[^A-Za-z\d]/).every(isWord);
}

/** Hides the secrets in what follows a URL's host, and adds them to `found`. */
function hideInPath(rest: string, found: string[]): string {
  const hide = (secret: string): string => {
    found.push(secret);
    return secret && hidden;
  };
  const [, path = "", query = ""] = /^([^?#]*)(.*)$/s.exec(rest)!;
  const segments = path.split("/");
  const marker = segments.findIndex((segment) => beforeSecret.test(segment));
  const shownPath = segments.map((segment, index) =>
    isReadable(segment) && (marker < 0 || index <= marker) ? segment : hide(segment),
  );
  const shownQuery = query.replace(/(?<=[?#&])(?:([^=&#]{1,64})=)?([^&#]*)/g, (pair, name = "", value: string) =>
    isReadable(value) && name !== "key" && !isSecretName(name as string) ? pair : `${name && `${name}=`}${hide(value)}`,
  );
  return shownPath.join("/") + shownQuery;
}

/** Parts a URL from the punctuation of the sentence that it ends. */
function splitPunctuation(text: string): [url: string, punctuation: string] {
  let end = text.length;
  while (end > 0 && ".,;:!')]}\\".includes(text[end - 1]!)) end--;
  return [text.slice(0, end), text.slice(end)];
}

/** Replaces each URL's password, and the parts of a web URL's path and query that look like secrets, with "…". */
export function hideUrlSecrets(text: string): string {
  if (!text.includes("://")) return text;
  const found: string[] = [];
  const hideInUrl = (_: string, scheme: string, authority: string, tail: string): string => {
    const host = authority.replace(/^([^:]*:)?.*@/, `$1${hidden}@`);
    const [rest, punctuation] = splitPunctuation(tail);
    return `${scheme}://${host}${/^(http|ws|postgres)/i.test(scheme) ? hideInPath(rest, found) : rest}${punctuation}`;
  };
  let shown = text
    .split(urlStart)
    .map((piece) => piece.replace(urlPattern, hideInUrl))
    .join("");
  // A printed URL object or request repeats the path apart from the host.
  const repeatable = found.filter((secret) => secret.length >= distinctChars).slice(0, 20);
  for (const secret of repeatable) shown = shown.replaceAll(secret, hidden);
  return shown;
}

/** Like `hideUrlSecrets`, for text that was meant to be a URL and is not one, so that its parts cannot be told apart. */
export function hideInvalidUrl(text: string): string {
  return hideInPath(text.replace(/^(\w{0,20}:\/+)?.*@/s, `$1${hidden}@`), []);
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Hides what a server's answer repeats of the requests' paths, queries and header values. */
export function hideEchoes(text: string, urls: readonly URL[], headerValues: readonly string[]): string {
  const segments = urls.flatMap(({ pathname }) => pathname.split("/"));
  const parameters = urls.flatMap(({ search }) => search.split(/[?&]/).map((pair) => pair.replace(/^[^=]*=/, "")));
  const parts = [...segments, ...parameters].flatMap((part) => [part, decoded(part), encodeURIComponent(part)]);
  // A server may escape punctuation in many ways, so each run of letters and digits is looked for too.
  const tokens = [...parts, ...headerValues].flatMap((part) => part.split(/[^A-Za-z\d]/));
  const secrets = new Set([...parts, ...tokens.filter((token) => !isReadable(token))]);
  let shown = text;
  for (const secret of [...secrets].filter(Boolean).sort((a, b) => b.length - a.length)) {
    // A short word is hidden only where it stands as part of a URL.
    if (secret.length >= distinctChars || !isReadable(secret)) shown = shown.replaceAll(secret, hidden);
    else
      shown = shown.replace(
        new RegExp(`(?<=[/=]|%2F|&#x2F;|&#47;)${secret.replace(/\W/g, "\\$&")}(?!\\w)`, "gi"),
        hidden,
      );
  }
  return shown;
}
