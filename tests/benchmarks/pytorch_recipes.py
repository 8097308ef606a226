"""The PyTorch scripts that whole runs are timed against.

python tests/benchmarks/pytorch_recipes.py MODEL --data IDX_FOLDER

`mnist_relu` is our recipe of that name, tested after each epoch; it draws no report. The others
are quick trials, tested once, whose times are the budgets for our recipes of those names.
"""

import argparse
import gzip
import math
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

EPOCHS = {"mnist_relu": 15, "mnist_mlp": 20, "fashion_mlp": 20, "mnist_cnn": 6, "fashion_cnn": 8}


def read(folder, part):
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8)
        for name in ("images-idx3", "labels-idx1")
    )
    pixels = torch.tensor(images[16:]).reshape(-1, 1, 28, 28)
    return pixels.float().div_(255), torch.tensor(labels[8:]).long()


def network(name):
    def dense(before, after):
        return nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU()

    def block(before, after):
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        return convolution, nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)

    if name == "mnist_relu":
        return nn.Sequential(nn.Flatten(), nn.Linear(784, 100), nn.ReLU(), nn.Linear(100, 10))
    if name.endswith("mlp"):
        return nn.Sequential(nn.Flatten(), *dense(784, 512), *dense(512, 256), nn.Linear(256, 10))
    layers = [*block(1, 32), *block(32, 64), nn.Flatten(), *dense(3136, 128), nn.Linear(128, 10)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def shifted(images):
    windows = nn.functional.pad(images, (2, 2, 2, 2)).unfold(2, 28, 1).unfold(3, 28, 1)
    rows, columns = torch.randint(5, (2, len(images)))
    return windows[torch.arange(len(images)), :, rows, columns]


def main(name, folder, out):
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    (images, labels), (test_images, test_labels) = read(folder, "train"), read(folder, "t10k")
    model, trial, epochs = network(name), name != "mnist_relu", EPOCHS[name]
    parameters = list(model.parameters())
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.05 * trial, fused=True)
    if trial:
        peak, steps = (
            0.003 if name.endswith("mlp") else 0.005,
            math.ceil(len(images) / 128) * epochs,
        )
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, peak, steps)
    start = time.perf_counter()
    for epoch in range(epochs):
        model.train()
        for rows in torch.randperm(len(images)).split(128):
            x = images.index_select(0, rows)
            x = shifted(x) if trial and name.startswith("mnist") else x
            optimizer.zero_grad()
            nn.functional.cross_entropy(
                model(x), labels[rows], label_smoothing=0.1 * trial
            ).backward()
            if not trial:
                nn.utils.clip_grad_value_(parameters, 5.0)
            optimizer.step()
            if trial:
                schedule.step()
        if not trial or epoch == epochs - 1:
            model.eval()
            with torch.inference_mode():
                scores = torch.cat([model(x) for x in test_images.split(500)])
            print(f"epoch {epoch + 1}: {(scores.argmax(1) == test_labels).float().mean():.2%}")
    print(f"{time.perf_counter() - start:.1f} s of training")
    if out:
        torch.save(model.state_dict(), out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=EPOCHS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    main(options.model, options.data, options.out)
