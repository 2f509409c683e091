"""Real model folders with an ONNX graph each, and what their own libraries answer with the original weights."""

import json
import os
import random
import shutil

import torch
from huggingface_hub import snapshot_download
from optimum.exporters.onnx import main_export
from PIL import Image, ImageDraw
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import AutoImageProcessor, AutoModelForImageClassification, pipeline

QUERY = "How many people live in Berlin?"
TEXTS = [
    "Berlin has some 3.7 million inhabitants.",
    "ok",
    "",
    "  What a dull, dreadful film!\n",
    "Größere Städte, des cafés très animés, 東京の夜は明るい 🙂",
    "A wonderful story, told with care. " * 9,
    "Nobody reads a sentence of this length to its end, however it goes on. " * 60,
]


def fetch(name, folder, task=None):
    wanted = ["*.json", "*.txt", "*.model", "model.safetensors"]
    snapshot_download(name, local_dir=folder, allow_patterns=wanted)
    if task:
        main_export(folder, f"{folder}/onnx", task=task, library_name="transformers", do_validation=False)
    if os.path.exists(f"{folder}/onnx/tokenizer.json") and not os.path.exists(f"{folder}/tokenizer.json"):
        shutil.copy(f"{folder}/onnx/tokenizer.json", folder)
    return folder


def picture(path, size):
    chance = random.Random(path)
    image = Image.new("RGB", size, "skyblue")
    draw = ImageDraw.Draw(image)
    for _ in range(40):
        x, y, side = chance.randrange(size[0]), chance.randrange(size[1]), chance.randrange(10, 90)
        draw.ellipse([x, y, x + side, y + side], fill=tuple(chance.randrange(256) for _ in range(3)))
    image.save(path)
    return Image.open(path)


expected = {"query": QUERY, "texts": TEXTS}
snapshot_download("Xenova/all-MiniLM-L6-v2", local_dir="minilm", allow_patterns=["onnx/model.onnx"])

minilm = SentenceTransformer(fetch("sentence-transformers/all-MiniLM-L6-v2", "minilm"))
expected["minilm"] = minilm.encode(TEXTS).tolist()
expected["tokens"] = minilm.tokenize(TEXTS)["attention_mask"].sum(1).tolist()

name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
expected["multilingual"] = SentenceTransformer(fetch(name, "multilingual", "feature-extraction")).encode(TEXTS).tolist()

reranker = CrossEncoder(fetch("cross-encoder/ms-marco-MiniLM-L6-v2", "reranker", "text-classification"))
expected["reranker"] = reranker.predict([(QUERY, text) for text in TEXTS], activation_fct=torch.nn.Identity()).tolist()

name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
classify = pipeline("text-classification", fetch(name, "sst2", "text-classification"), top_k=None, truncation=True)
for key, function in [("sst2", "softmax"), ("sst2Logits", "none")]:
    ranked = classify(TEXTS, function_to_apply=function)
    expected[key] = [[each["score"] for each in sorted(row, key=lambda each: each["label"])] for row in ranked]

resnet = AutoModelForImageClassification.from_pretrained(fetch("microsoft/resnet-50", "resnet", "image-classification"))
# The first leaves a margin of 87 pixels, on which torchvision's crop and this library's disagree.
sizes = {"wide.png": (365, 300), "tall.jpg": (480, 640)}
with torch.no_grad():
    pixels = AutoImageProcessor.from_pretrained("resnet")([picture(*each) for each in sizes.items()], return_tensors="pt")
    expected["resnet"] = dict(zip(sizes, resnet(**pixels).logits.tolist()))

for folder in ["multilingual", "sst2", "resnet"]:
    os.remove(f"{folder}/model.safetensors")
# Infinity fails on a folder with exactly one graph.
for folder in ["minilm", "reranker"]:
    os.link(f"{folder}/onnx/model.onnx", f"{folder}/onnx/same.onnx")

with open("expected.json", "w") as file:
    json.dump(expected, file)
