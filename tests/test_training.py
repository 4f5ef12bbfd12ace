import itertools
import json
import re
import shutil

import numpy as np
import onnx
import pytest
import writers
from conftest import ROOT, polarloc, read_simulated_sequence

TINY = """
grid = {rings = 8, sectors = 16}
network = {stages = [16], bottlenecks = 1, layers = 1, clusters = 2, descriptor = 24}
"""
SMALL_RLPR = """
base = "rlpr-pretraining"
grid = {rings = 16, sectors = 16}
network = {stages = [8, 16], heads = 2, clusters = 2, descriptor = 8}
batch = {worlds = 1, places = 2}
radar.sensor = "4d"
optimiser = {steps = 1, learning_rate = 0}
"""
ROAD = ["simulate", "--world", "suburb", "--blocks", 5, "--length", 1500, "--spacing", 2.5]
# Hung high on a mast and looking down, as no sensor in the shipped model's training is.
MAST = ["--beams", 16, "--columns", 240, "--elevations", -15, 15, "--range", 60]
MAST += ["--height", 9, "--pitch", 40]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mast")
    polarloc(*ROAD, *MAST, "--out", directory / "out")
    polarloc(*ROAD, *MAST, "--reverse", "--visit", 1, "--out", directory / "back")
    return directory


def train(directory, recipe, *arguments, code=0):
    (directory / "recipe.toml").write_text(recipe)
    given = ["--recipe", directory / "recipe.toml", "--out", directory / "run"]
    return polarloc("train", *arguments, *given, code=code)


def test_fine_tuning_on_an_unfamiliar_sensor_raises_held_out_recall(site, tmp_path):
    recipe = "base = 'default'\nbatch.worlds = 2\n"
    recipe += "optimiser = {learning_rate = 1e-3, warmup = 5, steps = 60}"
    both = [site / "out", site / "back", "--same-frame"]
    log = train(tmp_path, recipe, *both, "--from", "default").stderr
    before, after = map(float, re.search(r"([\d.]+) before, ([\d.]+) after", log).groups())
    assert after > before + 0.08
    assert "other data" in train(tmp_path, recipe, site / "out", code=1).stderr


def test_the_papers_split_of_kitti_is_read_and_counted_in_epochs(site, tmp_path):
    scans, poses = read_simulated_sequence(site / "out")
    for number in range(2, 11):
        part = slice(40 * number, 40 * number + (32 if number == 2 else 4 if number > 3 else 20))
        root = tmp_path / "one"
        sequence = writers.kitti(root, scans[part], list(range(len(scans[part]))), poses[part])
        shutil.move(root / "poses/04.txt", sequence / f"{number:02}.txt")
        (tmp_path / "sequences").mkdir(exist_ok=True)
        sequence.rename(tmp_path / f"sequences/{number:02}")
    recipe = TINY + "optimiser.epochs = 2"
    log = train(tmp_path, recipe, "--data", tmp_path, "--precision", "bfloat16").stderr
    assert "48 scans to train on, and 32 held out" in log
    assert (tmp_path / "run/curve.csv").read_text().splitlines()[-1].startswith("6,")
    model = json.loads(polarloc("info", tmp_path / "run/model-int8.onnx", "--json").stdout)
    assert model["descriptor"] == 24


@pytest.mark.parametrize("fault", ["no positives", "collapsed", "has no poses", "held out"])
def test_useless_data_stops_training_with_the_cause(fault, site, tmp_path):
    sequence = shutil.copytree(site / "out", tmp_path / "drive")
    poses = np.loadtxt(sequence / "poses.txt")
    poses[:, 3::4] *= {"no positives": 1000, "held out": 0.01}.get(fault, 1)
    np.savetxt(sequence / "poses.txt", poses)
    if fault == "has no poses":
        (sequence / "poses.txt").unlink()
    for scan in sequence.glob("scans/*") if fault == "collapsed" else []:
        shutil.copy(site / "out/scans/000000.bin", scan)
    assert fault in train(tmp_path, TINY + "optimiser.steps = 80", sequence, code=1).stderr


def test_a_bad_scan_is_named_and_training_goes_on(site, tmp_path):
    sequence = shutil.copytree(site / "out", tmp_path / "drive")
    for scan in sorted(sequence.glob("scans/*"))[5::10]:
        scan.write_bytes(b"")
    assert "5.bin: is empty" in train(tmp_path, TINY + "optimiser.steps = 10", sequence).stderr


def test_both_stages_of_tacma_run_on_paired_recordings(site, tmp_path):
    sensor = "radar-4d"
    sequence = tmp_path / "drive"
    polarloc(*ROAD, "--sensor", sensor, "--out", sequence / "radar")
    (sequence / "lidar").symlink_to(site / "out")
    small = "grid = {rings = 16, sectors = 16, degrees = 120}\n"
    small += "radar.sensor = '4d'\noptimiser.steps = 2\n"
    small += "network = {stages = [8, 16], heads = 2, clusters = 2, descriptor = 8}\n"
    train(tmp_path, f"base = 'rlpr-pretraining'\n{small}", sequence)
    first = (tmp_path / "run").rename(tmp_path / "first") / "model.onnx"
    assert "--from" in train(tmp_path, f"base = 'rlpr'\n{small}", sequence, code=1).stderr
    model = train(tmp_path, f"base = 'rlpr'\n{small}", sequence, "--from", first).stdout.strip()
    polarloc("map", site / "out", "--out", tmp_path / "site.map")
    scan = sequence / "radar/scans/000010.bin"
    done = polarloc("locate", tmp_path / "site.map", scan, "--sensor", sensor, "--model", model)
    assert "described again" in done.stderr
    assert len(done.stdout.splitlines()) == 2


