import { useInfiniteQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "wouter";

import { api } from "../api/http";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { useSettled } from "../ui/hooks";
import { Badge, Pending } from "../ui/parts";

export function Failures() {
  const { t, named, date } = useWords();
  const [typed, setTyped] = useState("");
  const path = `/failures?q=${encodeURIComponent(useSettled(typed, 250))}`;
  const query = useInfiniteQuery({
    queryKey: [path],
    queryFn: ({ pageParam }) => api<Reply<"Faults">>(pageParam ? `${path}&cursor=${pageParam}` : path),
    initialPageParam: 0,
    getNextPageParam: (page) => page.next_cursor,
    refetchInterval: 10_000,
  });
  const failures = query.data?.pages.flatMap((page) => page.failures);
  return (
    <>
      <input
        type="search"
        aria-label={t("searchFailures")}
        placeholder={t("searchFailures")}
        className="input"
        maxLength={500}
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
      />
      {!failures && <Pending query={query} />}
      {failures?.length === 0 && <p className="py-8 text-center text-soft">{t("noFailure")}</p>}
      <ul aria-label={t("failures")} className="card divide-y divide-line p-0 text-sm empty:hidden">
        {failures?.map(({ id, at, kind, debate_id, owner, model, message }) => (
          <li key={id} className="space-y-1 px-4 py-3">
            <p className="flex flex-wrap items-center gap-x-2 gap-y-1 text-xs text-soft">
              <Badge tone={kind === "debate" ? "bad" : "warn"}>{named("failure", kind)}</Badge>
              {[date(at), model, owner].filter(Boolean).join(" · ")}
              <Link href={`/debates/${debate_id}`} className="link font-mono">
                {debate_id.slice(0, 8)}
              </Link>
            </p>
            <p dir="auto">{message}</p>
          </li>
        ))}
      </ul>
      {query.hasNextPage && (
        <button className="button" onClick={() => void query.fetchNextPage()}>
          {t("older")}
        </button>
      )}
    </>
  );
}
