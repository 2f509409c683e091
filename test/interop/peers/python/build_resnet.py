"""Saves one set of ResNet-18 weights for TorchServe's image_classifier and as ONNX, with labels and a photo."""

import json
import shutil
import subprocess
from pathlib import Path

import timm
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image
from timm.data import ImageNetInfo
from ts.torch_handler.image_classifier import ImageClassifier

model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
imagenet = ImageNetInfo()
labels = [imagenet.index_to_description(index).split(",")[0].replace(" ", "_") for index in range(1000)]
Path("labels.txt").write_text("".join(f"{label}\n" for label in labels))
Path("index_to_name.json").write_text(json.dumps(dict(enumerate(labels))))

shutil.copy(get_sample_data("grace_hopper.jpg", asfileobj=False), "photo.jpg")
image = ImageClassifier.image_processing(Image.open("photo.jpg"))[None]
with torch.no_grad():
    top = model(image)[0].softmax(0).topk(5)
Path("expected.json").write_text(json.dumps({labels[i]: p for i, p in zip(top.indices, top.values.tolist())}))

torch.onnx.export(
    model,
    image,
    "resnet.onnx",
    input_names=["image"],
    output_names=["logits"],
    dynamic_axes={"image": {0: "N"}, "logits": {0: "N"}},
    dynamo=False,
)

torch.jit.trace(model, image).save("resnet.pt")
flags = ["--model-name=resnet", "--version=1.0", "--handler=image_classifier", "--serialized-file=resnet.pt"]
subprocess.run(["torch-model-archiver", *flags, "--extra-files=index_to_name.json"], check=True)
