# A cascade across two protocols: a model on a V2 server answers, and one on MLflow gets the rows that it is unsure of.
backends:
  mlserver: { type: v2, url: "${QUICK_URL:-http://127.0.0.1:8081}" }
  mlflow: { type: mlflow, url: "${CAREFUL_URL:-http://127.0.0.1:5000}" }
  best: { type: js, path: best.mjs }

models:
  forest:
    backend: mlserver
    batching: true
    inputs: [{ name: X, datatype: FP64, shape: [-1, 4] }]
  second-opinion: { backend: mlflow, batching: true }
  best: { backend: best, batching: true }

  species:
    pipeline:
      steps:
        quick: { model: forest, inputs: { X: input.flower } }
        best: { model: best, inputs: { scores: quick.predict_proba } }
        careful:
          model: second-opinion
          inputs: { X: input.flower }
          when: { value: best.confidence, below: 0.9 }
      outputs:
        label: [careful.predictions, best.label]
        confidence: best.confidence
    example: { flower: [6.0, 2.7, 5.1, 1.6] }
