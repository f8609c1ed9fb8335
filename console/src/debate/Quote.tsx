import { Check, X } from "lucide-react";
import { use, useState } from "react";

import type { Evidence, Reply } from "../api/types";
import { useWords } from "../text";
import { Badge } from "../ui/parts";
import { WebLink } from "../ui/Prose";
import { DebateContext } from "./context";

export type Quoted = Reply<"Quote">;

/** Inside its sentence; or, once it is `opened`, among the words around it in its source. */
export function Quote({ quote, opened = false }: { quote: Quoted; opened?: boolean }) {
  const { t } = useWords();
  const [open, setOpen] = useState(opened);
  const found = use(DebateContext).passages.find((one) => one.source === quote.source && one.quote === quote.key);
  const passage = quote.checked ? found : undefined;
  // The whole sentence comes first, since a passage may begin after the word that denies the quote.
  const longer = (sentence: string, around: string) => (around.length >= sentence.length ? around : sentence);
  const [before, words, after] =
    open && passage
      ? [
          longer(quote.before.replace(/^[“«]\s?/, ""), passage.before),
          passage.text,
          longer(quote.after.replace(/\s?[”»]$/, ""), passage.after),
        ]
      : [quote.before, quote.words, quote.after];
  return (
    <figure className={`space-y-1 border-l-2 pl-3 text-sm ${quote.checked ? "border-good" : "border-bad"}`}>
      <blockquote dir="auto" className="font-serif text-[0.95rem] wrap-anywhere text-soft">
        {before}
        <span className={before || after ? "rounded-sm bg-warn/15 box-decoration-clone text-ink" : "text-ink"}>
          {words}
        </span>
        {after}
      </blockquote>
      <figcaption className="flex flex-wrap items-center gap-x-2 gap-y-1 text-xs text-soft">
        <Badge tone={quote.checked ? "good" : "bad"}>
          {quote.checked ? <Check className="size-3" /> : <X className="size-3" />}
          {quote.mark}
        </Badge>
        <WebLink href={opened ? undefined : `#source-${quote.source}`}>{quote.citation}</WebLink> {quote.remark}
        {passage && !opened && (
          <button
            type="button"
            className="link min-h-6 print:hidden"
            aria-expanded={open}
            onClick={() => setOpen(!open)}
          >
            {t("passage")}
          </button>
        )}
      </figcaption>
    </figure>
  );
}

/** A turn's own, which is shown while the debate runs. */
export function TurnQuote({ evidence }: { evidence: Evidence }) {
  const { t } = useWords();
  const { source, quote, verified, page, line, before, after } = evidence;
  const place = page ? t(evidence.slide ? "slide" : "page", { page }) : line ? t("line", { line }) : "";
  const citation = `[${`${source} ${place}`.trim()}]`;
  const mark = t(evidence.ocr ? "checkedByOcr" : verified ? "checked" : "unverified");
  const shown = { mark, citation, source, before, after, remark: "", echo: false };
  return <Quote quote={{ ...shown, words: quote, key: quote, checked: verified }} />;
}
