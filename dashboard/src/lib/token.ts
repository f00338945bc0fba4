// Holds the API token, which comes from the link that `flyball ui` prints or from the sign-in form. api.ts sends it.
import { Observable, storedObservable } from "./observable.ts";

export const token = storedObservable("token");
/** True if the server has refused the stored token. */
export const isTokenRefused = new Observable(false);
/** True if the server has said that the token can only read. */
export const isReadOnly = new Observable(false);
token.subscribe(() => isTokenRefused.set(false));

/** Removes the token from the URL at once, so that a copied link does not contain it. */
function takeTokenFromUrl(): void {
  const given = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!given) return;
  token.set(given);
  history.replaceState(null, "", location.pathname + location.search);
}

takeTokenFromUrl();
addEventListener("hashchange", takeTokenFromUrl);
