"""Remembers which of a client's targets are failing."""

from llmplug._dataclass import dataclass
from llmplug._runtime.process import ProcessLock
from llmplug._wire.options import check_count, check_seconds

_LONGEST_HINT = 600.0


@dataclass(slots=True, frozen=True, kw_only=True)
class CircuitBreaker:
    """Settings for when a client tries a failing model after its fallbacks, instead of first.

    Pass it as `Client(..., circuit_breaker=CircuitBreaker(failures=5))`. It only changes the order
    in which models are tried, and never makes a call fail.
    """

    failures: int = 3
    """How many attempts in a row must fail before the model is moved to the end."""

    cooldown: float = 30.0
    """How many seconds it stays there. Then one call tests whether it has recovered."""

    def __post_init__(self) -> None:
        check_count("failures", self.failures)
        check_seconds("cooldown", self.cooldown)


class Health:
    """The state of one target's circuit."""

    def __init__(self, settings: CircuitBreaker) -> None:
        self._settings = settings
        self._lock = ProcessLock()
        self.failures = 0
        self._hinted_until = 0.0
        self.skipped_until: float | None = None

    def admits(self, now: float) -> bool:
        """Say whether to use the target. After a cooldown, one caller is told yes, as a probe."""
        if self.skipped_until is None:
            return True
        with self._lock:
            if self.skipped_until is not None:
                if now < self.skipped_until:
                    return False
                self.skipped_until = now + self._settings.cooldown
            return True

    def answered(self) -> None:
        if self.failures:
            with self._lock:
                self.failures, self._hinted_until, self.skipped_until = 0, 0.0, None

    def failed(self, now: float, hint: float | None) -> None:
        with self._lock:
            self.failures += 1
            # Calls that were in flight together fail in any order, and the longest hint holds.
            self._hinted_until = max(self._hinted_until, now + min(hint or 0.0, _LONGEST_HINT))
            tripped = self.failures >= self._settings.failures
            until = max(self._hinted_until, now + self._settings.cooldown * tripped)
            self.skipped_until = until if until > now else None
