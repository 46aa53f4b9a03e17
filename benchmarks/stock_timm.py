"""The usual way to embed a folder with DINOv2-S: python benchmarks/stock_timm.py FOLDER OUT.npz"""

import os
import sys

import numpy as np
import timm
import torch
from timm.data.config import resolve_data_config
from timm.data.transforms_factory import create_transform
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

if __name__ == "__main__":
    folder, out = sys.argv[1:]
    model = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=224)
    config = resolve_data_config({"input_size": (3, 224, 224)}, model=model.eval())
    images = ImageFolder(folder, create_transform(**config))
    with torch.inference_mode():
        features = torch.cat([model(batch) for batch, _ in DataLoader(images, batch_size=16)])
    paths = [os.path.relpath(path, folder) for path, _ in images.samples]
    np.savez(out, paths=paths, features=features.numpy())
