"""The transport `reqwest`, which sends llmplug's requests with pyreqwest in place of httpx."""

from llmplug_reqwest import _allocator  # noqa: F401  It must be the first to import pyreqwest.
from llmplug_reqwest._exchange import ReqwestTransport

__all__ = ["ReqwestTransport"]
