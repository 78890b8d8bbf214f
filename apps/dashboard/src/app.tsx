import { useEffect, useState } from "preact/hooks";
import { queries, token, useIdentity } from "./api.ts";
import { MapPage } from "./map/page.tsx";
import { MoveList, MovePage } from "./moves/page.tsx";
import { PlanList, PlanPage } from "./plans/page.tsx";
import { Brand, SignIn } from "./sign-in.tsx";

const SECTIONS = { keyspaces: "Shard map", moves: "Moves", plans: "Plans" };

/** It accepts only what can be a name or an id, so that a link cannot aim a button at another route. */
const ROUTE = /^#\/(keyspaces|moves|plans)(?:\/([A-Za-z0-9][\w.-]*))?$/;

function useRoute() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => {
      setHash(location.hash);
      scrollTo(0, 0);
    };
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  const [, section = "keyspaces", id] = ROUTE.exec(hash) ?? [];
  return { section: section as keyof typeof SECTIONS, id };
}

function Page({ section, id }: ReturnType<typeof useRoute>) {
  if (section === "moves") return id ? <MovePage id={id} /> : <MoveList />;
  if (section === "plans") return id ? <PlanPage id={id} /> : <PlanList />;
  return <MapPage name={id} />;
}

function Shell({ signOut }: { signOut(why?: string): void }) {
  const { section, id } = useRoute();
  const { data, error } = useIdentity();
  useEffect(() => {
    if (error?.code === "unauthorized") signOut("The orchestrator no longer accepts the token.");
  }, [error, signOut]);
  useEffect(() => {
    document.title = [id, SECTIONS[section], "reshard"].filter(Boolean).join(" · ");
  }, [section, id]);
  return (
    <>
      <header class="top">
        <Brand />
        <nav aria-label="Sections">
          {Object.entries(SECTIONS).map(([name, label]) => (
            <a key={name} href={`#/${name}`} aria-current={name === section ? "page" : undefined}>
              {label}
            </a>
          ))}
        </nav>
        {data?.access === "read" && <span class="badge">Read only</span>}
        <button type="button" onClick={() => signOut()}>
          Sign out
        </button>
      </header>
      <main>
        <Page key={section === "keyspaces" ? section : `${section}/${id}`} section={section} id={id} />
      </main>
    </>
  );
}

export function App() {
  const [session, setSession] = useState<{ open: boolean; why?: string }>({ open: token.get() !== null });
  function signOut(why?: string) {
    token.forget();
    queries.clear();
    setSession({ open: false, why });
  }
  if (session.open) return <Shell signOut={signOut} />;
  return <SignIn why={session.why} onAccepted={() => setSession({ open: true })} />;
}
