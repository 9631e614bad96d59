"""Runs in movement's environment: prints what it reads of a.*, and saves a.slp as labels."""

import json

import sleap_io as sio
from movement.io import load_poses

labels = sio.load_slp("a.slp")
read = {"a.slp": labels.numpy().tolist(), "tracks": [track.name for track in labels.tracks]}
read["edges"] = labels.skeleton.edge_inds
for name in ("a.csv", "a.h5"):
    position = load_poses.from_dlc_file(name).position
    time, space, part, individual = position.dims
    read[name] = position.transpose(time, individual, part, space).values.tolist()

for plugin in ("opencv", "imageio", None):
    labels = sio.load_slp("a.slp")
    for frame in labels:
        frame.instances = [sio.Instance.from_numpy(x.numpy(), x.skeleton, x.track) for x in frame]
    if plugin:
        sio.save_slp(labels, f"{plugin}.pkg.slp", embed="user", plugin=plugin, verbose=False)
    else:
        sio.save_slp(labels, "beside.slp", verbose=False)
print(json.dumps(read))
