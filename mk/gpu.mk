#   make gpu                on a machine with a GPU: test-gpu, then bench-gpu. They fetch nothing and
#                           leave .venv alone; the system needs nvcc, CMake, Ninja and Python with pip,
#                           numpy, protobuf, pybind11, scikit-build-core, pytest, hypothesis, highspy,
#                           onnxruntime and a CUDA build of torch.
#   make test-tensorrt      TensorRT builds an engine from our ONNX. Needs no GPU.

# With onnxruntime-gpu and TensorRT installed, add onnxruntime-cuda and onnxruntime-tensorrt.
GPU_BACKENDS ?= cuda
GPU_BUILD := $(CURDIR)/build/gpu
TENSORRT_RTX ?= tensorrt-rtx==1.7.1.116

.PHONY: gpu test-gpu bench-gpu gpu-package test-tensorrt

gpu: test-gpu bench-gpu

test-gpu bench-gpu gpu-package: PATH := $(subst $(CURDIR)/$(BIN):,,$(PATH))
test-gpu bench-gpu: export PYTHONPATH := $(GPU_BUILD)/site$(if $(PYTHONPATH),:$(PYTHONPATH))
test-gpu bench-gpu: export PYTHONUNBUFFERED := 1

gpu-package:
	rm -rf "$(GPU_BUILD)/site"
	$(SYSTEM_PYTHON) -m pip install --quiet --disable-pip-version-check --no-index --no-deps \
	  --no-build-isolation --target "$(GPU_BUILD)/site" . \
	  --config-settings build-dir="$(GPU_BUILD)/python" --config-settings cmake.define.OURO_CUDA=ON

# The C++ test comes first, because it needs no Python.
test-gpu:
	cmake -S runtime/cpp -B "$(GPU_BUILD)/runtime" -DOURO_TESTS=ON -DOURO_GPU_TESTS=ON -DOURO_CUDA=ON
	cmake --build "$(GPU_BUILD)/runtime" --target cuda_test cuda_abi_test
	ctest --test-dir "$(GPU_BUILD)/runtime" -R '^cuda_' --timeout 300 --output-on-failure
	$(MAKE) --no-print-directory gpu-package
	OURO_GPU_BACKENDS="$(GPU_BACKENDS)" $(SYSTEM_PYTHON) -m pytest tests/bundles/test_backends.py \
	  tests/train/test_gpu_training.py

bench-gpu: gpu-package
	$(SYSTEM_PYTHON) -m bench gpu gpu_training

# In a folder of its own, so that `make test` stays as it is.
build/tensorrt/.installed: mk/gpu.mk | $(PYTHON)
	$(PIP_INSTALL) --upgrade --target $(@D) $(TENSORRT_RTX)
	@touch $@

test-tensorrt: $(INSTALLED) build/sanitize build/tensorrt/.installed $(call tools,test)
	PYTHONPATH=build/tensorrt $(PYTHON) -c 'import tensorrt_rtx'
	PYTHONPATH=build/tensorrt OURO_SANITIZED_BUILD="$(CURDIR)/build/sanitize/runtime" \
	  $(PYTHON) -m pytest tests/bundles/test_backends.py::test_tensorrt_builds_an_engine
