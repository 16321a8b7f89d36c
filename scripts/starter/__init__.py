"""Makes the bundled dataset from public packages and models. See docs/starter-dataset.md."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reports to Microsoft by default.
