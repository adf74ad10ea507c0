// Makes the request behind a button, and tells how it went.

import { ask } from "./dialog.js";
import { toast } from "./frame.js";

/** `done` is the toast, or a function that words it from the answer. */
export async function perform(view, done, request) {
  try {
    const answer = await request();
    toast(done instanceof Function ? done(answer) : done);
  } catch (error) {
    if (error.status === 401) return;
    const title = error.isOutage ? "That may not have worked" : "That was refused";
    await ask(title, [`${error.message}.`, error.isOutage && "It is safe to try again."], [], "Close");
  }
  await view.reload();
}
