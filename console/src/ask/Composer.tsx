// The box in which a question is asked, whether a first one or a follow-up.
import { useMutation } from "@tanstack/react-query";
import { Paperclip, SlidersHorizontal, X } from "lucide-react";
import { useRef, useState } from "react";
import { useLocation } from "wouter";

import { api } from "../api/http";
import { cache } from "../api/queries";
import type { Debate, Reply } from "../api/types";
import { token, useKept } from "../kept";
import { useWords } from "../text";
import { submitOnCtrlEnter } from "../ui/hooks";
import { numberOf } from "../ui/NumberField";
import { Badge, Notice, Pending, Problem } from "../ui/parts";
import { answered, keyFor } from "./attempts";
import { type Draft, formAfter, useDraft } from "./drafts";
import { readFiles } from "./files";
import { isComplete, requestOf, unreadableIn } from "./form";
import { Options } from "./Options";
import { Price, usePrice } from "./Price";
import { PrivateNote, PrivateTick } from "./Private";
import { type Offer, useOffer } from "./protocols";

/** Another tab can change the token while this one is open. */
export function Composer({ parent }: { parent?: Debate }) {
  const [key, query] = [useKept(token), useOffer()];
  return query.data ? <OwnComposer key={key} offer={query.data} parent={parent} /> : <Pending query={query} />;
}

