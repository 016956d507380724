import os
import sys

import pytest
import torch

if sys.platform != "linux":  # only Linux has Triton
    collect_ignore = ["test_triton.py"]
if not torch.cuda.is_available():
    # Triton reads this when it is imported, which any use of `torch.compile` may do.
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)
