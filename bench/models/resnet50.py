"""timm's pretrained ResNet-50 at batch 1, with a photograph of a cat as its input."""

import warnings

from bench.model import Model, save_feeds


def make(model: Model) -> None:
    # These take seconds to import, and only the first run needs them.
    import skimage.data
    import timm
    import torch
    from PIL import Image

    network = timm.create_model("hf_hub:timm/resnet50.a1_in1k", pretrained=True).eval()
    preprocess = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    image = preprocess(Image.fromarray(skimage.data.chelsea())).unsqueeze(0)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            (image,),
            model.onnx,
            input_names=["image"],
            output_names=["logits"],
            opset_version=17,
            dynamo=False,
        )
    save_feeds({"image": image.numpy()}, model.inputs)
