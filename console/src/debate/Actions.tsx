// What the user can do to a debate.
import { useDebateAction, useMay } from "../api/queries";
import type { Debate } from "../api/types";
import { useDraft } from "../ask/drafts";
import { useWords } from "../text";
import { submitOnCtrlEnter } from "../ui/hooks";
import { NumberField, numberOf } from "../ui/NumberField";
import { Notice, Problem } from "../ui/parts";
import { nameOf } from "./reading";

export function QuestionBox({ debate }: { debate: Debate }) {
  const { t, date } = useWords();
  const { written, write, forget } = useDraft(`answer ${debate.id} ${debate.pending_questions[0]?.round_number}`);
  const answer = useDebateAction(debate, "answer");
  const send = (text: string | null) => void answer.mutateAsync({ answer: text }).then(forget, Boolean);
  const may = useMay("write");
  const expires = debate.pending_questions[0]?.expires_at;
  return (
    <form
      className="card space-y-3 border-warn"
      onSubmit={(event) => {
        event.preventDefault();
        send(written.question);
      }}
    >
      {[...new Map(debate.pending_questions.map((asked) => [asked.question, asked])).values()].map(
        ({ asked_by, question }) => (
          <div key={asked_by} role="alert">
            <h2 className="heading text-warn">{t("asksYou", { name: nameOf(debate.participants, asked_by) })}</h2>
            <p dir="auto" className="font-serif text-xl">
              {question}
            </p>
          </div>
        ),
      )}
      {may && (
        <>
          <textarea
            aria-label={t("yourAnswer")}
            placeholder={t("yourAnswer")}
            className="input"
            rows={2}
            required
            autoFocus
            value={written.question}
            onKeyDown={submitOnCtrlEnter}
            onChange={(event) => write(event.target.value)}
          />
          <Problem error={answer.error} />
          <div className="flex flex-wrap items-center gap-2">
            <button className="button primary" disabled={answer.isPending}>
              {t("sendAnswer")}
            </button>
            <button type="button" className="button" disabled={answer.isPending} onClick={() => send(null)}>
              {t("skipQuestion")}
            </button>
            {expires && <span className="text-sm text-soft">{t("expires", { time: date(expires) })}</span>}
          </div>
        </>
      )}
    </form>
  );
}

export function Stopped({ debate }: { debate: Debate }) {
  const { t } = useWords();
  const resume = useDebateAction(debate, "resume");
  const may = useMay("write") && !("imported" in debate.metadata) && (debate.remedy?.resumable ?? true);
  const limits = [
    ["budget", t("newBudget")],
    ["deadline", t("newDeadline")],
  ] as const;
  return (
    <form
      className="space-y-3"
      onSubmit={(event) => {
        event.preventDefault();
        const given = [...new FormData(event.currentTarget)].filter(([, value]) => value);
        resume.mutate(Object.fromEntries(given.map(([name, value]) => [name, numberOf(value as string)])));
      }}
    >
      {debate.error && <Notice tone="bad">{debate.error}</Notice>}
      <Problem error={resume.error} />
      {may && (
        <div className="flex flex-wrap items-end gap-3">
          {limits
            .filter(([name]) => debate.remedy?.option === name)
            .map(([name, label]) => (
              <NumberField key={name} label={label} name={name} />
            ))}
          <button className="button primary" disabled={resume.isPending}>
            {t("resume")}
          </button>
          <span className="py-2 text-sm text-soft">{t("resumeHint")}</span>
        </div>
      )}
    </form>
  );
}

export function Cancel({ debate }: { debate: Debate }) {
  const { t } = useWords();
  const cancel = useDebateAction(debate, "cancel");
  if (!useMay("write")) return null;
  return (
    <>
      <Problem error={cancel.error} />
      <button className="button" disabled={cancel.isPending} onClick={() => cancel.mutate({})}>
        {t("cancel")}
      </button>
    </>
  );
}
