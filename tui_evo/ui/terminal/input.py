"""Terminal input: decodes bytes into events, and dispatches those events one at a time."""

import asyncio
import re
from codecs import getincrementaldecoder
from collections.abc import Awaitable, Callable, Iterator
from math import inf
from time import monotonic

from textual.events import CursorPosition, Event, InputEvent, Key, Paste
from textual.message import Message

from tui_evo.ui.terminal.internals import XTermParser, has_ready_tasks, parse_key_sequence

ESCAPE_TIMEOUT_SECONDS = 0.1  # without input, after which ESC is a key and ESC [ is Alt+[
SEQUENCE_TIMEOUT_SECONDS = 3.0  # without input, after which a partial sequence is dropped
QUIT_TIMEOUT_SECONDS = 0.75  # how long Ctrl+Q waits for earlier keys before they are dropped
_IDLE_TIMEOUT_SECONDS = 1.0  # how long a key waits for the event loop to become idle
MAX_TEXT_LENGTH = 4096  # characters in a paste or a burst of typing: the longest path
_MAX_TYPING_RATE = 200  # characters per second accepted once a burst exceeds that length
_MAX_KEY_SEQUENCE_LENGTH = 64  # characters in a sequence

_ESC, _PASTE_START, _PASTE_END = "\x1b", "\x1b[200~", "\x1b[201~"
# Some terminals begin a reply with one byte, 0x9B for ESC [ and so on. It is not UTF-8.
_C1_TO_ESCAPE = {chr(0xDC40 + ord(letter)): _ESC + letter for letter in "P[]X^_"}
_TEXT = re.compile(r"[^\x1b\x03\x11\x1a\udc80-\udcff]+")  # Ctrl+C, Q and Z are never dropped
_COMPLETE_SEQUENCE = re.compile(
    r"""\x1b\[200~ .*? \x1b\[201~                     # a paste
      | \x1b\[M ...                                   # an X10 mouse report
      | \x1b\[ (?: \[[A-E] | \d\$ )                   # keys of the Linux console and of rxvt
      | \x1b\[ (?!200~|M|\[) [ -?]*+ [@-~]            # a control sequence
      | \x1b O [0-9;]*+ [@-~]                         # a function key
      | \x1b [\]P_^X] [^\x00-\x1f\udc9c]*+ (?: \x07 | \x1b\\ | \udc9c )  # OSC, DCS, APC, PM, SOS
      | \x1b [^\x1b\[O\]P_^X\udc80-\udcff]            # Alt and a key
    """,
    re.VERBOSE | re.DOTALL,
)
_PARTIAL_SEQUENCE = re.compile(
    r"""\x1b\[ (?: 200~.* | M.* | \[ | [ -?]* )
      | \x1b O [0-9;]*
      | \x1b [\]P_^X] [^\x00-\x1f]* (?: \x1b\Z )?
      | \x1b
    """,
    re.VERBOSE | re.DOTALL,
)
_REPLY_START = re.compile(r"\x1b(\[[0-?IO]|\](\d|[lL].)|P[0-?!$+|]|_G|[_^X][ -~].)", re.DOTALL)
_CURSOR_REPORT = re.compile(r"\x1b\[(\d+);(\d+)R")
_TEXTUAL_REPORT = re.compile(  # mouse, focus, mode and window size reports
    r"\x1b\[(<\d+;-?\d+;-?\d+[Mm]|[IO]|\?\d+;\d\$y|48(;[1-9]\d*){2}(;\d+){2}t)"
)
_KITTY_TEXT_KEY = re.compile(r"\x1b\[(\d+);(\d+);(\d+)u")  # the key, 1 + modifiers, its text
_KITTY_ALT = 0b10
_NOT_TEXT = re.compile(r"\x1b\[[ -?]*[@-~]|[\x00-\x08\x0e-\x1f\x7f-\x9f\udc80-\udcff]")


