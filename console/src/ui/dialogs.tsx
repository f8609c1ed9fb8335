import { X } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef } from "react";

import { useWords } from "../text";

interface Props {
  title: string;
  onClose: () => void;
  children: ReactNode;
}

function useModal() {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLInputElement>("[data-first]")?.focus();
  }, []);
  return dialog;
}

export function Dialog({ title, onClose, children }: Props) {
  const [dialog, id, { t }] = [useModal(), useId(), useWords()];
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose} className="card modal max-w-xl">
      <form method="dialog" className="mb-3 flex items-center justify-between gap-2">
        <h2 id={id} className="title text-xl">
          {title}
        </h2>
        <button className="button quiet" aria-label={t("close")}>
          <X className="size-4" />
        </button>
      </form>
      <div className="space-y-5">{children}</div>
    </dialog>
  );
}

/** `title` is also its button. The harmless one has the focus. */
export function Confirm({ title, onYes, onClose, children }: Props & { onYes: () => void }) {
  const [dialog, { t }] = [useModal(), useWords()];
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose} className="card modal max-w-md">
      <form method="dialog" className="space-y-4">
        {children}
        <div className="flex justify-end gap-2">
          <button className="button">{t("keep")}</button>
          <button className="button border-bad text-bad" onClick={onYes}>
            {title}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** What a deletion removes, and what it leaves. */
export function GoesAndStays({ goes, stays }: Record<"goes" | "stays", (string | false)[]>) {
  const { t } = useWords();
  return (
    [
      ["goes", goes],
      ["stays", stays],
    ] as const
  ).map(([name, lines]) => (
    <div key={name} className="space-y-1 text-sm">
      <h3 className="heading">{t(name)}</h3>
      <ul className="list-disc space-y-1 pl-5">
        {lines.filter(Boolean).map((line) => (
          <li key={String(line)}>{line}</li>
        ))}
      </ul>
    </div>
  ));
}
