// Follows a running debate. What is stored always comes from the server's own fold of it, fetched again when an event
// says that it changed, so a reload or a broken stream can lose or double nothing. Only text in flight is kept here.
import { useEffect, useState } from "react";

import { cache, debatePath } from "../api/queries";
import { follow } from "../api/stream";
import type { StreamEvent } from "../api/types";

/** Keeps a fast debate well inside a token's 600 requests a minute. */
const REFETCH_MS = 400;

export interface Speaking {
  participant: string;
  role: string;
  text: string;
  /** How many characters came before `text`, for a viewer who joined in mid-turn. */
  missed: number;
  tools: string[];
}

export interface Live {
  speaking: Record<string, Speaking>;
  sections: { done: number; total: number } | null;
}

const QUIET: Live = { speaking: {}, sections: null };

export function useLive(id: string, running: boolean): Live {
  const [live, setLive] = useState(QUIET);
  useEffect(() => {
    if (!running) return;
    const stop = new AbortController();
    const refetch = spaced(() => cache.refetchQueries({ queryKey: [debatePath(id)] }), stop.signal);
    void follow(id, stop.signal, (events) => {
      setLive((before) => events.reduce(after, before));
      if (events.some((event) => "seq" in event)) refetch();
    }).then(refetch);
    return () => {
      stop.abort();
      setLive(QUIET);
    };
  }, [id, running]);
  return running ? live : QUIET;
}

/** One run at a time, and always one more after the last call. */
function spaced(work: () => Promise<unknown>, signal: AbortSignal) {
  let wanted = false;
  let busy = false;
  const run = async () => {
    busy = true;
    while (wanted && !signal.aborted) {
      wanted = false;
      await work();
      await new Promise((resolve) => setTimeout(resolve, REFETCH_MS));
    }
    busy = false;
  };
  return () => {
    wanted = true;
    if (!busy) void run();
  };
}

function after(live: Live, event: StreamEvent): Live {
  const withTurn = (turn: string, now: Speaking) => ({ ...live, speaking: { ...live.speaking, [turn]: now } });
  switch (event.type) {
    case "turn_start":
      return withTurn(event.turn, {
        participant: event.participant.id,
        role: event.participant.role,
        text: "",
        missed: 0,
        tools: [],
      });
    case "chunk": {
      const before = live.speaking[event.turn] ?? {
        participant: event.participant_id,
        role: event.role,
        text: "",
        missed: 0,
        tools: [],
      };
      // The server counts characters, and a JavaScript string counts halves of some.
      const had = Array.from(before.text);
      const joins = event.offset >= before.missed && event.offset <= before.missed + had.length;
      const kept = joins ? had.slice(0, event.offset - before.missed).join("") : "";
      return withTurn(event.turn, {
        ...before,
        text: kept + event.content,
        missed: joins ? before.missed : event.offset,
      });
    }
    case "tool_call": {
      const [turn, before] =
        Object.entries(live.speaking).find(([, one]) => one.participant === event.participant_id) ?? [];
      const call = `${event.call.name} ${Object.values(event.call.arguments).join(" ")}`;
      return turn && before && !event.by_code ? withTurn(turn, { ...before, tools: [...before.tools, call] }) : live;
    }
    case "turn_end":
      return {
        ...live,
        speaking: Object.fromEntries(Object.entries(live.speaking).filter(([turn]) => turn !== event.turn)),
      };
    case "source_read":
      return event.sections
        ? { ...live, sections: { done: (live.sections?.done ?? 0) + 1, total: event.sections } }
        : live;
    case "phase":
    case "debate_paused":
      return { ...live, speaking: {} };
    default:
      return live;
  }
}
