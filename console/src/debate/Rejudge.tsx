// Has another model judge the same transcript.
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useLocation } from "wouter";

import { api } from "../api/http";
import { debatePath, useModels } from "../api/queries";
import type { Debate, Reply } from "../api/types";
import { protocolIn, useOffer } from "../ask/protocols";
import { useWords } from "../text";
import { Field, Problem, Section } from "../ui/parts";

export function Rejudge({ debate }: { debate: Debate }) {
  const { t } = useWords();
  const [, navigate] = useLocation();
  const [judge, setJudge] = useState("");
  const offer = useOffer().data;
  const able = useModels().data?.models.filter((one) => one.ready && !(debate.private && one.residency === "cloud"));
  const start = useMutation({
    mutationFn: () => api<Reply<"Changed">>(`${debatePath(debate.id)}/rejudge`, { body: { judge } }),
    onSuccess: ({ debate_id }) => navigate(`/debates/${debate_id}`),
  });
  const judged = debate.verdict?.synthesizer_model && !("imported" in debate.metadata);
  if (!judged || !offer || !protocolIn(offer, debate.protocol)?.can_be_rejudged) return null;
  return (
    <Section title={t("rejudge")}>
      <form
        className="flex flex-wrap items-end gap-3"
        onSubmit={(event) => {
          event.preventDefault();
          start.mutate();
        }}
      >
        <Field label={t("newJudge")}>
          {(id) => (
            <select id={id} className="input" required value={judge} onChange={({ target }) => setJudge(target.value)}>
              <option />
              {able?.map((model) => (
                <option key={model.id} value={model.id}>
                  {model.display_name}
                </option>
              ))}
            </select>
          )}
        </Field>
        <button className="button" disabled={start.isPending}>
          {t("rejudge")}
        </button>
        <span className="py-2 text-sm text-soft">{t("rejudgeHint")}</span>
      </form>
      <Problem error={start.error} />
    </Section>
  );
}
