// Handing a debate on: as a file, on paper, or through a read-only link.
import { useMutation } from "@tanstack/react-query";
import { Printer, Share2 } from "lucide-react";
import { useState } from "react";

import { api } from "../api/http";
import { cache, debatePath, useIdentity, useMay } from "../api/queries";
import type { Debate, Reply } from "../api/types";
import { useWords } from "../text";
import { Dialog } from "../ui/dialogs";
import { Downloads } from "../ui/Downloads";
import { Field, Problem, Section, Tick } from "../ui/parts";
import { Secret } from "../ui/Secret";
import { Links } from "./Links";
import { isReview } from "./reading";

const FORMATS = [
  ["docx", "docx", "Word"],
  ["html", "html", "HTML"],
  ["markdown", "md", "Markdown"],
  ["json", "json", "JSON"],
  ["sarif", "sarif", "SARIF"],
] as const;
const DAYS = [1, 7, 30, 365, 0];

export function Share({ debate }: { debate: Debate }) {
  const { t } = useWords();
  const [open, setOpen] = useState(false);
  return (
    <>
      <button className="button" onClick={() => setOpen(true)}>
        <Share2 className="size-4" />
        {t("share")}
      </button>
      <button className="button quiet" aria-label={t("print")} title={t("print")} onClick={() => print()}>
        <Printer className="size-4" />
      </button>
      {open && (
        <Dialog title={t("share")} onClose={() => setOpen(false)}>
          <Ways debate={debate} />
        </Dialog>
      )}
    </>
  );
}

function Ways({ debate }: { debate: Debate }) {
  const { t, code } = useWords();
  const [transcript, setTranscript] = useState(!debate.verdict);
  const words =
    debate.question
      .match(/[\p{L}\p{N}]{1,20}/gu)
      ?.slice(0, 6)
      .join("-")
      .toLowerCase() ?? "debate";
  const files = FORMATS.filter(([format]) => format !== "sarif" || (debate.verdict && isReview(debate))).map(
    ([format, suffix, label]) => ({
      label,
      path: `${debatePath(debate.id)}/export?format=${format}&report_only=${!transcript}&language=${code}`,
      name: `${words}-${debate.id.slice(0, 8)}.${suffix}`,
    }),
  );
  return (
    <>
      <div className="space-y-1">
        <Tick label={t("withTranscript")} value={transcript} onChange={setTranscript} />
        <p className="pl-6 text-xs text-soft">{t("alwaysShared")}</p>
      </div>
      <Section title={t("export")}>
        <Downloads label={t("export")} files={files} />
      </Section>
      {debate.verdict && (
        <Section title={t("link")}>
          <NewLink debate={debate} transcript={transcript} />
          <Links path={`${debatePath(debate.id)}/links`} />
        </Section>
      )}
    </>
  );
}

function NewLink({ debate, transcript }: { debate: Debate; transcript: boolean }) {
  const { t } = useWords();
  const [days, setDays] = useState(30);
  const [may, on] = [useMay("write"), useIdentity().data?.links];
  const path = `${debatePath(debate.id)}/links`;
  const create = useMutation({
    mutationFn: () => api<Reply<"NewLink">>(path, { body: { expires_in_days: days, transcript } }),
    onSuccess: () => cache.invalidateQueries({ queryKey: [path] }),
    gcTime: 0,
  });
  const refusal = debate.private ? "noLinkIfPrivate" : !on ? "linksOff" : !may && "noLinkForReaders";
  if (refusal) return <p className="text-sm text-soft">{t(refusal)}</p>;
  return (
    <>
      <p className="text-sm text-soft">{t("linkMeans")}</p>
      <div className="flex flex-wrap items-end gap-2">
        <Field label={t("expiry")}>
          {(id) => (
            <select id={id} className="input" value={days} onChange={({ target }) => setDays(Number(target.value))}>
              {DAYS.map((count) => (
                <option key={count} value={count}>
                  {count ? t("inDays", { count }) : t("never")}
                </option>
              ))}
            </select>
          )}
        </Field>
        <button className="button primary" onClick={() => create.isPending || create.mutate()}>
          {t("createLink")}
        </button>
      </div>
      <Problem error={create.error} />
      {create.data && (
        <Secret key={create.data.id} label={t("linkShownOnce")} value={location.origin + create.data.path} />
      )}
    </>
  );
}
