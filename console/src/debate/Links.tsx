import { useMutation } from "@tanstack/react-query";
import { Link } from "wouter";

import { api } from "../api/http";
import { useApi, useMay } from "../api/queries";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { shortened } from "../ui/hooks";
import { Problem } from "../ui/parts";

/** The read-only links that still work. Those of several debates are each `titled` by their question. */
export function Links({ path, titled }: { path: string; titled?: boolean }) {
  const { t, date } = useWords();
  const query = useApi<Reply<"LinkList">>(path);
  const may = useMay("write");
  const revoke = useMutation({
    mutationFn: (id: string) => api(`/links/${id}`, { method: "DELETE" }),
    onSettled: () => query.refetch(),
  });
  const links = query.data?.links;
  return (
    <>
      <Problem error={query.error ?? revoke.error} />
      {titled && links?.length === 0 && <p className="text-sm text-soft">{t("noLinks")}</p>}
      <ul aria-label={t("links")} className="card divide-y divide-line p-0 text-sm empty:hidden">
        {links?.map(({ id, debate_id, question, created_by, created_at, expires_at, transcript }) => (
          <li key={id} className="flex items-center gap-3 px-3 py-2">
            <div className="min-w-0 grow">
              {titled && (
                <Link href={`/debates/${debate_id}`} dir="auto" className="link block">
                  {shortened(question, 120)}
                </Link>
              )}
              {[t(transcript ? "linkWithTranscript" : "linkToReport"), created_by, date(created_at)]
                .filter(Boolean)
                .join(" · ")}
              <span className="block text-xs text-soft">
                {expires_at ? t("linkUntil", { time: date(expires_at) }) : t("linkForEver")}
              </span>
            </div>
            {may && (
              <button
                className="button"
                aria-label={t("revokeLink", { time: date(created_at) })}
                onClick={() => revoke.mutate(id)}
              >
                {t("revoke")}
              </button>
            )}
          </li>
        ))}
      </ul>
    </>
  );
}