function OwnComposer({ offer, parent }: { offer: Offer; parent?: Debate }) {
  const { t, named, dollars } = useWords();
  const [, navigate] = useLocation();
  const { written, edit, write, change, forget } = useDraft(parent?.id ?? "question", formAfter(parent));
  const { question, form, lost } = written;
  const [open, setOpen] = useState(false);
  const picker = useRef<HTMLInputElement>(null);
  const price = usePrice(offer, question, form, parent?.id);

  const attach = useMutation({
    mutationFn: (added: File[]) => readFiles(form.files, added, t),
    onSuccess: (files) =>
      edit((before) => ({
        form: { ...before.form, files: [...before.form.files, ...files] },
        lost: before.lost.filter((name) => !files.some((file) => file.name === name)),
      })),
  });
  const start = useMutation({
    mutationFn: async (sent: Draft) => {
      const body = requestOf(offer, sent.question, sent.form, parent?.id);
      const idempotencyKey = keyFor(body);
      const created = await api<Reply<"Created">>("/debates?tokens=1", { body, idempotencyKey });
      answered(idempotencyKey);
      return created;
    },
    onSuccess: ({ debate_id }) => {
      forget();
      cache.removeQueries({ predicate: ({ queryKey }) => String(queryKey[0]).startsWith("/debates?") });
      navigate(`/debates/${debate_id}`);
    },
  });
  const unreadable = unreadableIn(offer, form);
  // Files go nowhere until the models that will see them have been named.
  const unnamed = form.files.length > 0 && price.awaited;
  const busy = start.isPending || attach.isPending || unnamed || Boolean(unreadable) || lost.length > 0;
  // A refusal may arrive after its cause was mended.
  const failure = start.variables === written ? start.error : null;
  const budget = numberOf(form.budget);

  return (
    <form
      className="space-y-3"
      onSubmit={(event) => {
        event.preventDefault();
        if (!busy && isComplete(offer, question, form)) start.mutate(written);
      }}
      onKeyDown={(event) => {
        if (event.key === "Enter" && event.target instanceof HTMLInputElement) event.preventDefault();
      }}
      onDragOver={(event) => event.dataTransfer.types.includes("Files") && event.preventDefault()}
      onDrop={(event) => {
        if (!event.dataTransfer.files.length) return;
        event.preventDefault();
        attach.mutate([...event.dataTransfer.files]);
      }}
    >
      <div className="rounded-xl border border-edge bg-card shadow-xs has-[textarea:focus]:border-accent has-[textarea:focus]:ring-1 has-[textarea:focus]:ring-accent">
        <textarea
          aria-label={t(parent ? "followUp" : "question")}
          placeholder={named("hint", form.protocol, t(parent ? "followUpHint" : "questionHint"))}
          className={`block field-sizing-content max-h-[50vh] w-full resize-none bg-transparent p-4 outline-none ${parent ? "min-h-16" : "min-h-32 text-lg"}`}
          dir="auto"
          required={!isComplete(offer, "", form)}
          autoFocus={!parent}
          value={question}
          onKeyDown={submitOnCtrlEnter}
          onChange={({ target: { value } }) => write(value)}
        />
        {form.files.length > 0 && (
          <ul className="flex flex-wrap gap-2 px-3 pb-2">
            {form.files.map((file) => (
              <li key={file.key} className="flex items-center rounded-lg bg-well pl-2.5 text-sm">
                {file.name}
                <button
                  type="button"
                  className="button quiet min-h-7"
                  aria-label={t("remove", { name: file.name })}
                  onClick={() => change({ files: form.files.filter((other) => other !== file) })}
                >
                  <X className="size-3.5" />
                </button>
              </li>
            ))}
          </ul>
        )}
        <div className="flex flex-wrap items-center gap-1.5 p-3 pt-0">
          <div role="radiogroup" aria-label={t("protocol")} className="flex flex-wrap rounded-lg bg-well p-0.5 text-sm">
            {offer.protocols.map(({ name: protocol, job, summary }) => (
              <label
                key={protocol}
                title={named("use", protocol, summary)}
                className="relative cursor-pointer rounded-md px-2 py-1 text-center sm:px-2.5 text-soft outline-accent has-checked:bg-card has-checked:font-medium has-checked:text-ink has-checked:shadow-xs has-focus-visible:outline-2"
              >
                <input
                  type="radio"
                  name="protocol"
                  className="absolute inset-0 size-full opacity-0"
                  checked={form.protocol === protocol}
                  onChange={() => change({ protocol, calibration: "" })}
                />
                <span className="block leading-tight">{named("job", job) || named("protocol", protocol)}</span>{" "}
                <span className="block text-xs leading-tight font-normal">{job && named("protocol", protocol)}</span>
              </label>
            ))}
          </div>
          <button
            type="button"
            className="button quiet"
            aria-label={t("attach")}
            title={t("attach")}
            onClick={() => picker.current?.click()}
          >
            <Paperclip className="size-4" />
          </button>
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={({ target }) => {
              attach.mutate([...(target.files ?? [])]);
              target.value = "";
            }}
          />
          <button type="button" className="button quiet" aria-expanded={open} onClick={() => setOpen(!open)}>
            <SlidersHorizontal className="size-4" />
            {t("options")}
          </button>
          <PrivateTick form={form} change={change} forced={parent?.private} />
          {form.noTools && <Badge>{t("withoutTools")}</Badge>}
          {form.panel && !form.models.length && <Badge>{form.panel}</Badge>}
          {form.calibration && <Badge>{form.calibration}</Badge>}
          {Boolean(budget) && <Badge>≤ {dollars(budget)}</Badge>}
          <button className="button primary ml-auto" disabled={busy}>
            {t(start.isPending ? "starting" : "start")}
          </button>
        </div>
      </div>
      <Problem error={attach.error} />
      {form.private && <PrivateNote />}
      {lost.length > 0 && (
        <Notice tone="warn">
          {t("filesLost", { names: lost.join(", "), count: lost.length })}
          <span className="mt-2 flex flex-wrap gap-2 text-ink">
            <button type="button" className="button" onClick={() => picker.current?.click()}>
              {t("chooseAgain")}
            </button>
            <button type="button" className="button" onClick={() => edit(() => ({ lost: [] }))}>
              {t("withoutFiles", { count: lost.length })}
            </button>
          </span>
        </Notice>
      )}
      {unreadable ? (
        <Notice tone="bad">{t("notANumber", { name: t(unreadable) })}</Notice>
      ) : (
        <Price price={price} form={form} change={change} following={Boolean(parent)} failure={failure} />
      )}
      {open && <Options offer={offer} question={question} form={form} change={change} />}
    </form>
  );
}
