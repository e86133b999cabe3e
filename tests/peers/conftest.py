import os
import sys

import pytest
from huggingface_hub import hf_hub_download

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# With this module missing, OpenVINO uses a stub that sends nothing.
sys.modules["openvino_telemetry"] = None


@pytest.fixture(scope="session")
def minilm():
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
