PYTHON ?= python3
# The release that the figures were measured with. Empty takes the newest.
TORCH ?= ==2.13.0
BIN := .venv/bin
WORKERS := -n 2 --dist loadgroup

# SOURCE reaches the shell through the environment, so that any file name stays a name.
override SOURCE := $(value SOURCE)
export SOURCE

# These targets bring their own ROS wheels, which a sourced ROS must not mix with.
ifdef ROS_DISTRO
unexport PYTHONPATH LD_LIBRARY_PATH AMENT_PREFIX_PATH RMW_IMPLEMENTATION ROS_DISTRO
endif
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE

# pip compiles nothing, so Python must keep the few modules that it compiles on first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint test-gpu gpu-kit test-install test-kilted benchmark benchmark-gpu

demo: .venv/.demo
	$(BIN)/spino demo $${SOURCE:+-- "$$SOURCE"}

test: .venv/.test
	$(BIN)/pytest $(WORKERS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# In an environment of its own, since onnxruntime and onnxruntime-gpu overwrite each other.
.venv-gpu/.ready: setup.py
	$(PYTHON) -m venv .venv-gpu
	.venv-gpu/bin/pip install --upgrade pip
	.venv-gpu/bin/pip install -e '.[gpu,train,demo]' pytest-xdist hypothesis
	touch $@

test-gpu: .venv-gpu/.ready
	.venv-gpu/bin/python benchmarks/gpu_check.py --minutes 30

benchmark-gpu: .venv-gpu/.ready
	.venv-gpu/bin/python benchmarks/gpu.py

# For a GPU machine that has no network. GPU_PYTHON is its Python's version.
GPU_PYTHON ?= 3.12
gpu-kit: .venv/.demo
	$(BIN)/python benchmarks/gpu_kit.py $(GPU_PYTHON)

# A wheel, a git URL and colcon, from what is committed.
test-install: .venv/.test
	TORCH='$(TORCH)' $(BIN)/pytest test/ways_in.py

# The newest ROS with the oldest NumPy, where `make test` has Jazzy and NumPy 2.
test-kilted:
	$(PYTHON) -m venv .venv-kilted
	.venv-kilted/bin/pip install --quiet 'torch$(TORCH)' -e '.[cpu,train,demo,test]' \
	    'numpy<2' 'ros-rclpy[fastrtps]==9.1.2' ros-sensor-msgs==5.5.1 ros-diagnostic-msgs==5.5.1 \
	    ros-std-srvs==5.5.1 ros-nav-msgs==5.5.1 ros-visualization-msgs==5.5.1
	.venv-kilted/bin/pytest $(WORKERS)

benchmark: .venv/.demo
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/node.py

.venv/.demo: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile 'torch$(TORCH)' -e '.[cpu,train,ros,demo]'
	touch $@

.venv/.test: .venv/.demo
	$(BIN)/pip install --quiet --no-compile -e '.[test]'
	touch $@
