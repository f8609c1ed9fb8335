import { LogOut, Moon, Sun } from "lucide-react";
import { Component, type ReactNode, useEffect, useRef } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";

import { useIdentity, useMay } from "./api/queries";
import { draft, language, theme, token, useKept } from "./kept";
import { Activity } from "./pages/Activity";
import { Ask } from "./pages/Ask";
import { Batches } from "./pages/Batches";
import { BatchPage } from "./pages/BatchPage";
import { Dashboard } from "./pages/Dashboard";
import { DebatePage } from "./pages/DebatePage";
import { History } from "./pages/History";
import { SignIn } from "./pages/SignIn";
import { Team } from "./pages/Team";
import { type Phrase, useWords } from "./text";
import { Outage } from "./ui/Outage";
import { Notice, Pending } from "./ui/parts";

export function App() {
  const { t, code } = useWords();
  const signedIn = useKept(token) !== null;
  const [location] = useLocation();
  const main = useRef<HTMLElement>(null);
  const shown = useRef(location);
  useEffect(() => {
    document.documentElement.lang = code;
  }, [code]);
  useEffect(() => {
    if (shown.current === location) return;
    shown.current = location;
    scrollTo(0, 0);
    // A keyboard or a screen reader starts at the new page, unless that page has placed the focus itself.
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
  }, [location]);

  return (
    <>
      <header className="border-b border-line print:hidden">
        <a href="#main" className="button absolute -top-20 left-2 focus:top-2">
          {t("skip")}
        </a>
        <div className="mx-auto flex max-w-6xl flex-wrap items-center gap-x-6 px-4">
          <Link href="/" className="flex items-center gap-2 py-3 font-serif text-lg">
            <img src="/admin/icon.svg" alt="" className="size-7" />
            Hemicycle
          </Link>
          {signedIn && <Menu />}
          <div className="ml-auto flex">
            <Preferences />
            {signedIn && <SignOut />}
          </div>
        </div>
      </header>
      <main id="main" ref={main} tabIndex={-1} className="mx-auto max-w-6xl px-4 pt-6 pb-16 sm:pt-8">
        {signedIn && <Outage />}
        <Net key={location} message={t("broken")}>
          {signedIn ? <Pages /> : <SignIn />}
        </Net>
      </main>
    </>
  );
}

function Pages() {
  const { t } = useWords();
  const identity = useIdentity();
  if (!identity.data) return <Pending query={identity} />;
  return (
    <Switch>
      <Route path="/" component={Dashboard} />
      <Route path="/new" component={Ask} />
      <Route path="/debates" component={History} />
      <Route path="/debates/:id">{({ id }) => <DebatePage key={id} id={id} />}</Route>
      <Route path="/batches" component={Batches} />
      <Route path="/batches/:id">{({ id }) => <BatchPage key={id} id={id} />}</Route>
      <Route path="/activity" component={Activity} />
      <Route path="/tokens">
        {identity.data.permissions.includes("admin") ? <Team /> : <Redirect to="/" replace />}
      </Route>
      <Route>
        <h1 className="title">{t("noPage")}</h1>
      </Route>
    </Switch>
  );
}

function Menu() {
  const { t } = useWords();
  const [location] = useLocation();
  const entries: [string, Phrase, boolean][] = [
    ["/new", "ask", useMay("write")],
    ["/batches", "batches", true],
    ["/", "dashboard", true],
    ["/debates", "history", true],
    ["/activity", "activity", true],
    ["/tokens", "team", useMay("admin")],
  ];
  return (
    <nav
      aria-label={t("mainMenu")}
      className="order-last flex w-full flex-wrap justify-between gap-x-1.5 text-[0.8rem] sm:justify-start sm:gap-x-5 sm:text-sm lg:order-none lg:w-auto"
    >
      {entries
        .filter(([, , shown]) => shown)
        .map(([href, name]) => (
          <Link
            key={href}
            href={href}
            aria-current={location === href ? "page" : undefined}
            className="border-b-2 border-transparent py-2.5 whitespace-nowrap text-soft -outline-offset-2 hover:text-ink aria-[current]:border-accent aria-[current]:text-ink lg:py-4"
          >
            {t(name)}
          </Link>
        ))}
    </nav>
  );
}

function Preferences() {
  const { t, code } = useWords();
  const chosen = useKept(theme);
  const dark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  useEffect(() => {
    if (chosen) document.documentElement.dataset.theme = chosen;
  }, [chosen]);
  const other = code === "fr" ? "en" : "fr";
  const change = t(dark ? "toLight" : "toDark");
  return (
    <>
      <button className="button quiet" lang={other} onClick={() => language.set(other)}>
        {other === "fr" ? "Français" : "English"}
      </button>
      <button
        className="button quiet"
        aria-label={change}
        title={change}
        onClick={() => theme.set(dark ? "light" : "dark")}
      >
        {dark ? <Sun className="size-4" /> : <Moon className="size-4" />}
      </button>
    </>
  );
}

function SignOut() {
  const label = useWords().t("signOut", { name: useIdentity().data?.client_name ?? "…" });
  const leave = () => {
    draft.set(null);
    token.set(null);
  };
  return (
    <button className="button quiet" aria-label={label} title={label} onClick={leave}>
      <LogOut className="size-4" />
    </button>
  );
}

/** Keeps the menu working if one page fails. */
class Net extends Component<{ message: string; children: ReactNode }> {
  override state = { failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  override render() {
    return this.state.failed ? <Notice tone="bad">{this.props.message}</Notice> : this.props.children;
  }
}
