"""The text of errors, findings and notes.

Other packages create a `Message` or an `UnseenError` from a code and values. `catalog` holds the
template of each code, and `rendering` spells options for the current interface.
"""

from unseen.messages.message import Message, join_messages
from unseen.messages.rendering import use_interface

__all__ = ["Message", "join_messages", "use_interface"]
