"""The format of messages that are only kept."""

from collections.abc import Sequence

from upriver.decode.decoder import Output
from upriver.decode.messages import MessageDecoder


class Undecoded(MessageDecoder):
    """Keeps records without decoding them, until a `decode` rule names their real format."""

    def read(self, messages: Sequence[bytes], first: int, arrivals: Sequence[int] | None) -> Output:
        return iter(())
