# The demo that `npm start` serves: a small classifier of iris flowers, run in process.
server:
  port: ${PORT:-8080}

backends:
  local:
    type: onnx
    path: models/iris.onnx

models:
  iris:
    backend: local
    description: Tells three species of iris apart by four measurements, in centimetres.
    batching: true
    inputs:
      - name: X
        columns: [sepal_length, sepal_width, petal_length, petal_width]
    outputs:
      - { name: predict, from: output_label }
      - { name: predict_proba, from: output_probability }
    defaultOutputs: [predict]
    labels: models/iris.txt
    example: { sepal_length: 6.7, sepal_width: 3.0, petal_length: 5.2, petal_width: 2.3 }
