# The benchmark's Python. PyTorch only exports ResNet-50; this build is a tenth the size of the
# default wheel, which brings CUDA along.
name: graphc-bench
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.13.0
  - torchvision=0.28.0
  - timm=1.0.27
