import { outage, refused, token } from "../kept";

/** `status` is 0 when the server could not be reached. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }

  get passing() {
    return this.status === 0 || this.status >= 500;
  }
}

interface Options {
  method?: "POST" | "DELETE";
  body?: unknown;
  signal?: AbortSignal;
  idempotencyKey?: string;
  /** A token to try, in place of the one that is signed in. */
  as?: string;
}

export async function request(path: string, options: Options = {}): Promise<Response> {
  const headers: Record<string, string> = { Authorization: `Bearer ${options.as ?? token.get() ?? ""}` };
  if (options.body !== undefined) headers["Content-Type"] = "application/json";
  if (options.idempotencyKey) headers["Idempotency-Key"] = options.idempotencyKey;
  const body = options.body === undefined ? undefined : JSON.stringify(options.body);
  const method = options.method ?? (body ? "POST" : "GET");
  const reply = await fetch(`/admin/api${path}`, { method, headers, body, signal: options.signal }).catch(
    (error: unknown) => {
      if (options.signal?.aborted) throw error;
      outage.set("yes", false);
      throw new ApiError("", 0);
    },
  );
  // A proxy answers for a server that is away.
  if ([502, 504].includes(reply.status)) outage.set("yes", false);
  else if (outage.get()) outage.set(null);
  if (reply.ok) return reply;
  // A proxy's error page is no JSON.
  const said = (await reply.json().catch(() => null)) as { message?: string } | null;
  if (reply.status === 401 && !options.as && token.get()) {
    refused.set("yes", false);
    token.set(null);
  }
  throw new ApiError(said?.message ?? `HTTP ${reply.status}`, reply.status);
}

export async function api<T>(path: string, options: Options = {}): Promise<T> {
  return (await (await request(path, options)).json()) as T;
}

export async function download(path: string, name: string) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(path)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Not `crypto.randomUUID`, which a page served over plain HTTP does not have. */
export function randomKey() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(16)).join("-");
}
