import { useId, useState, type ReactNode, type SubmitEvent } from "react";
import type { Answer } from "../lib/api.ts";
import { sentence } from "../lib/format.ts";
import { Banner } from "./Notices.tsx";

interface DialogProps {
  title: string;
  /** The words on its button. */
  verb: string;
  danger?: boolean;
  /** It closes unless this gives a problem. */
  submit: (field: (name: string) => string) => Promise<Answer<unknown>>;
  close: () => void;
  children: ReactNode;
}

function show(dialog: HTMLDialogElement | null): void {
  dialog?.showModal();
}

/** A form in the browser's own modal dialog, which keeps the focus and gives it back. */
export function Dialog({ title, verb, danger, submit, close, children }: DialogProps): ReactNode {
  const [{ busy, message }, setState] = useState<{ busy: boolean; message?: string }>({ busy: false });
  const titleId = useId();
  const onSubmit = async (event: SubmitEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    if (busy) return;
    const form = event.currentTarget;
    const fields = new FormData(form);
    setState({ busy: true });
    const { problem } = await submit((name) => (fields.get(name) as string | null) ?? "");
    setState({ busy: false, message: problem?.message });
    if (!problem) form.closest("dialog")?.close();
  };
  return (
    <dialog ref={show} onClose={close} aria-labelledby={titleId}>
      <form onSubmit={(event) => void onSubmit(event)}>
        <h2 id={titleId}>{title}</h2>
        {children}
        {message && <Banner tone="bad">{sentence(message)}</Banner>}
        <div className="tools">
          <button type="button" onClick={(event) => event.currentTarget.closest("dialog")!.close()}>
            Close
          </button>
          <button className={danger ? "danger" : "primary"} aria-disabled={busy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

/** A button with the dialog that it opens. */
export function Opener(props: {
  label: string;
  primary?: boolean;
  children: (close: () => void) => ReactNode;
}): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" className={props.primary ? "primary" : undefined} onClick={() => setOpen(true)}>
        {props.label}
      </button>
      {open && props.children(() => setOpen(false))}
    </>
  );
}
