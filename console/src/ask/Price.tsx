// What the debate would cost and who would sit, before it is started.
import { keepPreviousData, useQuery } from "@tanstack/react-query";

import { api } from "../api/http";
import { useBudgetLeft } from "../api/queries";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { Failing } from "../ui/Failing";
import { useSettled } from "../ui/hooks";
import { Notice, Problem } from "../ui/parts";
import { type Change, type Form, isComplete, requestOf, signatureOf, unreadableIn } from "./form";
import { type Offer, protocolIn } from "./protocols";

/** A few more words hardly change the price, and each estimate sends the files again. */
const CHARACTERS_A_STEP = 200;

export function usePrice(offer: Offer, question: string, form: Form, parent?: string) {
  const steps = Math.ceil(question.trim().length / CHARACTERS_A_STEP) || Number(isComplete(offer, question, form));
  const alone = protocolIn(offer, form.protocol)?.seated && form.models.length === 1 && !form.own.samples;
  const wanted = `${steps} ${question.trim().includes("\n")} ${signatureOf(form)}`;
  const asked = steps > 0 && !alone && !unreadableIn(offer, form);
  const settled = useSettled(wanted, 500);
  const { data, error, isPlaceholderData } = useQuery({
    queryKey: ["estimate", parent, settled],
    queryFn: () => api<Reply<"Estimate">>("/debates/estimate", { body: requestOf(offer, question, form, parent) }),
    enabled: asked && settled === wanted,
    placeholderData: keepPreviousData,
    refetchOnWindowFocus: false,
    retry: false,
    gcTime: 0,
  });
  const stale = isPlaceholderData || settled !== wanted;
  return { data, error, steps, alone, stale, awaited: asked && (stale || !(data ?? error)) };
}

interface Props {
  price: ReturnType<typeof usePrice>;
  form: Form;
  change: Change;
  following: boolean;
  failure: Error | null;
}

export function Price({ price: { data, error, steps, alone, stale }, form, change, following, failure }: Props) {
  const { t, named, dollars } = useWords();
  const left = useBudgetLeft();
  if (alone && !failure) return <p className="px-1 text-sm text-soft">{t("oneMore")}</p>;
  if (failure ?? (steps && error)) return <Problem error={failure ?? error} />;
  if (!data || !steps)
    return (
      <p className="px-1 text-sm text-soft">
        {following ? t("priceHint") : `${named("use", form.protocol, "")} ${t("priceHint")}`}
      </p>
    );

  const { cost_usd: cost } = data.expected;
  const limit = data.spending_limit_usd;
  const calls = t("calls", { count: data.expected.calls });
  const panel = [...new Set(data.participants.map((seat) => seat.display_name))].join(", ");
  const notes = [
    cost &&
      (limit && limit < (data.worst.cost_usd ?? 0)
        ? t("stopsAt", { cost: dollars(limit) })
        : t("atWorst", { cost: dollars(data.worst.cost_usd) })),
    panel,
    data.tools.includes("web_search") ? t("maySearch") : "",
  ];
  return (
    <div className="space-y-2" aria-busy={stale}>
      <p role="status" className="px-1 text-sm text-soft">
        <strong className="font-medium text-ink">
          {t(cost === null ? "priceNone" : cost ? "price" : "priceFree", { cost: dollars(cost), calls })}
        </strong>
        {notes.filter(Boolean).map((note) => ` · ${note}`)}
      </p>
      {data.sources.length > 0 && (
        <p className="px-1 text-sm text-soft">
          {t("seenBy", { names: data.recipients.map((model) => model.display_name).join(", ") })}
        </p>
      )}
      <Failing models={data.recipients.map(({ id }) => id)} />
      {left !== null && left < (data.minimum_budget_usd ?? 0) && (
        <Notice tone="warn">{t("budgetTooLow", { left: dollars(left) })}</Notice>
      )}
      {data.over_limit && (
        <Notice tone="warn">
          {t("overLimit", { limit: dollars(data.spending_limit_usd) })}{" "}
          {data.suggested_budget_usd && (
            <button
              type="button"
              className="button"
              onClick={() => change({ budget: String(data.suggested_budget_usd) })}
            >
              {t("allowBudget", { budget: dollars(data.suggested_budget_usd) })}
            </button>
          )}
        </Notice>
      )}
      {data.downloads.length > 0 && (
        <Notice tone="warn">
          {t("mustDownload")} <code>hemicycle models pull {data.downloads.map(({ model }) => model).join(" ")}</code>
        </Notice>
      )}
      <ul className="space-y-1 px-1 text-sm text-soft">
        {data.warnings.map((warning) => (
          <li key={warning.code}>{warning.message}</li>
        ))}
      </ul>
    </div>
  );
}
