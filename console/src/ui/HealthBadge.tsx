import type { Reply } from "../api/types";
import { useWords } from "../text";
import { Badge, type Tone } from "./parts";

const TONES: Record<string, Tone> = { ok: "good", unsteady: "warn", error: "bad", refused: "bad", unreachable: "bad" };

/** Green takes a real call that worked. With a `model`, it is that model's own health. */
export function HealthBadge({ health, model }: { health: Reply<"ProviderHealth">; model?: string }) {
  const untried = health.status === "ok" && !health.last_call_at;
  const status = model && model in health.failing ? "error" : untried ? "untried" : health.status;
  return <Badge tone={TONES[status]}>{useWords().named("health", status)}</Badge>;
}
