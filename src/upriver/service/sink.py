"""A collector's sink, through which it also says what went wrong."""

from upriver.service.recorder import RecorderSink


class ReportingSink(RecorderSink):
    def lost(self, messages: int) -> None:
        self._component.lost += messages

    def warn(self, problem: str | None) -> None:
        self._component.warning = problem
