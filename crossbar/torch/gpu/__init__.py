"""Triton kernels for the march and the read. Only the modules named `*_kernels` import Triton."""
