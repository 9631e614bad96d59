// A job's progress, with a warning whenever what it shows may be out of date.

import { api, path } from "../lib/api.js";
import { fill, h, sleep, update } from "../lib/dom.js";
import { percent, sentence } from "../lib/format.js";
import { button, notice, progressBar } from "../ui/parts.js";

const POLL_MS = 300;
const SILENT_MS = 5000;
const STALLED_MS = 60_000;
const silent = (work) =>
  `The service doesn't answer, so this progress is out of date. The page keeps asking, and the ${work} goes on once the service is back.`;
const stalled = (work) =>
  `The ${work} hasn't moved for a minute. It may be in a long step, or behind other jobs. If it stays so, check that a worker is running.`;

/** Shows a job in `slot` until it ends or the user leaves, and returns it as it last was. */
export async function followJob(job, slot, signal, work = "training") {
  const address = path`v1/jobs/${job.id}`;
  const [stage, share] = [h("strong.grow.clip", { role: "status" }), h("span.muted")];
  const [bar, warning] = [progressBar(sentence(work), 0), h("div", { role: "status" })];
  const warn = (text) => update(warning, text && notice("warn", text));
  const cancel = button("Cancel", () => api.post(`${address}/cancel`), { "data-key": "action" });
  fill(slot, h(".row", stage, share, cancel), bar, warning);

  let movedAt = Date.now();
  while (!job.finished_at && !signal.aborted) {
    update(stage, job.status === "queued" ? "Waiting for a worker" : sentence(job.stage));
    [share.textContent, bar.value] = [percent(job.progress), job.progress];
    await sleep(POLL_MS);
    const late = setTimeout(warn, SILENT_MS, silent(work));
    try {
      const next = await api.get(address);
      if (next.stage !== job.stage || next.progress !== job.progress) movedAt = Date.now();
      job = next;
      warn(Date.now() - movedAt > STALLED_MS && stalled(work));
    } catch (error) {
      if (error.status >= 400 && error.status < 500) throw error;
      movedAt = Date.now();
      warn(silent(work));
    } finally {
      clearTimeout(late);
    }
  }
  return job;
}
