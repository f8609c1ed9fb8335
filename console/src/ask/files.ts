import { randomKey } from "../api/http";
import type { useWords } from "../text";
import type { Attached } from "./form";

const MB = 1024 * 1024;
const MOST_FILES = 20;
const FILE_BYTES = 25 * MB;
/** Base64 makes them a third larger, and a request holds 40 MB. */
const ALL_BYTES = 28 * MB;

const inMegabytes = (bytes: number) => Math.ceil((10 * bytes) / MB) / 10;

/** Reads the `added` files. Limits are checked before anything is read or sent. */
export async function readFiles(had: Attached[], added: File[], t: ReturnType<typeof useWords>["t"]) {
  const all = [...had, ...added];
  const weight = all.reduce((sum, file) => sum + file.size, 0);
  const large = added.find((file) => file.size > FILE_BYTES);
  if (large) throw new Error(t("tooLarge", { name: large.name, size: inMegabytes(large.size) }));
  if (all.length > MOST_FILES) throw new Error(t("tooMany", { count: all.length }));
  if (weight > ALL_BYTES) throw new Error(t("tooHeavy", { size: inMegabytes(weight) }));
  const read = (file: File) =>
    new Promise<Attached>((resolve, reject) => {
      const reader = new FileReader();
      reader.onerror = () => reject(new Error(t("unreadable", { name: file.name })));
      reader.onload = () => {
        const data = (reader.result as string).split(";base64,")[1] ?? "";
        resolve({ name: file.name, size: file.size, key: randomKey(), data });
      };
      reader.readAsDataURL(file);
    });
  return Promise.all(added.map(read));
}
