# Text to embedding to a scikit-learn classifier: which desk should answer a customer's message.
#   curl http://127.0.0.1:8080/json/topic -d '{"text": "I was billed twice this month."}'
backends:
  minilm: { type: onnx, path: "hf:Xenova/all-MiniLM-L6-v2" }
  classifier: { type: onnx, path: topics.onnx }

models:
  minilm: { backend: minilm, batching: true, text: { pooling: mean, normalize: true } }
  classifier: { backend: classifier, batching: true }

  topic:
    pipeline:
      steps:
        embed: { model: minilm }
        classify: { model: classifier, inputs: { embedding: embed.embedding } }
      outputs: { topic: classify.label, probabilities: classify.probabilities }
