import { type KeyboardEvent, useEffect, useState } from "react";

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Hemicycle`;
  }, [title]);
}

/** The value, once it has stopped changing. */
export function useSettled(value: string, ms: number) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), ms);
    return () => clearTimeout(timer);
  }, [value, ms]);
  return settled;
}

export function submitOnCtrlEnter(event: KeyboardEvent<HTMLTextAreaElement>) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.form?.requestSubmit();
}

export function shortened(text: string, most: number) {
  const letters = Array.from(text.slice(0, most * 4).replace(/\s+/g, " "));
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : letters.join("");
}
