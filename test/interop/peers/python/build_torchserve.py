"""Archives the custom handlers, and a workflow that doubles twice."""

import subprocess
from pathlib import Path

HERE = Path(__file__).parent

# TorchServe queues a node's job before it listens for the answer, so on a busy machine it loses some answers.
# It then waits out the timeout, which is therefore short, and tries again.
WORKFLOW = """\
models:
  min-workers: 1
  max-workers: 1
  batch-size: 1
  retry-attempts: 8
  timeout-ms: 3000
  first:
    url: double.mar
  second:
    url: double.mar
dag:
  first: [second]
  second: [summarize]
"""

for name in ("double", "describe", "mirror"):
    flags = [f"--model-name={name}", "--version=1.0", f"--handler={HERE}/torchserve_{name}.py"]
    subprocess.run(["torch-model-archiver", *flags], check=True)

Path("quadruple.yaml").write_text(WORKFLOW)
flags = ["--workflow-name=quadruple", "--spec-file=quadruple.yaml", f"--handler={HERE}/torchserve_workflow.py"]
subprocess.run(["torch-workflow-archiver", *flags], check=True)
