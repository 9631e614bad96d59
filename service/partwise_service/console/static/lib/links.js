// The console's own addresses.

import { path } from "./api.js";

const numbered = (address, number) => (number ? `${address}/${number}` : address);

export const links = {
  home: "#/",
  label: (dataset, photoId) => numbered(path`#/datasets/${dataset}/label`, photoId),
  train: (dataset) => path`#/datasets/${dataset}/train`,
  report: (model, version) => numbered(path`#/models/${model}/report`, version),
  try: (model, version) => numbered(path`#/models/${model}/try`, version),
  versions: (model) => path`#/models/${model}/versions`,
};
