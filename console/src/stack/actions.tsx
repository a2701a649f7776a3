// The buttons that steer a stack without a plan: stop, suspend, resume, check, hooks and health marks.

import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Stack, StackAction } from "../api/types.ts";
import { mayChange } from "../session/session.ts";
import { Menu } from "../widgets/basics.tsx";
import { Overtaken, Refused } from "../widgets/errors.tsx";
import { LostReply, useSubmission } from "../widgets/submitting.tsx";
import { linkTo, type OfStack } from "./links.tsx";

const WORDS: Record<StackAction, { label: string; effect: string }> = {
  "stop": {
    label: "Stop",
    effect: "Stop lets the steps that have begun finish, and starts no others. What was done stays as it is.",
  },
  "stop-and-roll-back": {
    label: "Stop and roll back",
    effect: "Stop and roll back also undoes what the operation has done. It deletes only what the operation made.",
  },
  "suspend": { label: "Suspend", effect: "Servers are suspended and alarms are switched off, until you resume." },
  "resume": { label: "Resume", effect: "What was suspended starts again." },
  "check": {
    label: "Check",
    effect: "Each resource that is gone or broken is marked as failed, so that the next update replaces it.",
  },
};

interface Question {
  title: string;
  choices: StackAction[];
  /** The operation that the user saw. The server refuses the action if another has begun since. */
  seen: Stack["operation"];
}

function Confirmation({ stack, question, onClose }: OfStack & { question: Question; onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [submission, titleId] = [useSubmission(), useId()];
  useLayoutEffect(() => dialog.current!.showModal(), []);

  async function act(action: StackAction) {
    if (await submission.send(["stacks", stack.name, "actions"], { action, after: question.seen.id })) {
      dialog.current?.close();
    }
  }

  return (
    <dialog class="card" ref={dialog} onClose={onClose} aria-labelledby={titleId}>
      <h2 id={titleId}>{question.title}</h2>
      {!question.seen.is_done && (
        <p>
          <Overtaken {...question.seen} time={question.seen.began} />
        </p>
      )}
      {question.choices.map((action) => <p key={action}>{WORDS[action].effect}</p>)}
      <LostReply of={submission} />
      {submission.error && <Refused error={submission.error} />}
      <div class="actions end">
        <button type="button" onClick={() => dialog.current!.close()}>Close</button>
        {question.choices.map((action) => (
          <button
            key={action}
            type="button"
            class="primary"
            aria-busy={submission.phase !== "idle"}
            onClick={() => act(action)}
          >
            {WORDS[action].label}
          </button>
        ))}
      </div>
    </dialog>
  );
}

export function StackActions({ stack }: OfStack) {
  const [question, setQuestion] = useState<Question | null>(null);
  const ask = (title: string, choices: StackAction[]) => () => setQuestion({ title, choices, seen: stack.operation });
  const stops = stack.actions.filter((each) =>
    each === "stop-and-roll-back" || (each === "stop" && !stack.operation.is_stop)
  );
  const others = stack.actions.filter((action) => !action.startsWith("stop"));
  return (
    <div class="actions end">
      {stops.length > 0 && (
        <button type="button" class="danger" onClick={ask("Stop this operation?", stops)}>Stop…</button>
      )}
      {others.length > 0 && (
        <Menu label="More">
          {others.map((action) => (
            <button key={action} type="button" onClick={ask(`${WORDS[action].label} ${stack.name}?`, [action])}>
              {WORDS[action].label}…
            </button>
          ))}
        </Menu>
      )}
      <a class="button" href={linkTo(stack, "change")}>Change</a>
      <a class="button danger" href={linkTo(stack, "delete")}>Delete</a>
      {question && <Confirmation stack={stack} question={question} onClose={() => setQuestion(null)} />}
    </div>
  );
}

export function ResourceAction({ stack, label, body }: OfStack & { label: string; body: object }) {
  const submission = useSubmission();
  if (!mayChange()) return null;
  const act = () => submission.send(["stacks", stack.name, "actions"], body);
  return (
    <div>
      <button type="button" class="small" onClick={act} aria-busy={submission.phase !== "idle"}>{label}</button>
      <LostReply of={submission} />
      {submission.error && <Refused error={submission.error} />}
    </div>
  );
}

export function ClearHook({ stack, address, hook }: OfStack & { address: string; hook: string }) {
  return (
    <ResourceAction stack={stack} label="Clear the hook" body={{ action: "clear-hook", address, hook }} key={hook} />
  );
}
