"""SLEAP (Pereira et al., 2022), as its own config generator sets it up. The setting is the seconds.

That is a U-Net trained from scratch: a single-instance model where each photo shows one animal,
and otherwise the two top-down models, which get half of the time each.
"""

from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sleap_io
from benchmarks.peers.animal_pose import Project, Trained, run
from benchmarks.peers.exchange import serve, turns_freely
from lightning.pytorch.callbacks import Timer
from omegaconf import DictConfig
from sleap_nn.config_generator import ConfigGenerator
from sleap_nn.inference.predictor import Predictor
from sleap_nn.training.model_trainer import ModelTrainer

_LEAST_PEAK = 0.001  # its default, 0.2, would drop the faint guesses that AP gives credit for


def write_labels(project: Project) -> Path:
    skeleton, frames = sleap_io.Skeleton(project.part_names), []
    for path, examples in project.photos.items():
        points = (np.where(each.known[:, None], each.parts_xy, np.nan) for each in examples)
        instances = [sleap_io.Instance.from_numpy(each, skeleton) for each in points]
        video = sleap_io.Video.from_filename([str(path)])  # one each, as their sizes may differ
        frames.append(sleap_io.LabeledFrame(video, 0, instances))
    sleap_io.Labels(frames).save(str(path := project.folder / "labels.slp"))
    return path


def recommended_configs(project: Project) -> list[DictConfig]:
    generator = ConfigGenerator.from_slp(str(write_labels(project)))
    generator.auto(view="top" if turns_freely(project.examples) else "side")
    if generator.is_topdown:
        configs = [generator.build_centroid(), generator.build_centered_instance()]
    else:
        configs = [generator.build()]
    grey = generator.stats.num_channels == 1
    for index, config in enumerate(configs):
        config.data_config.preprocessing.update(ensure_grayscale=grey, ensure_rgb=not grey)
        config.data_config.data_pipeline_fw = "torch_dataset_cache_img_memory"
        config.trainer_config.update(
            trainer_accelerator="cpu",
            trainer_devices=1,
            ckpt_dir=str(project.folder),
            run_name=f"model{index}",
            enable_progress_bar=False,
            visualize_preds_during_training=False,
        )
    return configs


def fit(config: DictConfig, seconds: float) -> int:
    """Leaves the checkpoint with the least validation loss. Returns the steps."""

    class TimedTrainer(ModelTrainer):  # its config can limit the epochs, but not the time
        def _setup_loggers_callbacks(self, **datasets: Any) -> tuple[list[Any], list[Any]]:
            loggers, callbacks = super()._setup_loggers_callbacks(**datasets)
            return loggers, [*callbacks, Timer(timedelta(seconds=seconds))]

    training = TimedTrainer.get_model_trainer_from_config(config)
    training.train()
    return training.trainer.global_step


def train(project: Project) -> Trained:
    configs = recommended_configs(project)
    steps = sum(fit(config, project.seconds / len(configs)) for config in configs)
    predictor = Predictor.from_model_paths(
        [str(project.folder / config.trainer_config.run_name) for config in configs],
        peak_threshold=_LEAST_PEAK,
        max_instances=project.most_animals,
    )

    def predict(pixels: np.ndarray) -> np.ndarray:
        outputs = predictor.layer.predict(pixels[None])
        if outputs.pred_keypoints is None:
            return np.empty((0, len(project.part_names), 3))
        return np.dstack([outputs.pred_keypoints[0].numpy(), outputs.pred_peak_values[0].numpy()])

    return Trained(predict, steps)


if __name__ == "__main__":
    serve(partial(run, train))
