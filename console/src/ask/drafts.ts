// What is being written survives a visit to another page and a reload, together with all that was set for it.
import { useEffect, useState } from "react";

import type { Debate } from "../api/types";
import { digest, draft, token } from "../kept";
import { BLANK, type Form } from "./form";

export interface Draft {
  question: string;
  form: Form;
  /** The names of the files that a reload has lost. Nothing starts until they are back or given up. */
  lost: string[];
}

interface Stored {
  author: string;
  drafts?: Record<string, Draft>;
}

/** With their files, which are too large to store. */
const whole = new Map<string, Draft>();
const author = () => digest(token.get() ?? "");
const stored = () => JSON.parse(draft.get() ?? "null") as Stored | null;

/** Drafts wait while nobody is signed in, and go as soon as another token is. */
function dropAnothers() {
  if (token.get() && stored()?.author !== author()) draft.set(null);
}
dropAnothers();
token.subscribe(() => {
  whole.clear();
  dropAnothers();
});

function restored(place: string, form: Form): Draft {
  const found = stored()?.drafts?.[place];
  return (
    whole.get(place) ?? (found ? { ...found, form: { ...form, ...found.form } } : { question: "", form, lost: [] })
  );
}

function keep(place: string, now?: Draft) {
  const drafts = Object.fromEntries(Object.entries(stored()?.drafts ?? {}).filter(([other]) => other !== place));
  whole.delete(place);
  if (now) {
    whole.set(place, now);
    const lost = [...now.lost, ...now.form.files.map(({ name }) => name)];
    drafts[place] = { ...now, form: { ...now.form, files: [] }, lost };
  }
  draft.set(JSON.stringify({ author: author(), drafts }), false);
}

/** `place` tells one box from another. */
export function useDraft(place: string, form = BLANK) {
  const [first] = useState(() => restored(place, form));
  const [written, setWritten] = useState(first);
  useEffect(() => {
    if (written !== first) keep(place, written);
  }, [place, first, written]);
  const edit = (changes: (before: Draft) => Partial<Draft>) =>
    setWritten((before) => ({ ...before, ...changes(before) }));
  return {
    written,
    edit,
    write: (question: string) => edit(() => ({ question })),
    change: (changes: Partial<Form>) => edit((before) => ({ form: { ...before.form, ...changes } })),
    /** Whoever asked in private is still in private for the next question. */
    forget: () =>
      keep(place, written.form.private ? { question: "", form: { ...form, private: true }, lost: [] } : undefined),
  };
}

export function formAfter(parent?: Debate): Form {
  if (!parent) return BLANK;
  const { no_tools: noTools, budget } = parent.request;
  return {
    ...BLANK,
    protocol: parent.protocol,
    private: parent.private,
    noTools,
    budget: budget ? String(budget) : "",
  };
}
