// The same request keeps its idempotency key until it is answered, even across a reload, and so is paid for once.
import { randomKey } from "../api/http";
import { attempts, digest, token } from "../kept";

const MOST_KEPT = 20;

const pending = () => JSON.parse(attempts.get() ?? "[]") as [request: string, key: string][];

export function keyFor(body: object) {
  const request = digest(JSON.stringify([token.get(), body]));
  const key = pending().find(([known]) => known === request)?.[1] ?? randomKey();
  attempts.set(JSON.stringify([[request, key], ...without(key)].slice(0, MOST_KEPT)));
  return key;
}

export function answered(key: string) {
  attempts.set(without(key).length ? JSON.stringify(without(key)) : null);
}

const without = (key: string) => pending().filter(([, known]) => known !== key);
