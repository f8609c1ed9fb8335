// A table, a question about each of its rows, and the price of asking it.
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { SlidersHorizontal } from "lucide-react";
import { useRef, useState } from "react";
import { useLocation } from "wouter";

import { api } from "../api/http";
import type { Reply } from "../api/types";
import { useDraft } from "../ask/drafts";
import { readFiles } from "../ask/files";
import { BLANK, type Form, requestOf, signatureOf, unreadableIn } from "../ask/form";
import { Options } from "../ask/Options";
import { PrivateNote, PrivateTick } from "../ask/Private";
import type { Offer } from "../ask/protocols";
import { useWords } from "../text";
import { useSettled } from "../ui/hooks";
import { Field, Notice, Problem, Tick } from "../ui/parts";
import { BatchPrice, Warnings } from "./BatchPrice";
import type { Upload } from "./BatchList";
import { TablePicker } from "./TablePicker";

const TRIAL_ROWS = 20;
const A_POLL: Form = { ...BLANK, protocol: "poll", askUser: false };

export function NewBatch({ offer }: { offer: Offer }) {
  const { t } = useWords();
  const [, navigate] = useLocation();
  const { written, edit, write, change, forget } = useDraft("batch", A_POLL);
  const { question, form, lost } = written;
  const [open, setOpen] = useState(false);
  const box = useRef<HTMLTextAreaElement>(null);
  const [table] = form.files;
  const unreadable = unreadableIn(offer, form);
  const body = {
    table: table && { name: table.name, data: table.data },
    debate: requestOf(offer, question, { ...form, files: [] }),
    limit: form.trial ? TRIAL_ROWS : undefined,
  };

  const choose = useMutation({
    mutationFn: (file: File) => readFiles([], [file], t),
    onSuccess: (files) => edit((before) => ({ form: { ...before.form, files }, lost: [] })),
  });
  const wanted = question + signatureOf(form);
  const settled = useSettled(wanted, 800);
  const complete = Boolean(table && question.trim()) && !unreadable;
  const price = useQuery({
    queryKey: ["batch estimate", settled],
    queryFn: () => api<Reply<"BatchEstimate">>("/uploads/estimate", { body }),
    enabled: complete && settled === wanted,
    placeholderData: keepPreviousData,
    refetchOnWindowFocus: false,
    retry: false,
    gcTime: 0,
  });
  // Thousands of rows are not started on a price that was for another question.
  const priced = complete && settled === wanted && price.isSuccess && !price.isPlaceholderData;
  const start = useMutation({
    mutationFn: () => api<Upload>("/uploads", { body }),
    onSuccess: ({ id }) => {
      // After a trial, its question may well be reworded.
      if (!form.trial) forget();
      navigate(`/batches/${id}`);
    },
  });
  const insert = (column: string) => {
    const at = box.current?.selectionEnd ?? question.length;
    write(`${question.slice(0, at).replace(/\S$/, "$& ")}{${column}}${question.slice(at)}`);
    box.current?.focus();
  };

  return (
    <form
      className="space-y-4"
      onSubmit={(event) => {
        event.preventDefault();
        if (priced && !start.isPending) start.mutate();
      }}
      onKeyDown={(event) => {
        if (event.key === "Enter" && event.target instanceof HTMLInputElement && event.target.type !== "file")
          event.preventDefault();
      }}
    >
      <div className="card space-y-4">
        <TablePicker table={table} onFile={choose.mutate} onColumn={insert} read={priced} />
        <Problem error={choose.error} />
        {lost.length > 0 && <Notice tone="warn">{t("filesLost", { names: lost.join(", "), count: 1 })}</Notice>}
        <div className="grid gap-4 sm:grid-cols-[2fr_1fr]">
          <Field label={t("rowQuestion")}>
            {(id) => (
              <textarea
                id={id}
                ref={box}
                className="input"
                dir="auto"
                rows={3}
                required
                placeholder={t("rowQuestionHint", { column: "{text}" })}
                value={question}
                onChange={({ target }) => write(target.value)}
              />
            )}
          </Field>
          <Field label={t("choices")}>
            {(id) => (
              <textarea
                id={id}
                className="input"
                rows={3}
                value={form.choices}
                onChange={({ target }) => change({ choices: target.value })}
              />
            )}
          </Field>
        </div>
        <div className="flex flex-wrap items-center gap-x-4 gap-y-2">
          <button type="button" className="button quiet" aria-expanded={open} onClick={() => setOpen(!open)}>
            <SlidersHorizontal className="size-4" />
            {t("options")}
          </button>
          <Tick label={t("trial", { count: TRIAL_ROWS })} value={form.trial} onChange={(trial) => change({ trial })} />
          <PrivateTick form={form} change={change} />
          <button className="button primary ml-auto" disabled={!priced || start.isPending}>
            {t(start.isPending ? "starting" : "start")}
          </button>
        </div>
      </div>
      {form.private && <PrivateNote />}
      {complete && !form.choices.trim() && !form.schema.trim() && <Notice tone="warn">{t("freeText")}</Notice>}
      {unreadable && <Notice tone="bad">{t("notANumber", { name: t(unreadable) })}</Notice>}
      <Problem error={(complete ? price.error : null) ?? start.error} />
      {complete && price.data && (
        <BatchPrice estimate={price.data} stale={!priced} onBudget={(budget) => change({ budget })} />
      )}
      {complete && price.data && <Warnings warnings={price.data.warnings} />}
      {!complete && <p className="px-1 text-sm text-soft">{t("priceHint")}</p>}
      {open && <Options forABatch offer={offer} question={question} form={{ ...form, files: [] }} change={change} />}
    </form>
  );
}
