"""Decoding of terminal input: only key presses become keys."""

import string

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual.events import CursorPosition, Key, MouseDown, Paste

from tui_evo.ui.terminal.input import MAX_TEXT_LENGTH, InputDecoder

REPLIES = [
    b"\x1b]11;rgb:1414/1919/1f1f\x1b\\",
    b"\x1b]10;rgb:ffff/ffff/ffff\x07",
    "\x1b]lquit 日本\x1b\\".encode(),
    b"\x1bP>|tmux 3.3a\x1b\\",
    b"\x1bP1+r524742=38\x1b\\",
    b"\x1b_Gi=31;OK\x1b\\",
    b"\x1b^private\x1b\\",
    b"\x1bXstring\x1b\\",
    b"\x1b[?61;6;7c",
    b"\x1b[?64;1;2;6;9;15;16;17;18;21;22;28;29;32;42;44;45;46;47;52;314;444;999c",
    b"\x1b[>0;10;1c",
    b"\x1b[12;40R",
    b"\x1b[?12;40;1R",
    b"\x1b[0n",
    b"\x1b[?997;1n",
    b"\x1b[?25u",
    b"\x1b[8;24;80t",
    b"\x1b[?2026;2$y",
    b"\x1b[4;2$y",
    b"\x1b[113~",
    b"\x1b[I",
    b"\x9b?61;6c",
    b"\x9d11;rgb:0/0/0\x9c",
]


def decode_events(*chunks, interval=0.0):
    """Return the events from `chunks` that arrive `interval` seconds apart, after all timeouts."""
    decoder, decoded, now = InputDecoder(), [], 0.0
    for chunk in chunks:
        decoded += decoder.feed(chunk, now)
        now += interval
        decoded += decoder.feed(b"", now)
    return decoded + decoder.feed(b"", now + 60)


def decode_keys(*chunks, interval=0.0):
    return [
        event.key for event in decode_events(*chunks, interval=interval) if isinstance(event, Key)
    ]


@pytest.mark.parametrize("reply", REPLIES)
def test_terminal_reply_yields_no_key_at_any_split(reply):
    assert decode_keys(b"a" + reply + b"b") == ["a", "b"]
    assert decode_keys(*(bytes([byte]) for byte in reply + b"b"), interval=0.05) == ["b"]
    for split_index in range(1, len(reply)):
        assert decode_keys(reply[:split_index], reply[split_index:] + b"b", interval=0.05) == ["b"]
        lone_escape = ["escape"] if reply[:split_index] == b"\x1b" else []  # same bytes as the key
        assert decode_keys(reply[:split_index], reply[split_index:] + b"b", interval=2) == [
            *lone_escape,
            "b",
        ]


@pytest.mark.parametrize("suffix", [b"", b"\x1b[2;7R"])
def test_alt_combination_never_yields_plain_key(suffix):
    for character in string.printable:
        decoded = decode_keys(b"\x1b" + character.encode() + suffix, b"n", interval=0.2)
        assert [key for key in decoded if "+" not in key] == ["n"], character
    assert decode_keys(b"\x1b[113;3u\x1b[113;3;113u") == ["alt+q"]


def test_keys_clicks_and_cursor_reports_are_decoded():
    data = "é\x1b[A\x1bOB\x1b[5~\x1b[Z\x1b[113;;113u\x1b[27u\r\x1b\x1b[2;7R\x1b\x1b".encode()
    assert (
        decode_keys(data)
        == ["é", "up", "down", "pageup", "shift+tab", "q", "escape", "enter"] + ["escape"] * 3
    )
    click, cursor_report = decode_events(b"\x1b[<0;5;9M\x1b[2;7R")
    assert (type(click), click.x, click.y) == (MouseDown, 4, 8)
    assert (type(cursor_report), cursor_report.x, cursor_report.y) == (CursorPosition, 6, 1)


def test_paste_is_one_text_event_at_any_split():
    data = "\x1b[200~q\x1b[2;7R 日本.json\n\x1b[201~".encode()
    for split_index in range(1, len(data)):
        [paste] = decode_events(data[:split_index], data[split_index:])
        assert paste.text == "q 日本.json\n"


def test_long_input_is_truncated_and_ctrl_q_is_kept():
    flood = [b"x" * 4096] * 100
    assert decode_keys(*flood, b"\x11") == ["x"] * MAX_TEXT_LENGTH + ["ctrl+q"]
    assert decode_keys(b"\x1b]52;c;", *flood, b"\x11") == ["ctrl+q"]
    paste, key = decode_events(b"\x1b[200~", *flood, b"\x1b[20", b"1~\x11")
    assert (type(paste), paste.text, key.key) == (Paste, "x" * MAX_TEXT_LENGTH, "ctrl+q")


@given(st.lists(st.binary(max_size=3) | st.sampled_from([b"\x1b", b"\x1b[", b"9999999;", b"u"])))
def test_keys_are_decoded_after_random_bytes(noise):
    assert decode_keys(b"".join(noise), b"\x1b[A", interval=5)[-1] == "up"
