"""Wrote drawn/ and references.json with each family's own library. It needs no bayesgate.

Run it where experiments/benchmarks/peers/requirements.txt is installed. drawn/ holds tiny networks
with random weights, as their libraries save them. references.json holds some of the features of
those and of published networks, for scikit-learn's two sample photos.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import timm
import torch
import transformers as hf
from PIL import Image
from sklearn.datasets import load_sample_images

HERE = Path(__file__).parent
KEPT = 64  # features of each photo, evenly spaced
PHOTOS = [Image.fromarray(photo) for photo in load_sample_images().images]
TINY = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 4}
TIMM_TINY = {"embed_dim": 24, "depth": 2, "patch_size": 4, "img_size": 20, "mlp_ratio": 2}


def squares(size, resample):
    return [photo.resize((size, size), resample) for photo in PHOTOS]


def from_transformers(source, size):
    model = hf.AutoModel.from_pretrained(source, dtype=torch.float32).eval()
    processor = hf.AutoImageProcessor.from_pretrained(source)
    images = squares(size, int(processor.resample))
    pixels = processor(images, do_resize=False, do_center_crop=False, return_tensors="pt")
    siglip, dinov2 = (name in model.config.model_type for name in ("siglip", "dinov2"))
    tower = getattr(model, "vision_model", model)
    resizing = {} if dinov2 else {"interpolate_pos_encoding": True}
    outputs = tower(pixels["pixel_values"].float(), **resizing)
    tokens = outputs.last_hidden_state
    patches = tokens[:, -((size // tower.config.patch_size) ** 2) :]
    return torch.cat([outputs.pooler_output if siglip else tokens[:, 0], patches.mean(1)], 1)


def timm_input(model, size):
    settings = model.pretrained_cfg
    images = np.stack(squares(size, Image.Resampling[settings["interpolation"].upper()]))
    images = (images / 255 - settings["mean"]) / settings["std"]
    return torch.tensor(images).permute(0, 3, 1, 2).float()


def from_timm_vit(model, size):
    model.set_input_size((size, size))
    tokens = model.eval().forward_features(timm_input(model, size))
    summary = model.attn_pool(tokens) if model.attn_pool else tokens[:, 0]
    return torch.cat([summary, tokens[:, model.num_prefix_tokens :].mean(1)], 1)


def drawn(model):
    """Weights large enough that every part, the activation's tails included, shows."""
    for name, weight in model.named_parameters():
        weight.normal_(float("norm" in name and name.endswith("weight")), 0.3)
    return model


def saved_by_transformers(name, model, processor, size, **saving):
    folder = HERE / "drawn" / name
    drawn(model).to(saving.pop("dtype", torch.float32)).save_pretrained(folder, **saving)
    processor.save_pretrained(folder)
    return f"drawn/{name}", size, from_transformers(folder, size)


def saved_by_timm(name, architecture, **arguments):
    arguments = TIMM_TINY | arguments
    model = drawn(timm.create_model(architecture, num_classes=3, **arguments))
    folder = HERE / "drawn" / name
    timm.models.save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return f"drawn/{name}", 16, from_timm_vit(model, 16)


def drawn_cases():
    cropping = hf.BitImageProcessor(size={"shortest_edge": 20}, crop_size=16)
    dinov2 = {**TINY, "image_size": 28, "mlp_ratio": 2}
    model = hf.Dinov2Model(hf.Dinov2Config(**dinov2, use_swiglu_ffn=True))
    yield saved_by_transformers("dinov2-swiglu", model, cropping, 16)
    config = hf.Dinov2WithRegistersConfig(**dinov2, num_register_tokens=3)
    model = hf.Dinov2WithRegistersForImageClassification(config)
    shards = {"dtype": torch.bfloat16, "max_shard_size": "8KB"}
    yield saved_by_transformers("registers-bf16-shards", model, cropping, 16, **shards)
    vit = {**TINY, "image_size": 16, "intermediate_size": 32}
    odd = {"do_rescale": False, "image_mean": 120.0, "image_std": 60.0, "resample": 1}
    model = hf.ViTModel(hf.ViTConfig(**vit, qkv_bias=False))
    yield saved_by_transformers("vit", model, hf.ViTImageProcessor(size=24, **odd), 24)
    text = {**TINY, "intermediate_size": 8, "vocab_size": 4, "bos_token_id": 2, "eos_token_id": 3}
    model = hf.SiglipModel(hf.SiglipConfig(text_config=text, vision_config=vit))
    plain = hf.SiglipImageProcessor(size={"height": 16, "width": 16}, do_normalize=False)
    yield saved_by_transformers("siglip", model, plain, 16, dtype=torch.float16)
    yield saved_by_timm("timm-vit", "vit_tiny_patch16_224")
    yield saved_by_timm("timm-registers-swiglu", "vit_giant_patch14_reg4_dinov2", num_heads=4)
    yield saved_by_timm("timm-clip", "vit_base_patch16_clip_quickgelu_224")
    yield saved_by_timm("timm-siglip", "vit_base_patch16_siglip_224")


def published_cases():
    for name in ("small", "large", "with-registers-small"):
        yield f"facebook/dinov2-{name}", 224, from_transformers(f"facebook/dinov2-{name}", 224)
    for name in ("google/siglip-base-patch16-224", "google/vit-base-patch16-224"):
        yield name, 224, from_transformers(name, 224)
    for name, sizes in (("vgg16.tv_in1k", (224, 48)), ("inception_resnet_v2.tf_in1k", (299, 80))):
        model = timm.create_model(name, pretrained=True).eval()
        for size in sizes:
            images = timm_input(model, size)
            yield f"timm/{name}", size, model.forward_features(images).mean((2, 3))
            if "vgg" in name:
                early = model.features[:26](images).permute(0, 2, 3, 1).flatten(1)
                yield f"timm/{name}-early", size, early


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    shutil.rmtree(HERE / "drawn", ignore_errors=True)
    lines = []
    for name, size, features in [*drawn_cases(), *published_cases()]:
        # An odd step meets all channels of a flattened map.
        step = 1 if features.shape[1] <= KEPT else features.shape[1] // KEPT | 1
        some = [[float(f"{value:.6g}") for value in row[::step]] for row in features.tolist()]
        lines.append(json.dumps({"backbone": name, "size": size, "step": step, "features": some}))
    (HERE / "references.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
