"""Whether to try a failed call again, and after how long."""

from llmplug.errors import (
    ConfigurationError,
    InvalidRequestError,
    LLMError,
    ProviderError,
    QuotaExceededError,
)

DEFAULT_MAX_RETRIES = 2
_FIRST_WAIT = 0.5
_LONGEST_BACKOFF = 8.0
_LONGEST_HINT = 120.0


class RetryPolicy:
    """How often, and after what waits, one target is asked again."""

    def __init__(self, max_retries: int) -> None:
        if type(max_retries) is not int or max_retries < 0:
            raise ConfigurationError(
                f"max_retries must be a whole number from 0, not {max_retries!r}.",
                setting="max_retries",
            )
        self.max_retries = max_retries

    def wait(self, error: LLMError, failures: int, left: float | None) -> float | None:
        """Return the seconds to wait after this many failures, or None to give up.

        `left` is the time until the call's deadline, if it has one.
        """
        if failures > self.max_retries or not isinstance(error, ProviderError):
            return None
        if error._retries_spent:
            return None
        if not error.retryable or isinstance(error, QuotaExceededError | InvalidRequestError):
            return None
        # A server's 0 may be a fraction rounded down, or a date on a clock that is behind ours.
        disproved = not error.retry_after and error.status_code and failures > 1
        if error.retry_after is None or disproved:
            # Not the module's shared generator, whose sequence an application may have seeded.
            from random import SystemRandom

            backoff = min(_FIRST_WAIT * 2.0 ** min(failures - 1, 16), _LONGEST_BACKOFF)
            wait = backoff * SystemRandom().uniform(0.75, 1.0)
        else:
            wait = max(error.retry_after, 0.0)
        in_time = wait <= _LONGEST_HINT if left is None else wait < left
        return wait if in_time else None
