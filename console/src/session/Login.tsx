import type { ComponentProps, TargetedSubmitEvent } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Refusal } from "../api/http.ts";
import type { SecondFactor } from "../api/types.ts";
import { useTitle } from "../frame/Page.tsx";
import { Field, Notice } from "../widgets/basics.tsx";
import { logIn, sessionNote } from "./session.ts";

const METHODS = { password: "Password", token: "Token", application_credential: "Application credential" };
type Method = keyof typeof METHODS;

function Entry({ label, hint, ...rest }: { label: string; hint?: string } & ComponentProps<"input">) {
  const usual: ComponentProps<"input"> = { required: true, autocapitalize: "off", spellcheck: false };
  return <Field label={label} hint={hint}>{(field) => <input {...{ ...usual, ...rest, ...field } as object} />}</Field>;
}

function Proof({ method }: { method: Method }) {
  const project = <Entry label="Project" name="project" required={false} placeholder="Optional" />;
  if (method === "token") {
    const hint = "If you log in through a federation, get one with `openstack token issue`.";
    return (
      <>
        <Entry label="Token" name="token" type="password" autocomplete="off" hint={hint} />
        {project}
      </>
    );
  }
  if (method === "application_credential") {
    return (
      <>
        <Entry label="Credential id" name="id" autocomplete="off" />
        <Entry label="Secret" name="secret" type="password" autocomplete="off" />
      </>
    );
  }
  return (
    <>
      <Entry label="User name" name="user" autocomplete="username" />
      <Entry label="Password" name="password" type="password" autocomplete="current-password" />
      <div class="pair">
        <Entry label="Domain" name="domain" defaultValue="Default" />
        {project}
      </div>
    </>
  );
}

export function Login() {
  const [method, setMethod] = useState<Method>("password");
  const [pending, setPending] = useState<SecondFactor & { project: string } | null>(null);
  const [failure, setFailure] = useState("");
  const [isSending, setSending] = useState(false);
  const form = useRef<HTMLFormElement>(null);
  useTitle("Log in");
  useLayoutEffect(() => form.current!.querySelector("input")!.focus(), [pending?.receipt]);

  async function submit(event: TargetedSubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    if (isSending) return;
    const typed = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
    // Pasted tokens and codes often bring a space along. A password may end in one on purpose.
    for (const name in typed) if (name !== "password" && name !== "secret") typed[name] = typed[name].trim();
    setSending(true);
    try {
      await logIn(pending ? { ...pending, ...typed, method: "totp" } : { ...typed, method });
    } catch (error) {
      const next = error instanceof Refusal ? error.secondFactor : undefined;
      setFailure(next && !pending ? "" : (error as Error).message);
      if (next) setPending({ ...next, project: pending?.project ?? typed.project });
      else if (error instanceof Refusal && error.status === 401) setPending(null);
      setSending(false);
      form.current?.querySelector<HTMLInputElement>("[type=password], [name=passcode]")?.select();
    }
  }

  return (
    <main class="login">
      <form class="card" method="post" onSubmit={submit} ref={form}>
        <h1 class="brand">
          <img src="static/icon.svg" alt="" />calor
        </h1>
        {failure
          ? <Notice tone="failed">{failure}</Notice>
          : sessionNote.value && <Notice tone="warned">{sessionNote.value}</Notice>}
        {pending
          ? (
            <Entry
              label="Code"
              name="passcode"
              inputmode="numeric"
              autocomplete="one-time-code"
              hint="This account needs a second factor. Type the code from your authenticator app."
            />
          )
          : <Proof method={method} key={method} />}
        <button type="submit" class="primary" aria-busy={isSending}>Log in</button>
        {pending
          ? <button type="button" class="quiet" onClick={() => setPending(null)}>Start again</button>
          : (
            <Field label="Log in with">
              {(field) => (
                <select
                  {...field}
                  value={method}
                  onChange={(event) => setMethod(event.currentTarget.value as Method)}
                >
                  {Object.entries(METHODS).map(([value, label]) => <option key={value} value={value}>{label}</option>)}
                </select>
              )}
            </Field>
          )}
      </form>
    </main>
  );
}
