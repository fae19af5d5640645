"""What a model costs on paper: its arithmetic and its weights."""

import math

import onnx
import onnxruntime as ort

from bench.model import Model, load_feeds

Shapes = dict[str, tuple[int, ...]]


def _shapes(model: Model, proto: onnx.ModelProto, names: set[str]) -> Shapes:
    """Observes shapes in a run, since static inference gives up on computed ones."""
    probed = onnx.ModelProto()
    probed.CopyFrom(proto)
    probes = {name: f"{name}/probe" for name in names}
    for name, probe in probes.items():
        probed.graph.node.append(onnx.helper.make_node("Shape", [name], [probe]))
        probed.graph.output.append(onnx.ValueInfoProto(name=probe))
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(probed.SerializeToString(), options)
    shapes = session.run(list(probes.values()), load_feeds(model.inputs))
    return {name: tuple(shape.tolist()) for name, shape in zip(probes, shapes, strict=True)}


def _products_per_output(node: onnx.NodeProto, shapes: Shapes) -> int:
    if node.op_type == "Conv":
        return math.prod(shapes[node.input[1]][1:])
    transposed = any(a.name == "transA" and a.i for a in node.attribute)
    return shapes[node.input[0]][0 if transposed else -1]


def flops(model: Model) -> int:
    """Counts two for each product in a direct Conv, Gemm or MatMul, on the saved inputs."""
    proto = onnx.load(model.onnx)
    nodes = [node for node in proto.graph.node if node.op_type in ("Conv", "Gemm", "MatMul")]
    shapes = _shapes(model, proto, {name for n in nodes for name in (*n.input[:2], n.output[0])})
    return sum(2 * math.prod(shapes[n.output[0]]) * _products_per_output(n, shapes) for n in nodes)


def weight_bytes(model: Model) -> int:
    weights = onnx.load(model.onnx).graph.initializer
    return sum(onnx.numpy_helper.to_array(weight).nbytes for weight in weights)
