import { useQuery } from "@tanstack/react-query";
import { Table2 } from "lucide-react";

import { api } from "../api/http";
import type { Reply } from "../api/types";
import type { Attached } from "../ask/form";
import { useWords } from "../text";
import { shortened } from "../ui/hooks";
import { Problem } from "../ui/parts";

interface Props {
  table?: Attached;
  /** With its question, which can tell one sheet of a workbook from the others. */
  read: boolean;
  onFile: (file: File) => void;
  onColumn: (name: string) => void;
}

/** It shows the first rows as the server reads them, so that a wrong header is seen before anything is paid. */
export function TablePicker({ table, read, onFile, onColumn }: Props) {
  const { t } = useWords();
  const { data, error } = useQuery({
    queryKey: ["preview", table?.key],
    queryFn: () =>
      api<Reply<"Preview">>("/uploads/preview", { body: { table: { name: table?.name, data: table?.data } } }),
    enabled: Boolean(table),
    staleTime: Infinity,
    retry: false,
  });
  return (
    <div className="space-y-3">
      <label className="relative flex cursor-pointer items-center gap-3 rounded-lg border border-dashed border-edge p-4 outline-accent hover:bg-well has-focus-visible:outline-2">
        <Table2 className="size-5 shrink-0 text-soft" />
        <span className="min-w-0 wrap-anywhere">
          <span className="block font-medium">{table?.name ?? t("chooseTable")}</span>
          <span className="text-sm text-soft">{data ? t("tableRead", { count: data.rows }) : t("tableKinds")}</span>
        </span>
        <input
          type="file"
          className="absolute inset-0 size-full cursor-pointer opacity-0"
          onDrop={(event) => event.stopPropagation()}
          onDragOver={(event) => event.stopPropagation()}
          onChange={({ target }) => {
            if (target.files?.[0]) onFile(target.files[0]);
            target.value = "";
          }}
        />
      </label>
      <Problem error={read ? null : error} />
      {data && (
        <div role="group" aria-label={t("firstRows")} className="scrolls rounded-lg border border-line">
          <table className="sheet">
            <thead>
              <tr>
                {data.columns.map((name) => (
                  <th key={name}>
                    <button
                      type="button"
                      className="button min-h-7 px-2 font-mono text-xs text-accent"
                      aria-label={t("insertColumn", { name })}
                      onClick={() => onColumn(name)}
                    >
                      {`{${shortened(name, 40)}}`}
                    </button>
                  </th>
                ))}
              </tr>
            </thead>
            <tbody className="text-soft">
              {data.first_rows.map((cells, rank) => (
                <tr key={rank}>
                  {cells.map((cell, column) => (
                    <td key={column} dir="auto" className={cell.length > 30 ? "min-w-56" : "whitespace-nowrap"}>
                      {shortened(cell, 100)}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </div>
  );
}
