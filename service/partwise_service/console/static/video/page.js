// The page for following a model's objects through a video.
import { api, everything, path, upload } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { acceptDrops, pickFiles } from "../lib/files.js";
import { ago, sentence } from "../lib/format.js";
import { links } from "../lib/links.js";
import { datasetOf, isCategoriser, loadVersion } from "../model/load.js";
import { followJob } from "../train/progress.js";
import { confirmDeletion } from "../ui/dialogs.js";
import { icon } from "../ui/icons.js";
import { button, emptyState, heading, menu, notice, progressBar, table } from "../ui/parts.js";
import { results } from "./results.js";

export async function videoPage({ name, item, reload }, signal) {
  const { version } = await loadVersion(name);
  if (isCategoriser(version))
    return emptyState("box", "Nothing to follow", "A categoriser names whole photos.");
  if (!item) return uploadPage(name, reload);

  const job = await api.get(path`v1/jobs/${item}`);
  if (job.status === "succeeded") return results(job, datasetOf(version), signal);
  const slot = h(".card.stack");
  if (job.finished_at) fill(slot, notice("bad", job.error ?? "The job was cancelled."));
  else followJob(job, slot, signal, "analysis").then(() => signal.aborted || reload());
  return h(".page", heading("Video", "You can leave this page; the work goes on."), slot);
}

async function uploadPage(name, reload) {
  const listJobs = () => everything(path`v1/jobs?kind=track&model=${name}`);
  const [status, list] = [h(".stack"), h("div")];

  /** One video leads to its job, and several to the list of them. */
  async function take(files) {
    const refusals = [];
    for (const file of files) {
      const show = (share) =>
        fill(status, progressBar("Upload", share < 1 ? share : null), h("p.muted.clip", file.name));
      try {
        const job = await upload(path`v1/models/${name}/track`, { file }, show);
        if (status.isConnected && files.length === 1) location.hash = links.video(name, job.id);
      } catch (error) {
        refusals.push(error.message);
      }
    }
    fill(status, refusals.map((message) => notice("bad", message)));
    if (files.length > 1) fill(list, jobTable(await listJobs()));
  }

  const remove = (job) =>
    confirmDeletion("Delete this analysis?", "Its video and tracks go for good.", () =>
      api.delete(path`v1/jobs/${job.id}`).then(reload),
    );
  const row = (job) => [
    h("a.strong", { href: links.video(name, job.id) }, job.video),
    ago(job.created_at),
    `Version ${job.version}`,
    sentence(job.status),
    h(".row.end", menu("Actions for this analysis", [["Delete", () => remove(job)]])),
  ];
  const jobTable = (jobs) =>
    jobs.length > 0 && table(["Video", "Sent", "Model", "Status", ""], jobs.map(row));
  const page = h(
    ".page",
    heading("Video", "Follow each object through a video, and get its parts in every frame."),
    h(
      ".dropzone",
      h(".emblem", icon("upload")),
      h("h2", "Drop videos here"),
      button("Choose videos", () => pickFiles(take), { look: "primary" }),
    ),
    status,
    fill(list, jobTable(await listJobs())),
  );
  return acceptDrops(h(".whole", page), take);
}
