import { Check, X } from "lucide-react";

import type { Evidence, Reply } from "../api/types";
import { useWords } from "../text";
import { Badge } from "../ui/parts";

/** With its `passage`, the quote is shown among the words around it in its source. */
export function Quote({
  quote,
  passage,
  underItsSource,
}: {
  quote: Evidence;
  passage?: Reply<"Passage">;
  underItsSource?: boolean;
}) {
  const { t } = useWords();
  // The quote's whole sentence comes first, since a passage may begin after the word that denies it.
  const longer = (sentence: string, around = "") => (around.length > sentence.length ? around : sentence);
  const [before, after] = [longer(quote.before, passage?.before), longer(quote.after, passage?.after)];
  const place = quote.page
    ? t(quote.slide ? "slide" : "page", { page: quote.page })
    : quote.line
      ? t("line", { line: quote.line })
      : "";
  return (
    <figure className={`space-y-1 border-l-2 pl-3 text-sm ${quote.verified ? "border-good" : "border-bad"}`}>
      <blockquote dir="auto" className="font-serif text-[0.95rem] wrap-anywhere text-soft">
        {before}
        <span
          className={
            (passage ?? (before || after)) ? "rounded-sm bg-warn/15 box-decoration-clone text-ink" : "text-ink"
          }
        >
          {passage?.text ?? quote.quote}
        </span>
        {after}
      </blockquote>
      <figcaption className="flex flex-wrap items-center gap-2 text-xs text-soft">
        <Badge tone={quote.verified ? "good" : "bad"}>
          {quote.verified ? <Check className="size-3" /> : <X className="size-3" />}
          {t(quote.ocr ? "checkedByOcr" : quote.verified ? "checked" : "unverified")}
        </Badge>
        {[underItsSource ? "" : quote.source, place].filter(Boolean).join(", ")}
      </figcaption>
    </figure>
  );
}
