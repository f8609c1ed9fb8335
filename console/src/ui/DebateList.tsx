import type { ReactNode } from "react";
import { Link } from "wouter";

import { useIdentity } from "../api/queries";
import type { Listed } from "../api/types";
import { holdsAVote } from "../debate/reading";
import { useWords } from "../text";
import { shortened } from "./hooks";
import { Badge, StatusBadge } from "./parts";

export function DebateList({ debates, action }: { debates: Listed[]; action?: (debate: Listed) => ReactNode }) {
  const { t, named, answerOf, dollars, date } = useWords();
  const me = useIdentity().data?.client_name;
  return (
    <ul className="card divide-y divide-line p-0">
      {debates.map((debate) => {
        const { id, verdict, cost_usd, owner } = debate;
        const facts = [
          named("protocol", debate.protocol),
          date(debate.created_at),
          cost_usd === null ? t("priceUnknown") : dollars(cost_usd),
          owner !== me && owner,
        ];
        return (
          <li
            key={id}
            className="relative flex items-start gap-2 px-4 py-3 first:rounded-t-xl last:rounded-b-xl hover:bg-well/50"
          >
            <div className="min-w-0 grow space-y-1">
              <Link href={`/debates/${id}`} dir="auto" className="block after:absolute after:inset-0">
                {shortened(debate.question, 160)}
              </Link>
              <p className="flex flex-wrap items-center gap-x-2 gap-y-1 text-sm">
                {verdict?.answer && (
                  <strong className="font-semibold">{shortened(answerOf(debate.protocol, verdict.answer), 80)}</strong>
                )}
                {!verdict && <StatusBadge status={debate.status} />}
                {verdict && holdsAVote(debate) && debate.protocol !== "hypothesis" && (
                  <Badge>{verdict.overruled_vote ? t("overruled") : named("type", verdict.type)}</Badge>
                )}
                {verdict?.caveat && <Badge tone="warn">{t("withCaveat")}</Badge>}
                <span className="text-xs text-soft">{facts.filter(Boolean).join(" · ")}</span>
              </p>
            </div>
            <div className="relative">{action?.(debate)}</div>
          </li>
        );
      })}
    </ul>
  );
}
