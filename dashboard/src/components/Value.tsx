// Shows a stored value as highlighted JSON, or an error with its stack, for the run page and the task panel.
import { useState, type ReactNode } from "react";
import { download } from "../lib/api.ts";
import type { ApiFailure } from "../lib/schemas.ts";

const tokens = /("(?:[^"\\\n]|\\.)*":?|\b(?:true|false|null|undefined)\b|-?\d[\d.e+-]*)/;

function kindOf(token: string): string {
  return token.endsWith(":") ? "key" : token.startsWith('"') ? "text" : "atom";
}

interface ValueProps {
  /** The value's JSON, or only its start if `cut` is set. */
  text: string;
  /** Where to download the whole value if the text is cut. */
  whole?: { url: string; name: string };
  cut?: boolean;
}

export function Value({ text, whole, cut }: ValueProps): ReactNode {
  const [copied, setCopied] = useState<string>();
  return (
    <div className="value">
      <pre tabIndex={0}>
        {text.split(tokens).map((token, index) =>
          index % 2 === 0 ? (
            token
          ) : (
            <span key={index} className={kindOf(token)}>
              {token}
            </span>
          ),
        )}
        {cut && "…"}
      </pre>
      {cut && whole && <Download {...whole} />}
      {!cut && "clipboard" in navigator && (
        <button type="button" onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(text))}>
          {copied === text ? "Copied" : "Copy"}
        </button>
      )}
    </div>
  );
}

export function Download({ url, name }: { url: string; name: string }): ReactNode {
  const [isOk, setIsOk] = useState(true);
  return (
    <button type="button" onClick={() => void download(url, `${name}.json`).then(setIsOk)}>
      {isOk ? "Download all" : "The download failed; try again"}
    </button>
  );
}

export function FailureText({ error: { name, message, stack, fields } }: { error: ApiFailure }): ReactNode {
  return (
    <pre className="failure" tabIndex={0}>
      <strong>
        {name}: {message}
      </strong>
      {Object.entries(fields ?? {}).map(([field, value]) => `\n    ${field}: ${value}`)}
      {stack && `\n${stack}`}
    </pre>
  );
}
