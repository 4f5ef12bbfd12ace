"""Time training steps of the refe recipe in polarloc, and of the same network in PyTorch.

polarloc reads and grids its scans from a sequence with poses, and PyTorch gets precomputed grids.
Needs `pip install torch`.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

SECTOR_COUNT = 180
WIDTH = 256
HEAD_COUNT = 8
CLUSTER_COUNT = 64
BATCH_SIZE = 16


def create_convolution(
    in_channels: int, out_channels: int, size: tuple[int, int], stride: int = 1
) -> nn.Module:
    """Columns are not padded: the input is wrapped once, as in polarloc."""
    layer = nn.Conv2d(in_channels, out_channels, size, (stride, 1), (size[0] // 2, 0), bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(out_channels))


def create_axial_block(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Sequential(
        create_convolution(in_channels, out_channels, (3, 1), 2),
        nn.ReLU(),
        create_convolution(out_channels, out_channels, (1, 3)),
        nn.ReLU(),
    )


class Network:
    def __init__(self) -> None:
        self.modules = nn.ModuleDict()
        self.offsets = (
            torch.arange(SECTOR_COUNT) - torch.arange(SECTOR_COUNT)[:, None]
        ) % SECTOR_COUNT
        bottleneck_width = WIDTH // 4
        self.modules["stages"] = nn.Sequential(
            create_axial_block(3, 64), create_axial_block(64, 128), create_axial_block(128, WIDTH)
        )
        for i in range(3):
            inner = [
                create_convolution(WIDTH, bottleneck_width, (1, 1)),
                nn.ReLU(),
                create_axial_block(bottleneck_width, bottleneck_width),
            ]
            self.modules[f"bottleneck{i}"] = nn.Sequential(
                *inner, create_convolution(bottleneck_width, WIDTH, (1, 1))
            )
            self.modules[f"shortcut{i}"] = create_convolution(WIDTH, WIDTH, (1, 1), 2)
        local = nn.Conv1d(WIDTH, WIDTH, 3, padding=1, padding_mode="circular", groups=WIDTH)
        self.modules["position"] = nn.Sequential(local, nn.Conv1d(WIDTH, WIDTH, 1))
        for i in range(4):
            self.modules[f"layer{i}"] = nn.TransformerEncoderLayer(
                WIDTH, HEAD_COUNT, 4 * WIDTH, 0, "gelu", batch_first=True, norm_first=True
            )
            self.modules[f"bias{i}"] = nn.Embedding(SECTOR_COUNT, HEAD_COUNT)
        self.modules["assign"] = nn.Linear(WIDTH, CLUSTER_COUNT)
        self.modules["centres"] = nn.Embedding(CLUSTER_COUNT, WIDTH)
        self.modules["project"] = nn.Linear(CLUSTER_COUNT * WIDTH, WIDTH)

    def __call__(self, grids: Tensor) -> Tensor:
        modules = self.modules
        x = modules["stages"](functional.pad(grids, (6, 6, 0, 0), "circular"))
        for i in range(3):
            x = (modules[f"bottleneck{i}"](x) + modules[f"shortcut{i}"](x[..., 1:-1])).relu()
        x = x.mean(2)
        x = (x + modules["position"](x)).transpose(1, 2)
        for i in range(4):
            bias = modules[f"bias{i}"](self.offsets).permute(2, 0, 1).repeat(len(x), 1, 1)
            x = modules[f"layer{i}"](x, bias)
        assignments = modules["assign"](x).softmax(2).transpose(1, 2)
        residuals = assignments @ x - assignments.sum(2, True) * modules["centres"].weight
        vlad = functional.normalize(functional.normalize(residuals, dim=2).flatten(1))
        return functional.normalize(modules["project"](vlad))


def measure_pytorch_seconds(step_count: int, bfloat16: bool) -> float:
    network = Network()
    network.modules.to(memory_format=torch.channels_last)
    print(f"{sum(p.numel() for p in network.modules.parameters())} parameters")
    optimiser = torch.optim.Adam(network.modules.parameters())
    grids = torch.rand(BATCH_SIZE, 3, 100, SECTOR_COUNT)
    is_positive = torch.arange(BATCH_SIZE) // 4 == torch.arange(BATCH_SIZE)[:, None] // 4
    for step in range(-2, step_count):
        if step == 0:
            start = time.perf_counter()
        with torch.autocast("cpu", enabled=bfloat16):
            descriptors = network(grids).float()
        distances = 1 - descriptors @ descriptors.T
        triplet_margins = (distances * is_positive).amax(1) - (distances + 9 * is_positive).amin(1)
        optimiser.zero_grad()
        (triplet_margins + 0.5).relu().mean().backward()
        optimiser.step()
    return (time.perf_counter() - start) / step_count


def measure_polarloc_seconds(sequence: Path, step_count: int, options: list[str]) -> float:
    """The difference of two runs, which leaves out starting and validating."""
    times = []
    for count in (2, 2 + step_count):
        with tempfile.TemporaryDirectory() as directory:
            recipe = Path(directory) / "short.toml"
            recipe.write_text(f'base = "refe"\noptimiser.steps = {count}\n')
            command_line = ["polarloc", "train", str(sequence), "--recipe", str(recipe), *options]
            start = time.perf_counter()
            subprocess.run(
                [*command_line, "--out", f"{directory}/run"], capture_output=True, check=True
            )
            times.append(time.perf_counter() - start)
    return (times[1] - times[0]) / step_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path)
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="bfloat16")
    parser.add_argument("--steps", type=int, default=30)
    arguments = parser.parse_args()
    options = ["--precision", arguments.precision, "--threads", str(torch.get_num_threads())]
    polarloc_seconds = measure_polarloc_seconds(
        arguments.sequence, arguments.steps, [*options, "--validation-places", "2"]
    )
    pytorch_seconds = measure_pytorch_seconds(arguments.steps, arguments.precision == "bfloat16")
    print(
        f"A step takes {polarloc_seconds:.2f} s in polarloc, and {pytorch_seconds:.2f} s in PyTorch"
    )


if __name__ == "__main__":
    main()
