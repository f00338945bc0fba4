// The form that App shows when the browser has no token, or when the server has refused the token.
import type { ReactNode, SubmitEvent } from "react";
import { useTitle } from "./lib/router.tsx";
import { isTokenRefused, token } from "./lib/token.ts";
import { Banner } from "./components/Notices.tsx";

function submit(event: SubmitEvent<HTMLFormElement>): void {
  event.preventDefault();
  // The user may also paste the whole link that `flyball ui` printed.
  token.set((new FormData(event.currentTarget).get("token") as string).trim().replace(/^.*#token=/, ""));
  isTokenRefused.set(false);
}

export function SignIn({ wrong }: { wrong: boolean }): ReactNode {
  useTitle("Token");
  return (
    <main className="sign-in">
      <form className="card" onSubmit={submit}>
        <img src="/icon.svg" alt="" width={40} height={40} />
        <h1>Flyball needs its token</h1>
        <p className="muted">
          Open the link that <code>flyball ui</code> printed, or enter the value of <code>FLYBALL_TOKEN</code>.
        </p>
        {wrong && (
          <Banner tone="bad">
            The server refused this token. Without FLYBALL_TOKEN it makes a new one each time it starts.
          </Banner>
        )}
        <label>
          Token
          <input name="token" type="password" autoComplete="off" pattern="\s*[!-~]+\s*" required autoFocus />
        </label>
        <button className="primary">Open the dashboard</button>
      </form>
    </main>
  );
}