def test_joint_training_writes_a_lidar_model_whose_maps_the_radar_model_reads(tmp_path):
    recipe = "base = 'radar'\nradar = {sensor = '4d', learns = 'jointly'}\noptimiser.steps = 2\n"
    recipe += (
        "batch = {worlds = 1, places = 4, views = 3}\ndata = {worlds = 'streets', repeats = 1}"
    )
    model = train(tmp_path, recipe + TINY, "--validation-places", 2).stdout.strip()
    short = ["simulate", "--length", 10]
    polarloc(*short, *MAST, "--out", tmp_path / "lidar")
    polarloc(*short, "--sensor", "radar-4d", "--out", tmp_path / "radar")
    site_map = tmp_path / "site.map"
    polarloc(
        "map", tmp_path / "lidar", "--out", site_map, "--model", tmp_path / "run/lidar-int8.onnx"
    )
    scan = tmp_path / "radar/scans/000002.bin"
    process = polarloc("locate", site_map, scan, "--sensor", "radar-4d", "--model", model)
    assert "described again" not in process.stderr
    assert len(process.stdout.splitlines()) == 2


def create_resnet_tensors(widths):
    """Random weights of a ResNet-18's stem and first two stages, by torchvision's names."""
    layers = [("conv1", "bn1", (widths[0], 3, 7, 7))]
    layers += [("layer2.0.downsample.0", "layer2.0.downsample.1", (widths[1], widths[0], 1, 1))]
    for stage, block, i in itertools.product((1, 2), (0, 1), (1, 2)):
        input_width = widths[0] if (block, i) == (0, 1) else widths[stage - 1]
        prefix = f"layer{stage}.{block}."
        layers += [(f"{prefix}conv{i}", f"{prefix}bn{i}", (widths[stage - 1], input_width, 3, 3))]
    random = np.random.default_rng(1)
    tensors = {}
    for convolution, norm, shape in layers:
        tensors[f"{convolution}.weight"] = random.normal(0, 0.1, shape).astype("<f4")
        for name in ("weight", "bias", "running_mean", "running_var"):
            tensors[f"{norm}.{name}"] = random.uniform(0.5, 1, shape[0]).astype("<f4")
    return tensors


def encode_safetensors(tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        offsets = [len(data), len(data) + values.nbytes]
        dtype = f"F{8 * values.itemsize}"
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def train_from_resnet(directory, file_bytes, recipe=SMALL_RLPR, code=0):
    file = directory / "resnet.safetensors"
    file.write_bytes(file_bytes)
    return train(directory, recipe, "--imagenet", file, "--validation-places", 2, code=code)


def test_imagenet_weights_initialise_both_branches(tmp_path):
    tensors = create_resnet_tensors([8, 16])
    file = train_from_resnet(tmp_path, encode_safetensors(tensors)).stdout.strip()

    def read_weights(model):
        return {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer}

    radar = read_weights(onnx.load(file))
    lidar = read_weights(onnx.load_from_string(radar["lidar_model"].tobytes()))
    expected = {
        "stem.weight": tensors["conv1.weight"].sum(1, keepdims=True),
        "stem.norm.scale": tensors["bn1.weight"],
        "2.first.weight": tensors["layer1.1.conv1.weight"],
        "3.shortcut.weight": tensors["layer2.0.downsample.0.weight"],
        "4.second.norm.shift": tensors["layer2.1.bn2.bias"],
    }
    for weights, (name, values) in itertools.product([radar, lidar], expected.items()):
        assert weights[f"resnet.{name}"] == pytest.approx(values, abs=1e-6)
    # One training step may have moved the statistics by 3 % towards the batch's.
    for name, source in [("mean", "running_mean"), ("variance", "running_var")]:
        values = tensors[f"bn1.{source}"]
        assert radar[f"resnet.stem.norm.{name}"] == pytest.approx(values, abs=0.1)


def test_an_unusable_imagenet_file_is_rejected_with_the_cause(tmp_path):
    tensors = create_resnet_tensors([8, 16])
    valid = encode_safetensors(tensors)
    for file_bytes, message in [
        (valid[:-100], "is truncated within the tensor"),
        (b"PK\x03\x04" * 10, "not a safetensors file"),
        (valid.replace(b"data_offsets", b"data_0ffsets"), "malformed safetensors header"),
        (valid.replace(b"layer2.1.conv2", b"layer9.1.conv2"), "no tensor layer2.1.conv2.weight"),
        (encode_safetensors(create_resnet_tensors([8, 12])), "to fit network.stages"),
        (encode_safetensors({k: v.astype("<f2") for k, v in tensors.items()}), "float32"),
    ]:
        stderr = train_from_resnet(tmp_path, file_bytes, code=1).stderr
        assert "resnet.safetensors" in stderr
        assert message in stderr
    assert "network.kind" in train_from_resnet(tmp_path, valid, TINY, code=1).stderr


def test_the_built_in_refe_model_locates_scans(road_directory):
    given = ["--map", road_directory / "out", "--model", ROOT / "models/refe.onnx", "--json"]
    scores = json.loads(polarloc("eval", road_directory / "back", *given).stdout)
    assert scores["recall"] > 0.6
    assert scores["false_matches"] == 0
