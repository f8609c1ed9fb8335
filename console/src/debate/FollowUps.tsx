import { CornerDownRight } from "lucide-react";
import { Link } from "wouter";

import { useApi } from "../api/queries";
import type { Debate, Reply } from "../api/types";
import { useWords } from "../text";
import { shortened } from "../ui/hooks";
import { StatusBadge } from "../ui/parts";

/** New verdicts on its transcript are among them. */
export const useFollowUps = (id: string) => useApi<Reply<"Page">>(`/debates?parent=${id}&limit=1000`);

export function FollowUps({ debate }: { debate: Debate }) {
  const { t, answerOf } = useWords();
  const later = useFollowUps(debate.id).data?.debates.toReversed() ?? [];
  if (!later.length) return null;
  return (
    <ul aria-label={t("followUps")} className="max-h-28 space-y-1 overflow-y-auto p-0.5 text-sm print:max-h-none">
      {later.map(({ id, question, protocol, status, verdict }) => (
        <li key={id} className="flex gap-1.5 text-soft">
          <CornerDownRight className="mt-0.5 size-4 shrink-0" />
          <span>
            <Link href={`/debates/${id}`} dir="auto" className="link">
              {question === debate.question ? t("askedAgain") : shortened(question, 120)}
            </Link>{" "}
            {verdict ? shortened(answerOf(protocol, verdict.answer ?? ""), 60) : <StatusBadge status={status} />}
          </span>
        </li>
      ))}
    </ul>
  );
}
