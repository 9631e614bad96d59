"""DeepLabCut 3 (Mathis et al., 2018) with a new project's defaults. The setting is the seconds.

That is an ImageNet ResNet-50 with heat maps, and with part affinity fields where a photo shows
several animals (Lauer et al., 2022). Three things differ: the backbone has batch normalisation in
place of group normalisation, it trains on every photo and keeps the last weights, and only each
part's strongest peaks are grouped into animals.
"""

import json
import time
from functools import partial

import numpy as np
import torch
from benchmarks.peers.animal_pose import Project, Trained, run
from benchmarks.peers.exchange import decode, serve
from deeplabcut import pose_estimation_pytorch as dlc
from deeplabcut.pose_estimation_pytorch.config import PoseConfig, PoseMetadata
from deeplabcut.pose_estimation_pytorch.models import PoseModel
from deeplabcut.pose_estimation_pytorch.models.predictors import PartAffinityFieldPredictor
from torch.utils.data import DataLoader

BACKBONE = "resnet50.a1_in1k"  # of timm; DeepLabCut's default is resnet50_gn


def write_labels(project: Project) -> None:
    """In COCO's format, where DeepLabCut's loader looks for them."""
    images, annotations = [], []
    for index, (path, examples) in enumerate(project.photos.items()):
        height, width, _ = decode(path.read_bytes(), 1).shape
        images.append({"id": index, "file_name": str(path), "width": width, "height": height})
        for each in examples:
            points = np.insert(each.parts_xy, 2, 2, axis=1) * each.known[:, None]
            annotations.append(
                {
                    "id": len(annotations),
                    "image_id": index,
                    "category_id": 1,
                    "iscrowd": 0,
                    "bbox": each.box_xywh.tolist(),
                    "area": float(each.box_xywh[2:].prod()),
                    "keypoints": points.ravel().tolist(),
                    "num_keypoints": int(each.known.sum()),
                }
            )
    categories = [{"id": 1, "name": "animal", "keypoints": project.part_names}]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (project.folder / "annotations").mkdir()
    (project.folder / "annotations" / "train.json").write_text(json.dumps(coco))


def default_config(project: Project) -> PoseConfig:
    animals = [f"animal{index}" for index in range(project.most_animals)]
    metadata = PoseMetadata(
        project_path=project.folder, bodyparts=project.part_names, individuals=animals
    )
    config = PoseConfig.build(
        metadata.to_dict_legacy(),
        project.folder / "pytorch_config.yaml",
        top_down=False,
        net_type="resnet_50",
    )
    config["model"]["backbone"]["model_name"] = BACKBONE
    return config


def fit(project: Project, config: PoseConfig, model: PoseModel) -> int:
    """The loop of DeepLabCut's `train`, which can't be stopped on time. Returns the steps."""
    loader = dlc.COCOLoader(project.folder, config, test_json_filename="")
    task, settings = loader.pose_task, config["train_settings"]
    dataset = loader.create_dataset(dlc.build_transforms(config["data"]["train"]), "train", task)
    batches = DataLoader(dataset, settings["batch_size"], shuffle=True)
    runner = dlc.build_training_runner(config["runner"], project.folder, task, model, "cpu")
    model.train()
    end, steps = time.perf_counter() + project.seconds, 0
    for _ in range(settings["epochs"]):
        for batch in batches:
            runner.step(batch)
            steps += 1
            if time.perf_counter() > end:
                return steps
        runner.scheduler.step()
    return steps


def limit_peaks(predictor: PartAffinityFieldPredictor, most: int) -> None:
    """Grouping scores all pairs of peaks, and a briefly trained network has thousands a part."""
    all_peaks = predictor.find_local_peak_indices_maxpool_nms

    def strongest(heat: torch.Tensor, radius: int, threshold: float) -> torch.Tensor:
        peaks = all_peaks(heat, radius, threshold)  # (N, 4): photo, part, row, column
        by_height = heat[tuple(peaks.T)].argsort(descending=True)
        kept = [by_height[peaks[by_height, 1] == part][:most] for part in range(heat.shape[1])]
        return peaks[torch.cat(kept).sort().values]

    predictor.find_local_peak_indices_maxpool_nms = strongest


def train(project: Project) -> Trained:
    write_labels(project)
    config = default_config(project)
    dlc.fix_seeds(config["train_settings"]["seed"])
    model = PoseModel.build(config["model"], pretrained_backbone=True)
    steps = fit(project, config, model)
    torch.save({"model": model.state_dict()}, snapshot := project.folder / "snapshot.pt")
    runner = dlc.get_pose_inference_runner(config, snapshot, device="cpu")
    if project.most_animals > 1:
        limit_peaks(runner.model.heads["bodypart"].predictor, 2 * project.most_animals)

    def predict(pixels: np.ndarray) -> np.ndarray:
        animals = runner.inference([pixels])[0]["bodyparts"][..., :3]
        return np.where(animals[..., 2:] < 0, np.nan, animals)  # -1 marks a missing part

    return Trained(predict, steps)


if __name__ == "__main__":
    serve(partial(run, train))
