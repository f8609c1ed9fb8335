import type { Debate } from "../api/types";
import { useWords } from "../text";
import { LineChart, type Series } from "../ui/LineChart";
import { Section } from "../ui/parts";
import { campsOf, colourOf, nameOf, rankIn, statesConfidence, turnsOf } from "./reading";

// A line has its seat's camp's colour, so seats of one camp are told apart by their dashes.
const DASHES = [undefined, "6 3", "2 3", "9 3 2 3", "1 5"];

export function Charts({ debate }: { debate: Debate }) {
  const { t, number } = useWords();
  const { details, stats } = debate;
  if (!("stability_threshold" in details) || !stats.stability_history.length) return null;
  const camps = campsOf(debate);
  const confidence = debate.participants.map(({ id }, rank): Series => ({
    name: nameOf(debate.participants, id),
    colour: colourOf(rankIn(camps, id)),
    dash: DASHES[rank],
    points: turnsOf(debate)
      .filter((turn) => turn.participant_id === id && statesConfidence(turn))
      .map((turn) => [turn.round_number, turn.position?.confidence ?? 0]),
  }));
  const points = stats.stability_history.map(({ round, score }): [number, number] => [round, score]);
  return (
    <>
      <Section card title={t("confidenceChart")}>
        <LineChart label={t("confidenceChart")} series={confidence} top={100} format={number} />
        <ul className="flex flex-wrap gap-x-4 gap-y-1 text-xs text-soft">
          {confidence.map(({ name, colour, dash }) => (
            <li key={name} className="flex items-center gap-1.5">
              <svg aria-hidden width={24} height={4} className="shrink-0" style={{ color: colour }}>
                <line x2={24} y1={2} y2={2} stroke="currentColor" strokeWidth={2} strokeDasharray={dash} />
              </svg>
              {name}
            </li>
          ))}
        </ul>
      </Section>
      <Section card title={t("stabilityChart")}>
        <LineChart
          label={t("stabilityChart")}
          series={[{ name: t("stabilityChart"), colour: "var(--color-ink)", points }]}
          top={1}
          threshold={Number(details.stability_threshold)}
          format={number}
        />
        <p className="text-xs text-soft">{t("threshold")}</p>
      </Section>
    </>
  );
}
