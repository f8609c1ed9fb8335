import { ApiError, request } from "./http";
import type { StreamEvent } from "./types";

/** The server pings every 15 seconds, so a longer silence means that the connection is dead. */
const SILENCE_MS = 40_000;
const LONGEST_PAUSE_MS = 5000;

/** Gives each event once, through any number of broken connections, until the debate ends or `signal` aborts. */
export async function follow(id: string, signal: AbortSignal, onEvents: (events: StreamEvent[]) => void) {
  let after = 0;
  let pause = 0;
  for (;;) {
    try {
      for await (const events of batches(`/debates/${id}/stream?tokens=1&after=${after}`, signal)) {
        after = events.reduce((last, event) => ("seq" in event ? event.seq : last), after);
        pause = 0;
        onEvents(events);
        if (events.some((event) => event.type === "debate_end")) return;
      }
    } catch (error) {
      if (error instanceof ApiError && !error.passing && error.status !== 429) return;
    }
    if (signal.aborted) return;
    pause = Math.min(LONGEST_PAUSE_MS, pause * 2 || 400);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

async function* batches(path: string, signal: AbortSignal): AsyncGenerator<StreamEvent[]> {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let timer = watch();
  try {
    const { body } = await request(path, { signal: AbortSignal.any([signal, silence.signal]) });
    if (!body) return;
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      clearTimeout(timer);
      timer = watch();
      const lines = (rest + read.value).split("\n");
      rest = lines.pop() ?? "";
      yield lines.filter(Boolean).map((line) => JSON.parse(line) as StreamEvent);
    }
  } finally {
    clearTimeout(timer);
  }
}
