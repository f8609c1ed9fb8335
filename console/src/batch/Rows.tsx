import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useRef } from "react";
import { Link, useSearchParams } from "wouter";

import { api } from "../api/http";
import { useModelName } from "../api/queries";
import type { Reply } from "../api/types";
import { useWords } from "../text";
import { shortened } from "../ui/hooks";
import { Badge, Pending, Section } from "../ui/parts";
import type { Upload } from "./BatchList";

const PAGE = 50;

/** The order and the page are in the address, so that Back from a row's debate returns to them. */
export function Rows({ upload }: { upload: Upload }) {
  const { t } = useWords();
  const [params, setParams] = useSearchParams();
  const order = params.get("order") === "table" ? "table" : "doubt";
  const from = Math.max(0, Number(params.get("from")) || 0);
  const path = `/uploads/${upload.id}/rows?order=${order}&offset=${from}&limit=${PAGE}`;
  const query = useQuery({
    queryKey: [path, upload.answered, upload.failed, upload.status],
    queryFn: () => api<Reply<"UploadedRows">>(path),
    placeholderData: keepPreviousData,
    gcTime: 10_000,
  });
  const top = useRef<HTMLSelectElement>(null);
  const go = (to: number) => {
    setParams({ order, from: String(to) });
    top.current?.focus();
  };
  return (
    <Section title={t("rows")}>
      <select
        ref={top}
        aria-label={t("order")}
        className="input sm:w-64 print:hidden"
        value={order}
        onChange={({ target }) => setParams({ order: target.value })}
      >
        <option value="doubt">{t("byDoubt")}</option>
        <option value="table">{t("inOrder")}</option>
      </select>
      {!query.data && <Pending query={query} />}
      <ul className="card divide-y divide-line p-0 empty:hidden">
        {query.data?.rows.map((row) => (
          <Row key={row.number} row={row} columns={upload.columns} />
        ))}
      </ul>
      <div className="flex items-center gap-2">
        <p role="status" className="mr-auto text-sm text-soft">
          {t("rowsShown", { first: from + 1, last: Math.min(from + PAGE, upload.rows), total: upload.rows })}
        </p>
        <button className="button" disabled={!from} onClick={() => go(Math.max(0, from - PAGE))}>
          {t("previous")}
        </button>
        <button className="button" disabled={from + PAGE >= upload.rows} onClick={() => go(from + PAGE)}>
          {t("next")}
        </button>
      </div>
    </Section>
  );
}

function Row({ row, columns }: { row: Reply<"UploadedRow">; columns: string[] }) {
  const { t, named, percent } = useWords();
  const modelName = useModelName();
  const { number, agreement, probability, doubts } = row;
  const signs = [
    agreement !== null && t("agreement", { share: percent(agreement) }),
    probability !== null && t("probability", { share: percent(Math.floor(probability * 100) / 100) }),
  ];
  return (
    <li className="grid gap-x-6 gap-y-2 px-4 py-3 text-sm sm:grid-cols-[3fr_2fr]">
      <div className="flex min-w-0 gap-3">
        <span className="min-w-6 shrink-0 text-soft tabular-nums">{number}</span>
        <Pairs
          pairs={columns.map((name, rank) => [name, shortened(row.cells[rank] ?? "", 400)])}
          named={columns.length > 1}
        />
      </div>
      <div className="min-w-0 space-y-1 max-sm:pl-9">
        <div className="font-semibold">
          <Pairs
            pairs={Object.entries(row.answer)}
            named={!("answer" in row.answer) || Object.keys(row.answer).length > 1}
          />
        </div>
        {Object.entries(row.votes).map(([field, votes]) => (
          <p key={field} dir="auto" className="text-xs text-soft">
            {field !== "answer" && <strong className="mr-2 font-medium">{field}</strong>}
            {Object.entries(votes)
              .map(([seat, vote]) => t("said", { name: modelName(seat), answer: shortened(vote, 160) }))
              .join(" · ")}
          </p>
        ))}
        {row.error && row.asked && <p className="text-bad">{shortened(row.error, 300)}</p>}
        <p className="flex flex-wrap items-center gap-x-2 gap-y-1 text-xs text-soft">
          {!row.asked && t("notAsked")}
          {doubts.map((doubt) => (
            <Badge key={doubt} tone="warn">
              {named("doubt", doubt)}
            </Badge>
          ))}
          {signs.filter(Boolean).join(" · ")}
          {row.debate_id && (
            <Link href={`/debates/${row.debate_id}`} className="link" aria-label={t("whyOfRow", { number })}>
              {t("why")}
            </Link>
          )}
        </p>
      </div>
    </li>
  );
}

function Pairs({ pairs, named }: { pairs: [name: string, text: string][]; named: boolean }) {
  return (
    <div className="min-w-0">
      {pairs.map(([name, text]) => (
        <p key={name} dir="auto">
          {named && <span className="mr-2 text-xs font-normal text-soft">{name}</span>}
          {text || "–"}
        </p>
      ))}
    </div>
  );
}
