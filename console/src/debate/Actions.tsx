// What the user can do to a debate.
import { useMutation } from "@tanstack/react-query";
import { Download, Trash2 } from "lucide-react";
import { useState } from "react";

import { api, download } from "../api/http";
import { debatePath, useDebateAction, useMay } from "../api/queries";
import type { Debate } from "../api/types";
import { useWords } from "../text";
import { shortened, submitOnCtrlEnter } from "../ui/hooks";
import { NumberField, numberOf } from "../ui/NumberField";
import { Confirm, Notice, Problem } from "../ui/parts";
import { nameOf } from "./reading";

const FORMATS = [
  ["markdown", "md", "Markdown"],
  ["html", "html", "HTML"],
  ["json", "json", "JSON"],
  ["sarif", "sarif", "SARIF"],
] as const;

export function QuestionBox({ debate }: { debate: Debate }) {
  const { t, date } = useWords();
  const [text, setText] = useState("");
  const answer = useDebateAction(debate, "answer");
  const may = useMay("write");
  const expires = debate.pending_questions[0]?.expires_at;
  return (
    <form
      className="card space-y-3 border-warn"
      onSubmit={(event) => {
        event.preventDefault();
        answer.mutate({ answer: text });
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
            value={text}
            onKeyDown={submitOnCtrlEnter}
            onChange={(event) => setText(event.target.value)}
          />
          <Problem error={answer.error} />
          <div className="flex flex-wrap items-center gap-2">
            <button className="button primary" disabled={answer.isPending}>
              {t("sendAnswer")}
            </button>
            <button
              type="button"
              className="button"
              disabled={answer.isPending}
              onClick={() => answer.mutate({ answer: null })}
            >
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
  const may = useMay("write") && !("imported" in debate.metadata) && !debate.error?.includes("A resume cannot help");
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
            .filter(([name]) => debate.error?.includes(`--${name}`))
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

export function Exports({ id, findings }: { id: string; findings?: boolean }) {
  const { t } = useWords();
  const save = useMutation({
    mutationFn: ([format, suffix]: (typeof FORMATS)[number]) =>
      download(`${debatePath(id)}/export?format=${format}`, `debate-${id.slice(0, 8)}.${suffix}`),
  });
  return (
    <div role="group" aria-label={t("export")} className="flex flex-wrap gap-2">
      {FORMATS.filter(([format]) => findings || format !== "sarif").map((format) => (
        <button key={format[0]} className="button" onClick={() => save.mutate(format)}>
          <Download className="size-4" />
          {format[2]}
        </button>
      ))}
      <Problem error={save.error} />
    </div>
  );
}

export function Delete({ id, question, onDone }: { id: string; question: string; onDone: () => void }) {
  const { t } = useWords();
  const [asking, setAsking] = useState(false);
  const remove = useMutation({ mutationFn: () => api(debatePath(id), { method: "DELETE" }), onSuccess: onDone });
  if (!useMay("write")) return null;
  return (
    <>
      <button
        className="button quiet"
        aria-label={t("deleteOne", { name: shortened(question, 60) })}
        title={t("delete")}
        disabled={remove.isPending}
        onClick={() => setAsking(true)}
      >
        <Trash2 className="size-4" />
      </button>
      <Problem error={remove.error} />
      {asking && (
        <Confirm
          question={t("deleteSure")}
          action={t("delete")}
          onYes={() => remove.mutate()}
          onClose={() => setAsking(false)}
        />
      )}
    </>
  );
}
