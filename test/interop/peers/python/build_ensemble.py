"""The steps before and after the forest in an ensemble: millimetres to centimetres, and the best class of each row."""

import onnx
from onnx import parser

HEADER = '<ir_version: 8, opset_import: ["" : 13]>'
GRAPHS = {
    "scale": "scale (float[N, 4] mm) => (float[N, 4] cm) <float ten = {10}> { cm = Div(mm, ten) }",
    "best": """best (float[N, 3] scores) => (int64[N, 1] species, float[N, 1] confidence) {
        species = ArgMax <axis = 1> (scores)
        confidence = ReduceMax <axes = [1]> (scores)
    }""",
}
for name, graph in GRAPHS.items():
    onnx.save(parser.parse_model(HEADER + graph), f"{name}.onnx")
