// Short names for the types that `npm run types` generates from the server's OpenAPI file.
import type { components } from "./schema";

/** A reply always holds its fields that have defaults. */
type Whole<T> = T extends (infer Item)[] ? Whole<Item>[] : T extends object ? { [K in keyof T]-?: Whole<T[K]> } : T;
export type Reply<Name extends keyof components["schemas"]> = Whole<components["schemas"][Name]>;

export type Debate = Reply<"Found">["debate"];
export type Verdict = NonNullable<Debate["verdict"]>;
export type Participant = Debate["participants"][number];
export type Turn = Debate["opening_turns"][number];
export type Source = Debate["sources"][number];
export type Evidence = Verdict["evidence"][number];
export type Protocol = Debate["protocol"];
export type Listed = Reply<"Listed">;
export type Model = Reply<"ModelRow">;
export type Identity = Reply<"Identity">;
export type NewDebate = Partial<components["schemas"]["NewDebate"]>;
export type StreamEvent = Reply<"Event">;
