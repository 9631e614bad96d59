// The console's own addresses.

import { path } from "./api.js";

const to = (address, item) => (item ? address + path`/${item}` : address);

export const links = {
  home: "#/",
  label: (dataset, photoId) => to(path`#/datasets/${dataset}/label`, photoId),
  train: (dataset, model) => to(path`#/datasets/${dataset}/train`, model),
  report: (model, version) => to(path`#/models/${model}/report`, version),
  try: (model, version) => to(path`#/models/${model}/try`, version),
  video: (model, job) => to(path`#/models/${model}/video`, job),
  versions: (model) => path`#/models/${model}/versions`,
};
