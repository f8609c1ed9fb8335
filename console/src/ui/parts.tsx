// The small pieces that every page is made of.
import { CircleAlert, TriangleAlert } from "lucide-react";
import { type ReactNode, useId, useState } from "react";

import { ApiError } from "../api/http";
import { useWords } from "../text";
import { usePrinting } from "./printing";

const TONES = {
  plain: "bg-well text-soft",
  accent: "bg-accent/12 text-accent",
  good: "bg-good/10 text-good",
  warn: "bg-warn/10 text-warn",
  bad: "bg-bad/10 text-bad",
};
export type Tone = keyof typeof TONES;

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  const shape = "inline-flex items-center gap-1 rounded-full px-2 py-0.5 text-xs font-medium whitespace-nowrap";
  return <span className={`${shape} ${TONES[tone]}`}>{children}</span>;
}

const STATUS_TONES: Record<string, Tone> = { running: "accent", paused: "warn", error: "bad" };

export function StatusBadge({ status }: { status: string }) {
  return <Badge tone={STATUS_TONES[status]}>{useWords().named("status", status)}</Badge>;
}

export function Notice({ tone, children }: { tone: "warn" | "bad"; children: ReactNode }) {
  const Icon = tone === "bad" ? CircleAlert : TriangleAlert;
  return (
    <div role={tone === "bad" ? "alert" : "status"} className={`flex gap-2 rounded-lg p-3 text-sm ${TONES[tone]}`}>
      <Icon className="mt-0.5 size-4 shrink-0" />
      <div className="min-w-0 wrap-anywhere">{children}</div>
    </div>
  );
}

export function Problem({ error }: { error: Error | null }) {
  const { t } = useWords();
  if (!error) return null;
  return <Notice tone="bad">{error instanceof ApiError && !error.status ? t("unreachable") : error.message}</Notice>;
}

/** What stands in for data that has not come. */
export function Pending({ query }: { query: { error: Error | null; refetch: () => unknown } }) {
  const { t } = useWords();
  if (!query.error) return <p className="py-6 text-center text-sm text-soft">{t("loading")}</p>;
  return (
    <div className="space-y-3">
      <Problem error={query.error} />
      <button className="button" onClick={() => void query.refetch()}>
        {t("retry")}
      </button>
    </div>
  );
}

export function Section({ title, card, children }: { title: string; card?: boolean; children: ReactNode }) {
  const id = useId();
  return (
    <section aria-labelledby={id} className={`min-w-0 space-y-2.5 ${card ? "card" : ""}`}>
      <h2 id={id} className="heading">
        {title}
      </h2>
      {children}
    </section>
  );
}

/** Its content is made only once it is opened or printed, unless it is `eager`, so that a link can lead into it. */
export function Folded({ title, eager, children }: { title: string; eager?: boolean; children: ReactNode }) {
  const [open, setOpen] = useState(false);
  const printing = usePrinting();
  return (
    <details open={open || printing} onToggle={(event) => printing || setOpen(event.currentTarget.open)}>
      <summary className="py-0.5 text-sm text-soft hover:text-ink">{title}</summary>
      {(open || printing || eager) && <div className="space-y-3 pt-2">{children}</div>}
    </details>
  );
}

export function Field({ label, children }: { label: string; children: (id: string) => ReactNode }) {
  const id = useId();
  return (
    <div className="min-w-0 space-y-1">
      <label htmlFor={id} className="block text-sm font-medium">
        {label}
      </label>
      {children(id)}
    </div>
  );
}

export function Tick({ label, value, onChange }: { label: string; value: boolean; onChange: (on: boolean) => void }) {
  return (
    <label className="flex gap-2 text-sm">
      <input
        type="checkbox"
        className="mt-0.5 size-4 shrink-0"
        checked={value}
        onChange={(e) => onChange(e.target.checked)}
      />
      {label}
    </label>
  );
}

interface TableProps {
  label: string;
  columns: string[];
  /** From which column on it holds figures. */
  figures?: number;
  children: ReactNode;
}

export function Table({ label, columns, figures = Infinity, children }: TableProps) {
  return (
    <div role="group" aria-label={label} tabIndex={0} className="card scrolls relative p-0">
      <table className="sheet">
        <thead>
          <tr>
            {columns.map((column, rank) => (
              <th key={rank} className={rank >= figures ? "text-right" : ""}>
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Figures({ figures }: { figures: [name: string, value: string, note?: string][] }) {
  return (
    <dl className="grid grid-cols-2 gap-3 lg:grid-cols-4">
      {figures.map(([name, value, note]) => (
        <div key={name} className="card">
          <dt className="text-sm text-soft">{name}</dt>
          <dd className="font-serif text-2xl sm:text-3xl">{value}</dd>
          <dd className="text-xs text-soft">{note}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A share from 0 to 1. Its figure stands beside it in words. */
export function Meter({ share, full }: { share: number; full?: boolean }) {
  return (
    <div aria-hidden className="h-1.5 overflow-hidden rounded-full bg-line">
      <div className={`h-full ${full ? "bg-bad" : "bg-accent"}`} style={{ width: `${Math.min(1, share) * 100}%` }} />
    </div>
  );
}
