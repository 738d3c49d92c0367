"""What a provider accepts in a conversation."""

from typing import Literal

from llmplug._dataclass import dataclass


@dataclass(slots=True, frozen=True, kw_only=True)
class HistoryRules:
    """What a provider accepts in a conversation. A dialect declares them as `rules`.

    The client rewrites each conversation to follow them before `encode` sees it, and reports the
    changes in `reply.adjustments`. The caller's messages are never changed.
    """

    system: Literal["anywhere", "leading", "none"] = "leading"
    """Where system messages are allowed. With "leading", later ones are moved to the top. With
    "none", all system text is put at the start of the first user turn."""

    tool_id: str = r"(?s).+"
    """A regular expression that each tool call's id must match in full. Other ids are replaced."""

    tool_id_length: int = 24
    """The length of a replacement id, which is made of letters and digits."""

    tool_name: str = r"(?s).+"
    """A regular expression for the tool names in earlier calls. A name that doesn't match, and
    isn't one of the request's tools, is rewritten with letters, digits and underscores."""

    ordered_results: bool = False
    """Whether tool results must be in the order of their calls. Set it if the protocol serves open
    models: many chat templates leave out the ids, so only the order links a result to its call."""

    blank_text: bool = True
    """Whether the provider accepts text that is only whitespace."""

    merge_turns: bool = False
    """Whether consecutive user turns, or consecutive assistant turns, must be merged into one."""

    user_first: bool = False
    """Whether the conversation must start with a user turn."""

    media_in_results: bool = False
    """Whether a tool result may hold images and documents. If not, they are moved to a user turn
    after it. Audio and video are always moved."""

    text_documents: bool = False
    """Whether a `Document` may be plain text. If not, it is sent as a `Text`, wrapped in tags."""

    image_urls: bool = True
    """Whether the provider fetches an image from a URL. If not, an image with only a URL raises."""

    document_urls: bool = True
    """The same as `image_urls`, for documents."""

    audio_urls: bool = False
    """The same as `image_urls`, for audio."""

    video_urls: bool = False
    """The same as `image_urls`, for video."""

    bucket_schemes: tuple[str, ...] = ()
    """The cloud storage URLs that the provider can read: any of "gs" and "s3"."""

    bare_signatures: bool = False
    """Whether to send this provider a `thought_signature` that has no `origin`."""

    placeholder_signature: str | None = None
    """A signature to put on a turn's first tool call if it has none from this provider."""
