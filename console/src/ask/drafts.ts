// A question that is being written survives a visit to another page, together with all that was set for it.
import type { Debate } from "../api/types";
import { digest, draft, token } from "../kept";
import { BLANK, type Form } from "./form";

export interface Draft {
  question: string;
  form: Form;
}

const drafts = new Map<string, Draft>();
const author = () => digest(token.get() ?? "");

/** A draft waits while nobody is signed in, and goes as soon as another token is. */
function dropAnothers() {
  const stored = draft.get();
  if (stored && token.get() && (JSON.parse(stored) as { author?: string }).author !== author()) draft.set(null);
}
dropAnothers();
token.subscribe(() => {
  drafts.clear();
  dropAnothers();
});

export function draftFor(parent?: Debate): Draft {
  const stored = parent ? null : draft.get();
  return drafts.get(parent?.id ?? "") ?? (stored ? restored(stored) : { question: "", form: formAfter(parent) });
}

export function keep(parent: Debate | undefined, now: Draft | null) {
  if (now) drafts.set(parent?.id ?? "", now);
  else drafts.delete(parent?.id ?? "");
  // Files do not survive a reload, and the question alone would then be open to web search.
  if (!parent) draft.set(now && !now.form.files.length ? JSON.stringify({ ...now, author: author() }) : null, false);
}

function restored(stored: string): Draft {
  const { question, form } = JSON.parse(stored) as Draft;
  return { question, form: { ...BLANK, ...form } };
}

function formAfter(parent?: Debate): Form {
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
