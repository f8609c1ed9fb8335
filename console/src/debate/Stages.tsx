import { Check } from "lucide-react";

import type { Debate } from "../api/types";
import { useWords } from "../text";
import type { Live } from "./useLive";

function withReading({ phase, sources }: Debate, planned: string[]) {
  if (phase !== "reading" && !sources.some((source) => source.coverage === "notes")) return planned;
  const at = planned.indexOf("routing") + 1;
  return [...planned.slice(0, at), "reading", ...planned.slice(at)];
}

export function Stages({
  debate,
  planned,
  sections,
}: {
  debate: Debate;
  planned: string[];
  sections: Live["sections"];
}) {
  const { t, named } = useWords();
  const stages = withReading(debate, planned);
  const at = debate.status === "created" ? -1 : stages.indexOf(debate.phase);
  const { details, rounds } = debate;
  const further: Record<string, string | false | null> = {
    reading: sections && t("sections", { done: Math.min(sections.done, sections.total), total: sections.total }),
    opening:
      "parts" in details && Number(details.parts) > 0 && `${Number(details.parts_read)}/${Number(details.parts)}`,
    debate: "max_rounds" in details && `${rounds.length}/${Math.max(rounds.length, Number(details.max_rounds))}`,
  };
  return (
    <div className="flex flex-wrap items-center gap-x-4 gap-y-2 text-sm">
      <ol aria-label={t("stages")} className="flex flex-wrap gap-1.5">
        {stages.map((stage, rank) => (
          <li
            key={stage}
            aria-current={rank === at ? "step" : undefined}
            className="flex items-center gap-1 rounded-full border border-line px-2.5 py-1 text-soft aria-[current]:border-accent aria-[current]:bg-accent aria-[current]:text-on-accent"
          >
            {rank < at && <Check className="size-3.5 text-good" />}
            {named(`phase.${debate.protocol}`, stage, named("phase", stage))}
            {rank === at && further[stage] && ` · ${further[stage]}`}
          </li>
        ))}
      </ol>
      {"max_passes" in details && rounds.length > 0 && (
        <span className="text-soft">
          {t("pass", { number: rounds.length })}/{Number(details.max_passes)}
        </span>
      )}
    </div>
  );
}
