"""The transport `reqwest`, which sends llmplug's requests with pyreqwest in place of httpx."""

# Both act when they are imported, and `_allocator` must be the first to import pyreqwest.
from llmplug_reqwest import _allocator, _exiting  # noqa: F401
from llmplug_reqwest._exchange import ReqwestTransport

__all__ = ["ReqwestTransport"]
