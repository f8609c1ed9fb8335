// A model's Markdown. Raw HTML stays text, no image is loaded, and only web addresses and citations are links.
import { memo, type ReactNode } from "react";
import Markdown, { type Components } from "react-markdown";
import gfm from "remark-gfm";

import { useWords } from "../text";

interface Node {
  type: string;
  value?: string;
  url?: string;
  children?: Node[];
}

const CITATION = /((?<!\w)\[S\d+\b(?!\?)[^[\]\n]{0,60}\])/;

function linkCitations(node: Node) {
  if (node.type === "link" || !node.children) return;
  node.children = node.children.flatMap((child) => {
    linkCitations(child);
    if (child.type !== "text") return child;
    return (child.value ?? "").split(CITATION).map((value, rank): Node => {
      const text = { type: "text", value };
      return rank % 2 ? { type: "link", url: `#source-${/S\d+/.exec(value)?.[0] ?? ""}`, children: [text] } : text;
    });
  });
}

export function WebLink({ href, children }: { href?: string; children?: ReactNode }) {
  if (href && /^#source-S\d+$/.test(href)) {
    return (
      <a href={href} className="link text-[0.9em] whitespace-nowrap">
        {children}
      </a>
    );
  }
  if (!href || !/^https?:\/\//i.test(href)) return <>{children}</>;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer noopener" className="link">
      {children}
    </a>
  );
}

function Unloaded({ alt }: { alt?: string }) {
  return <span className="text-soft">[{[useWords().t("image"), alt].filter(Boolean).join(": ")}]</span>;
}

function Table({ children }: { children?: ReactNode }) {
  return (
    <div role="group" aria-label={useWords().t("table")} tabIndex={0} className="scrolls">
      <table>{children}</table>
    </div>
  );
}

// A model's headings would upset the page's own outline.
const Heading = ({ children }: { children?: ReactNode }) => <p className="pt-1 font-semibold">{children}</p>;
const components: Components = {
  a: WebLink,
  img: Unloaded,
  table: Table,
  input: ({ checked }) => (checked ? "☑" : "☐"),
  ...Object.fromEntries(["h1", "h2", "h3", "h4", "h5", "h6"].map((name) => [name, Heading])),
};
const plugins = [gfm, () => linkCitations];

export const Prose = memo(function Prose({ text, className = "" }: { text: string; className?: string }) {
  return (
    <div className={`prose ${className}`} dir="auto">
      <Markdown remarkPlugins={plugins} components={components}>
        {text}
      </Markdown>
    </div>
  );
});
