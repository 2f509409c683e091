"""Each client as its own manual shows it, with only the address changed."""

import json
import sys

import cohere
import ollama
from huggingface_hub import InferenceClient
from langchain_openai import OpenAIEmbeddings
from openai import OpenAI

job = json.loads(sys.argv[1])
url, texts, query = job["url"], job["texts"], job["query"]

openai = OpenAI(base_url=f"{url}/v1", api_key="none")
embedded = openai.embeddings.create(model="minilm", input=texts)
langchain = OpenAIEmbeddings(model="minilm", base_url=f"{url}/v1", api_key="none", check_embedding_ctx_length=False)
asked = dict(model="reranker", query=query, documents=texts, top_n=3)
first = cohere.Client("none", base_url=url).rerank(**asked, return_documents=True)
second = cohere.ClientV2("none", base_url=url).rerank(**asked)
local = ollama.Client(url)


def task(model):
    return InferenceClient(f"{url}/huggingface/{model}")


print(
    json.dumps(
        {
            "openai": [each.embedding for each in embedded.data],
            "tokens": embedded.usage.prompt_tokens,
            "models": [[each.id for each in openai.models.list()], [each.model for each in local.list().models]],
            "model": openai.models.retrieve("minilm").id,
            "langchain": langchain.embed_documents(texts),
            "cohere": [[[each.index, each.relevance_score] for each in reply.results] for reply in (first, second)],
            "document": first.results[0].document.text,
            "ollama": local.embed("minilm", texts).embeddings,
            "features": task("minilm").feature_extraction(texts).tolist(),
            "similarity": task("minilm").sentence_similarity(texts[0], texts[:2]),
            "sentiment": [[each.label, each.score] for each in task("sst2").text_classification(texts[3])],
            "image": [each.score for each in task("resnet").image_classification(job["image"])],
        }
    )
)
