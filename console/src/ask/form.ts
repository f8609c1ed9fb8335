// What the user has set for a new debate, and the request that it makes.
import type { NewDebate, Protocol } from "../api/types";
import { numberOf } from "../ui/NumberField";

export interface Attached {
  name: string;
  data: string;
  size: number;
  key: string;
}

const TYPED_CHARACTERS = 1500;

export const BLANK = {
  protocol: "debate" as Protocol,
  models: [] as string[],
  persona: {} as Record<string, string>,
  judges: [] as string[],
  files: [] as Attached[],
  judge: "",
  mode: "",
  rounds: "",
  level: "",
  passes: "",
  length: "",
  effort: "",
  choices: "",
  instructions: "",
  budget: "",
  calibration: "",
  minProbability: "",
  escalate: false,
  private: false,
  web: false,
  noTools: false,
  askUser: true,
};
export type Form = typeof BLANK;
export type Change = (changes: Partial<Form>) => void;

/** What is left blank, or belongs to another protocol, is left to the server. */
export function requestOf(question: string, form: Form, parent?: string): NewDebate {
  const persona = Object.entries(form.persona).filter(([model, text]) => text.trim() && form.models.includes(model));
  const own: Partial<Record<Protocol, object>> = {
    debate: {
      mode: form.mode,
      rounds: numberOf(form.rounds),
      persona: Object.fromEntries(persona),
      ask_user: form.askUser,
    },
    council: { level: form.level },
    hypothesis: { rounds: numberOf(form.rounds), choices: [], judge: form.judges, calibration: "" },
    research: { passes: numberOf(form.passes) },
    poll: {
      min_probability: numberOf(form.minProbability),
      escalate: form.escalate,
      ...(form.escalate ? { rounds: numberOf(form.rounds) } : { judge: "" }),
    },
  };
  const given = {
    question,
    follow_up: parent,
    protocol: form.protocol,
    models: form.models,
    judge: form.judge,
    length: form.length,
    effort: form.effort,
    choices: form.choices.split("\n").filter((choice) => choice.trim()),
    instructions: form.instructions,
    budget: numberOf(form.budget),
    calibration: form.calibration,
    private: form.private,
    no_tools: form.noTools,
    web: form.web && mayOpenTheWeb(question, form),
    attachments: form.files.map(({ name, data }) => ({ name, data })),
    ...own[form.protocol],
  };
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value !== "" && value !== undefined));
}

export function mayOpenTheWeb(question: string, form: Form) {
  const blitz = form.protocol === "debate" && form.mode === "blitz";
  const toolless = form.noTools || blitz || ["hypothesis", "poll"].includes(form.protocol);
  const pasted = [question, form.instructions].some((text) => text.length > TYPED_CHARACTERS || /\n/.test(text.trim()));
  return (form.files.length > 0 || pasted) && !form.private && !toolless;
}

/** The same for two forms that make the same request, without the weight of their files. */
export const signatureOf = (form: Form) => JSON.stringify({ ...form, files: form.files.map((file) => file.key) });

/** The field of the request that holds no number, if there is one. Sent, it would be taken for a blank. */
export function unreadableIn(form: Form) {
  const sent = requestOf("", form);
  const given = { budget: sent.budget, rounds: sent.rounds, passes: sent.passes, minProbability: sent.min_probability };
  return (Object.keys(given) as (keyof typeof given)[]).find((name) => Number.isNaN(given[name]));
}
