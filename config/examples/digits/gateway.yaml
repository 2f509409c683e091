# Detect, crop and classify: reads a line of dark digits on white.
#   curl -T number.png http://127.0.0.1:8080/predictions/number
backends:
  detect: { type: js, path: detect.mjs }
  read: { type: js, path: read.mjs }
  digit: { type: onnx, path: digit.onnx }

models:
  detect: { backend: detect }
  read: { backend: read }
  digit: { backend: digit, batching: true }

  number:
    pipeline:
      steps:
        detect: { model: detect }
        read: { model: read, inputs: { image: input.image, boxes: detect.boxes } }
      outputs: { text: read.text }
