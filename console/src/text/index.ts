import { language, useKept } from "../kept";
import { asking } from "./asking";
import { batching } from "./batching";
import { common } from "./common";
import { debating } from "./debating";
import { managing } from "./managing";
import { sharing } from "./sharing";

/** Each phrase is a pair, English then French, so that neither can be missing. `a|b` is one and many of `{count}`. */
const phrases = { ...common, ...asking, ...batching, ...debating, ...managing, ...sharing } satisfies Record<
  string,
  readonly [string, string]
>;

export type Phrase = keyof typeof phrases;
type Values = Record<string, string | number>;

function wordsIn(code: "en" | "fr") {
  const plural = new Intl.PluralRules(code);
  const number = new Intl.NumberFormat(code, { maximumFractionDigits: 2 });
  const dates = new Intl.DateTimeFormat(code, { dateStyle: "medium", timeStyle: "short" });

  function t(key: Phrase, values: Values = {}) {
    const forms = phrases[key][code === "fr" ? 1 : 0].split("|");
    const form = forms[plural.select(Number(values.count)) === "one" ? 0 : forms.length - 1] ?? "";
    const spaced = code === "fr" ? form.replace(/ ([:;?»%])/g, "\u00a0$1").replaceAll("« ", "«\u00a0") : form;
    return spaced.replace(/\{(\w+)\}/g, (_, name: string) => {
      const value = values[name] ?? "";
      return typeof value === "number" ? number.format(value) : value;
    });
  }

  /** For a value of an enum, which a newer server may extend. */
  const named = (kind: string, value: string, otherwise = value) =>
    `${kind}.${value}` in phrases ? t(`${kind}.${value}` as Phrase) : otherwise;

  return {
    code,
    t,
    named,
    /** Some protocols store their answers as codes. */
    answerOf: (protocol: string, answer: string) => named(`answer.${protocol}`, answer),
    percent: (share: number) => share.toLocaleString(code, { style: "percent" }),
    number: (value: number) => number.format(value),
    date: (moment: string | number) => dates.format(new Date(moment)),
    /** Spending goes by days and months in UTC. */
    day: (day: string) => new Date(day).toLocaleDateString(code, { day: "numeric", month: "short", timeZone: "UTC" }),
    month: (month: string) =>
      new Date(month).toLocaleDateString(code, { month: "long", year: "numeric", timeZone: "UTC" }),
    seconds: (ms: number) =>
      ms < 90_000 ? `${number.format(Math.round(ms / 100) / 10)} s` : `${Math.round(ms / 60_000)} min`,
    dollars: (amount: number | null | undefined) => {
      if (amount === null || amount === undefined) return t("unknownPrice");
      const maximumFractionDigits = amount > 0 && amount < 0.1 ? 4 : 2;
      const style = { style: "currency", currency: "USD", currencyDisplay: "narrowSymbol" } as const;
      return amount.toLocaleString(code, { ...style, maximumFractionDigits });
    },
  };
}

const words = { en: wordsIn("en"), fr: wordsIn("fr") };

export function useWords() {
  return (useKept(language) ?? navigator.language).startsWith("fr") ? words.fr : words.en;
}
