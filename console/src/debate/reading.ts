// What the page reads off a Debate. Votes are the server's: before the verdict, camps are only a guide to colours.
import type { Debate, Participant, Turn } from "../api/types";

export const isLive = (status: string) => ["created", "running", "paused"].includes(status);

export const isDecided = ({ verdict, status }: Debate) => Boolean(verdict) && !isLive(status);

/** Whether each model has one seat, and they speak in rounds. */
export const isSeated = ({ participants }: Debate) => participants.every(({ role }) => role === "seat");

export const isUnjudged = ({ details }: Debate) => !details.judge || ("escalated" in details && !details.escalated);

export const holdsAVote = ({ protocol }: { protocol: string }) => !["review", "fuse"].includes(protocol);

export const draftOf = ({ data }: Turn) => (typeof data?.draft === "string" ? data.draft : undefined);

export const isReview = ({ protocol }: { protocol: string }) => protocol === "review";

/** A card that gave none is counted at 50, which nobody stated. */
export const statesConfidence = (turn: Turn) => turn.position !== null && !turn.flags.includes("no_confidence");

export const turnsOf = (debate: Debate) => [...debate.opening_turns, ...debate.rounds.flatMap((round) => round.turns)];

export function nameOf(participants: Participant[], id: string) {
  const seat = participants.find((one) => one.id === id);
  return seat ? (seat.role === "seat" ? seat.display_name : seat.persona_name) : id;
}

export const markOf = (seat: Participant) => seat.label || Array.from(seat.persona_name).slice(0, 2).join("");

export const colourOf = (rank: number | undefined) =>
  rank === undefined ? "var(--color-soft)" : `var(--color-camp-${rank % 5})`;

export const keyOf = (answer: string) =>
  answer
    .toLowerCase()
    .replace(/[\s.!]+$/, "")
    .trim();

export interface Camp {
  answer: string;
  members: string[];
  rank: number;
}

/** An answer keeps its colour for as long as someone holds it, and a new one takes the first that is free. */
export function campsOf(debate: Debate): Camp[] {
  const held = new Map<string, string>();
  const ranks = new Map<string, number>();
  const wording = new Map<string, string>();
  for (const { participant_id, position } of turnsOf(debate)) {
    if (!position) continue;
    const key = keyOf(position.answer);
    held.delete(participant_id);
    const taken = new Set([...held.values()].filter((other) => other !== key).map((other) => ranks.get(other)));
    const before = ranks.get(key);
    if (before === undefined || taken.has(before))
      ranks.set(key, [0, 1, 2, 3, 4].find((rank) => !taken.has(rank)) ?? 0);
    held.set(participant_id, key);
    wording.set(key, position.answer);
  }
  const counted = Object.entries(debate.verdict?.tally.camps ?? {});
  const guessed = [...new Set(held.values())].map((key): [string, string[]] => [
    wording.get(key) ?? key,
    [...held.keys()].filter((id) => held.get(id) === key),
  ]);
  return (counted.length ? counted : guessed)
    .map(([answer, members]) => ({ answer, members, rank: ranks.get(held.get(members[0] ?? "") ?? "") ?? 0 }))
    .sort((one, other) => other.members.length - one.members.length || one.rank - other.rank);
}

export const rankIn = (camps: Camp[], id: string) => camps.find((camp) => camp.members.includes(id))?.rank;

export function lastTurn(turns: Turn[], id: string) {
  return turns.findLast(
    (turn) => turn.participant_id === id && (turn.position ?? turn.error ?? (turn.content || turn.tool_calls.length)),
  );
}