class InputDecoder:
    """Converts terminal input into events, so that only key presses become keys.

    Input is split into sequences by the ECMA-48 grammar, and unknown sequences are dropped.
    Textual's parser alone would emit their characters as keys.
    """

    def __init__(self) -> None:
        self._parser = XTermParser()
        self._decode = getincrementaldecoder("utf-8")("surrogateescape").decode
        self._pending = ""  # the prefix of an incomplete sequence
        self._expired = ""  # a prefix that timed out as a key, but may yet be completed
        self._last_input_time = 0.0
        self._character_budget = float(MAX_TEXT_LENGTH)  # a token bucket of typed characters

    def feed(self, data: bytes, now: float) -> list[Message]:
        """Return the events that `data` completes at time `now`, in seconds.

        Pass empty `data` when a read times out, so that a partial sequence can expire.
        """
        idle_seconds = now - self._last_input_time
        if not data:
            return self._apply_timeouts(idle_seconds)
        text = self._pending + self._decode(data)
        if idle_seconds < SEQUENCE_TIMEOUT_SECONDS and _REPLY_START.match(self._expired + text):
            text = self._expired + text
        self._pending, self._expired, self._last_input_time = "", "", now
        self._character_budget = min(
            self._character_budget + idle_seconds * _MAX_TYPING_RATE, MAX_TEXT_LENGTH
        )
        return list(self._split_events(text))

    def _apply_timeouts(self, idle_seconds: float) -> list[Message]:
        """Expire the pending prefix if it has timed out. A lone ESC becomes the Escape key."""
        could_be_key = 0 < len(self._pending) <= 2
        if could_be_key and idle_seconds >= ESCAPE_TIMEOUT_SECONDS:
            self._expired, self._pending = self._pending, ""
            return [Key("escape", _ESC)] if self._expired == _ESC else []
        if idle_seconds >= SEQUENCE_TIMEOUT_SECONDS:
            self._pending = ""
        return []

    def _split_events(self, text: str) -> Iterator[Message]:
        """Yield the events in `text`, and keep a trailing partial sequence as pending."""
        while text:
            text = _C1_TO_ESCAPE.get(text[0], text[0]) + text[1:]
            if match := _TEXT.match(text):
                typed = match[0][: int(self._character_budget)]
                self._character_budget -= len(typed)
                for character in typed:
                    yield from self._parse_keys(character)
            elif match := _COMPLETE_SEQUENCE.match(text):
                yield from self._parse_sequence(match[0])
            elif match := _PARTIAL_SEQUENCE.match(text):
                if match.end() == len(text):
                    self._pending = _truncate_middle(text)
                elif match[0] == _ESC:
                    yield Key("escape", _ESC)
            elif text[0].isascii():
                yield from self._parse_keys(text[0])
            text = text[match.end() if match else 1 :]

    def _parse_sequence(self, sequence: str) -> list[Message]:
        if sequence.startswith(_PASTE_START):
            return [Paste(_NOT_TEXT.sub("", sequence)[:MAX_TEXT_LENGTH])]
        if len(sequence) > _MAX_KEY_SEQUENCE_LENGTH:
            return []
        if report := _CURSOR_REPORT.fullmatch(sequence):
            return [CursorPosition(x=int(report[2]) - 1, y=int(report[1]) - 1)]
        try:
            if _TEXTUAL_REPORT.fullmatch(sequence):
                return [
                    event for event in self._parser.feed(sequence) if not isinstance(event, Key)
                ]
            return [key for key in self._parse_keys(sequence) if _is_valid_key(key, sequence)]
        except ValueError, ArithmeticError:  # numbers that encode no key or position
            self._parser = XTermParser()
            return []

    def _parse_keys(self, sequence: str) -> list[Key]:
        return [key for key in parse_key_sequence(self._parser, sequence) if key.key != "<ignore>"]


def _truncate_middle(sequence: str) -> str:
    """Return the head of a partial `sequence`, and the tail that may begin its terminator."""
    head, rest = sequence[: 2 * MAX_TEXT_LENGTH], sequence[2 * MAX_TEXT_LENGTH :]
    return head + rest[-len(_PASTE_END) :]


def _is_valid_key(key: Key, sequence: str) -> bool:
    """Return False if Textual misread an Alt combination or an unknown sequence as plain `key`."""
    if len(sequence) == 2:
        return "+" in key.key  # line-editing keys such as Alt+B
    if kitty := _KITTY_TEXT_KEY.fullmatch(sequence):
        code, modifiers, text = map(int, kitty.groups())
        return not ((modifiers - 1) & _KITTY_ALT and chr(text).lower() == chr(code))
    return sequence.endswith("u") or sequence.startswith("\x1bO") or not key.is_printable


class InputQueue:
    """Dispatches each input event only after the previous one has taken effect.

    Keys can arrive together over a slow connection, and Textual would send them all to the widget
    that had the focus on arrival. A file name typed after `s` would then run as commands.
    """

    def __init__(self, dispatch: Callable[[Event], Awaitable[None]]) -> None:
        self._dispatch = dispatch
        self._events = asyncio.Queue[Event]()
        self._quit_deadline = inf

    def try_enqueue(self, event: Event) -> bool:
        """Queue `event` if it is user input other than Ctrl+C, and return whether it was queued."""
        is_user_input = isinstance(event, InputEvent | Paste) and not event.is_forwarded
        if not is_user_input or _is_key(event, "ctrl+c"):
            return False
        if _is_key(event, "ctrl+q"):
            self._quit_deadline = min(self._quit_deadline, monotonic() + QUIT_TIMEOUT_SECONDS)
        self._events.put_nowait(event)
        return True

    async def join(self) -> None:
        """Wait until all queued events have taken effect."""
        await self._events.join()

    async def dispatch_events(self) -> None:
        """Dispatch queued events until canceled, dropping those that delay Ctrl+Q too long."""
        while True:
            event = await self._events.get()
            if _is_key(event, "ctrl+q"):
                self._quit_deadline = inf
            if monotonic() < self._quit_deadline:
                await self._dispatch(event)
                await self._wait_until_idle()
            self._events.task_done()

    async def _wait_until_idle(self) -> None:
        """Wait until every other task is blocked on a timer, a thread or input, or a timeout."""
        deadline = monotonic() + _IDLE_TIMEOUT_SECONDS
        while has_ready_tasks() and monotonic() < min(deadline, self._quit_deadline):
            await asyncio.sleep(0)


def _is_key(event: Event, name: str) -> bool:
    return isinstance(event, Key) and event.key == name
