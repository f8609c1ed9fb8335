// What the user has set for a new debate, and the request that it makes.
import type { NewDebate, Protocol } from "../api/types";
import { numberOf } from "../ui/NumberField";
import { type Offer, ownOptions, protocolIn, takes } from "./protocols";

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
  own: {} as Record<string, string>,
  judges: [] as string[],
  files: [] as Attached[],
  judge: "",
  mode: "",
  rounds: "",
  level: "",
  passes: "",
  length: "",
  effort: "",
  panel: "",
  choices: "",
  schema: "",
  tolerance: "",
  instructions: "",
  budget: "",
  calibration: "",
  minProbability: "",
  askAll: false,
  trial: false,
  escalate: false,
  private: false,
  web: false,
  noTools: false,
  askUser: true,
};
export type Form = typeof BLANK;
export type Change = (changes: Partial<Form>) => void;

/** What is left blank, or belongs to another protocol, is left to the server. */
export function requestOf(offer: Offer, question: string, form: Form, parent?: string): NewDebate {
  const persona = Object.entries(form.persona).filter(([model, text]) => text.trim() && form.models.includes(model));
  const judged = isJudged(offer, form);
  const restricted = {
    mode: form.mode,
    rounds: judged ? numberOf(form.rounds) : undefined,
    persona: Object.fromEntries(persona),
    level: form.level,
    passes: numberOf(form.passes),
    min_probability: numberOf(form.minProbability),
    ask_all: form.askAll,
    escalate: form.escalate,
    schema: form.schema.trim(),
    tolerance: form.schema.trim() ? numberOf(form.tolerance) : undefined,
    choices: form.choices.split(form.choices.trim().includes("\n") ? "\n" : /[,;]/).filter((choice) => choice.trim()),
    calibration: form.calibration,
    web: form.web && mayOpenTheWeb(offer, question, form),
  };
  const own = ownOptions(offer, form.protocol).map(({ name, type }): [string, unknown] => {
    const typed = form.own[name] ?? "";
    if (type === "boolean") return [name, typed ? typed === "true" : undefined];
    return [name, type === "string" ? typed : Number.isNaN(numberOf(typed)) ? typed : numberOf(typed)];
  });
  const given = {
    question,
    follow_up: parent,
    protocol: form.protocol,
    models: form.models,
    panel: form.models.length ? "" : form.panel,
    judge: protocolIn(offer, form.protocol)?.hears_every_judge ? form.judges : judged ? form.judge : "",
    length: form.length,
    effort: form.effort,
    instructions: form.instructions,
    budget: numberOf(form.budget),
    private: form.private,
    no_tools: form.noTools,
    ask_user: mayAsk(offer, form) && form.askUser,
    attachments: form.files.map(({ name, data }) => ({ name, data })),
    ...Object.fromEntries(Object.entries(restricted).filter(([name]) => takes(offer, form.protocol, name))),
    ...Object.fromEntries(own),
  };
  return Object.fromEntries(Object.entries(given).filter(([, value]) => value !== "" && value !== undefined));
}

/** A protocol that may escalate has a judge and rounds only if it does. */
export const isJudged = (offer: Offer, form: Form) =>
  takes(offer, form.protocol, "escalate") ? form.escalate : protocolIn(offer, form.protocol)?.judged;

/** A review needs only its material. */
export const isComplete = (offer: Offer, question: string, form: Form) =>
  Boolean(question.trim()) || (form.files.length > 0 && protocolIn(offer, form.protocol)?.needs_question === false);

/** Only seats that debate in a mode put questions to the user. */
export const mayAsk = (offer: Offer, form: Form) => takes(offer, form.protocol, "mode");

export function mayOpenTheWeb(offer: Offer, question: string, form: Form) {
  const blitz = takes(offer, form.protocol, "mode") && form.mode === "blitz";
  const toolless = form.noTools || blitz || !takes(offer, form.protocol, "web");
  const pasted = [question, form.instructions].some((text) => text.length > TYPED_CHARACTERS || /\n/.test(text.trim()));
  return (form.files.length > 0 || pasted) && !form.private && !toolless;
}

/** The same for two forms that make the same request, without the weight of their files. */
export const signatureOf = (form: Form) => JSON.stringify({ ...form, files: form.files.map((file) => file.key) });

/** The field of the request that holds no number, if there is one. Sent, it would be taken for a blank. */
export function unreadableIn(offer: Offer, form: Form) {
  const sent = requestOf(offer, "", form);
  const { budget, rounds, passes, tolerance } = sent;
  const given = { budget, rounds, passes, tolerance, minProbability: sent.min_probability };
  return (Object.keys(given) as (keyof typeof given)[]).find((name) => Number.isNaN(given[name]));
}
