// Stopping a batch, going on with it, and deleting it.
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useLocation } from "wouter";

import { api } from "../api/http";
import { refresh } from "../api/queries";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { DeleteButton } from "../ui/DeleteButton";
import { GoesAndStays } from "../ui/dialogs";
import { NumberField, numberOf } from "../ui/NumberField";
import { Problem } from "../ui/parts";
import type { Upload } from "./BatchList";
import { BatchPrice } from "./BatchPrice";

function useAction({ id }: Upload, action: "stop" | "resume") {
  return useMutation({
    mutationFn: (body: object) => api(`/uploads/${id}/${action}`, { body }),
    // The button that had the focus is about to go.
    onSuccess: () => document.querySelector("main")?.focus({ preventScroll: true }),
    onSettled: () => refresh("/uploads"),
  });
}

export function StopBatch({ upload }: { upload: Upload }) {
  const { t } = useWords();
  const stop = useAction(upload, "stop");
  return (
    <>
      <Problem error={stop.error} />
      <button
        className="button"
        disabled={stop.isPending || upload.status === "stopping"}
        onClick={() => stop.mutate({})}
      >
        {t("stop")}
      </button>
    </>
  );
}

/** Nothing shows if no row is left that could be asked. */
export function GoOn({ upload }: { upload: Upload }) {
  const { t, dollars } = useWords();
  const resume = useAction(upload, "resume");
  const [budget, setBudget] = useState("");
  const { data: rest, error } = useQuery({
    queryKey: ["the rest", upload.id, upload.answered],
    queryFn: () => api<Reply<"BatchEstimate">>(`/uploads/${upload.id}/estimate`),
    refetchOnWindowFocus: false,
  });
  if (!rest?.to_ask) return <Problem error={error} />;
  const enough = rest.suggested_budget_usd;
  return (
    <form
      className="card space-y-3"
      onSubmit={(event) => {
        event.preventDefault();
        resume.mutate({ budget: numberOf(budget) });
      }}
    >
      <BatchPrice estimate={rest} stale={false} onBudget={setBudget} />
      <Problem error={resume.error} />
      <div className="flex flex-wrap items-end gap-3">
        <NumberField
          label={t("newBudget")}
          placeholder={t("sameCap")}
          value={budget}
          onChange={({ target }) => setBudget(target.value)}
        />
        <button className="button primary" disabled={resume.isPending}>
          {t("askTheRest")}
        </button>
        <span className="py-2 text-sm text-soft">
          {t("resumeHint")} {upload.budget && enough && t("budgetEnough", { budget: dollars(enough) })}
        </span>
      </div>
    </form>
  );
}

export function DeleteBatch({ upload: { id, name } }: { upload: Upload }) {
  const { t } = useWords();
  const [, navigate] = useLocation();
  return (
    <DeleteButton path={`/uploads/${id}`} name={name} onDone={() => navigate("/batches")}>
      <p>{t("deleteSure", { name })}</p>
      <GoesAndStays
        goes={[t("goes.table"), t("goes.rows")]}
        stays={[t("stays.sharedRows"), t("stays.cost"), t("stays.elsewhere")]}
      />
    </DeleteButton>
  );
}
