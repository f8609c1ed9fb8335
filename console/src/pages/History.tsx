import { useSearchParams } from "wouter";

import { useApi } from "../api/queries";
import type { Reply } from "../api/types";
import { useOffer } from "../ask/protocols";
import { Delete } from "../debate/Delete";
import { useWords } from "../text";
import { DebateList } from "../ui/DebateList";
import { useSettled, useTitle } from "../ui/hooks";
import { Pending, Problem } from "../ui/parts";

const PAGE = "20";
const STATUSES = ["completed", "running", "paused", "created", "error", "cancelled", "interrupted"];

/** The search, the filters and the page are in the address, so that Back returns to them. */
export function History() {
  const { t, named } = useWords();
  const [params, setParams] = useSearchParams();
  const typed = params.get("q") ?? "";
  const cursors = params.getAll("after");
  useTitle(t("history"));

  const filters = {
    q: useSettled(typed, 250),
    status: params.get("status"),
    protocol: params.get("protocol"),
    owner: params.get("owner"),
    cursor: cursors.at(-1),
    limit: PAGE,
  };
  const path = `/debates?${new URLSearchParams(Object.entries(filters).filter((pair): pair is [string, string] => Boolean(pair[1])))}`;
  const query = useApi<Reply<"Page">>(path, { smooth: true });

  const go = (changes: Record<string, string>, pages: string[]) => {
    const wanted = Object.entries({ ...Object.fromEntries(params), ...changes }).filter(
      ([name, value]) => value && name !== "after",
    );
    setParams([...wanted, ...pages.map((cursor) => ["after", cursor])], { replace: "q" in changes });
  };
  const protocols = useOffer().data?.protocols.map(({ name }) => name) ?? [];
  const filter = (name: "status" | "protocol", all: string, values: string[]) => (
    <select
      aria-label={t(name)}
      className="input shrink-0 sm:w-52"
      value={params.get(name) ?? ""}
      onChange={(event) => go({ [name]: event.target.value }, [])}
    >
      <option value="">{all}</option>
      {values.map((value) => (
        <option key={value} value={value}>
          {named(name, value)}
        </option>
      ))}
    </select>
  );
  const page = query.data;
  const next = page?.next_cursor;
  return (
    <div className="space-y-4">
      <h1 className="title">{t("history")}</h1>
      <div role="search" className="grid grid-cols-2 gap-2 sm:flex">
        <input
          type="search"
          aria-label={t("search")}
          placeholder={t("search")}
          className="input col-span-2"
          maxLength={500}
          value={typed}
          onChange={({ target }) => go({ q: target.value }, [])}
        />
        {filter("status", t("anyStatus"), STATUSES)}
        {filter("protocol", t("anyProtocol"), protocols)}
      </div>
      {filters.owner && (
        <p className="flex items-center gap-3 text-sm">
          {t("debatesOf", { name: filters.owner })}
          <button className="button" onClick={() => go({ owner: "" }, [])}>
            {t("anyOwner")}
          </button>
        </p>
      )}
      {page ? <Problem error={query.error} /> : <Pending query={query} />}
      {page?.debates.length === 0 && <p className="py-8 text-center text-soft">{t("nothingFound")}</p>}
      {page && page.debates.length > 0 && (
        <DebateList
          debates={page.debates}
          action={({ id, question }) => <Delete id={id} question={question} onDone={() => void query.refetch()} />}
        />
      )}
      {page && (
        <div className="flex items-center gap-2">
          <p role="status" className="mr-auto text-sm text-soft">
            {t("debateCount", { count: page.total })}
          </p>
          <button className="button" disabled={!cursors.length} onClick={() => go({}, cursors.slice(0, -1))}>
            {t("newer")}
          </button>
          <button
            className="button"
            disabled={!next}
            onClick={() => next && !query.isPlaceholderData && go({}, [...cursors, next])}
          >
            {t("older")}
          </button>
        </div>
      )}
    </div>
  );
}
