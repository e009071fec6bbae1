"""Seeded messages, made from descriptors, and damage to their bytes and their JSON."""

import json
import math
import random
import time
from collections import defaultdict

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

TEXTS = [
    *("", " ", "\0", "\n", "\x1b[2J", "%s%n{0}", "'; --", "../x", "a|b", "=", "é", "İ", "\u202e😀"),
    *("0", "-1", "1.5", "nan", "inf", "-1e39", "3e38", "1e999", "1_0", "٣", "²", "9" * 5000),
    *("x" * 512, "x" * 513, "😀" * 128, "é" * 5000, "\0" * 70_000),
]
INTEGERS = [0, -1, 1, 2, 63, 64, 255, 500, 501, 512, 513, 10_000, 65_536, 10**9]
INTEGERS += [sign * 2**bits - (sign > 0) for bits in (31, 32, 53, 63) for sign in (1, -1)]
NUMBERS = [0.0, -0.0, -1.0, 1e-45, 1e9, 1e19, 3e38, -3e38, 1e308, math.inf, -math.inf, math.nan]
SECONDS = [0, -1, -62_135_596_800, 253_402_300_799, 2**31, 2**63 - 1, -(2**63)]
FILES = [b"\0", b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"\0\0\0\x18ftypmp42", b"a.jpg"]
# An unknown field. A message this large is sized up by a kernel before it is parsed.
PADDING = b"\xfa\x7f\x80\x80\x04" + bytes(1 << 16)
JSON_VALUES = [None, True, -1, 1e999, 10**400, "", "\ud800", "NaN", [], [None], [[1]], {}, {"": 0}]


def topic_of(name):
    """Fields that take the same words: from_user_id, user_id and user_ids, say."""
    return "_".join(name.removesuffix("s").split("_")[-2:])


class Inputs:
    """Most values come from `words`, so that most messages get past validation."""

    def __init__(self, seed, vector_length=4):
        self.random, self.vector_length = random.Random(seed), vector_length
        self.words = defaultdict(list)
        self.teach(
            user_id=["ana", "bo", "cy"], item_id=["a", "b", "c"], language=["en", "fr", "zh"]
        )
        self.teach(action=["click", "like", "watch", "dislike", "impression", "search"])
        self.teach(author_id=["ana", "bo"], name=["k", "v"], gender=["f", "m"])
        self._wildness = 0

    def teach(self, **words):
        for name, more in words.items():
            self.words[topic_of(name)] += more

    def learn(self, reply):
        """Later requests may name what a reply did: items, pages, tokens."""
        for field, value in reply.ListFields():
            for one in value[:3] if field.is_repeated and not _is_map(field) else [value]:
                if isinstance(one, str):
                    self.teach(**{field.name: [one]})
                elif hasattr(one, "ListFields"):
                    self.learn(one)

    def message(self, descriptor):
        self._wildness = self.random.choice([0, 0.02, 0.1, 0.5])
        return self._filled(GetMessageClass(descriptor)(), 0)

    def damaged(self, content):
        content, pick = bytearray(content), self.random.randrange
        for _ in range(self.random.choice([1, 1, 2, 8])):
            at = pick(len(content) + 1)
            start, end = sorted([at, pick(len(content) + 1)])
            match pick(6):
                case 0:
                    del content[at:]
                case 1:
                    del content[at : at + pick(1, 9)]
                case 2:
                    content[at:at] = content[start:end][:4096]
                case 3:
                    content[at:at] = b"\xff" * pick(1, 11)
                case _:
                    content[at : at + 1] = self.random.randbytes(1)
        return bytes(content)

    def damaged_text(self, text):
        """Half of the time a digit changes, which keeps the form of an id or a token."""
        if text and self.random.random() < 0.5:
            at = self.random.randrange(len(text))
            return text[:at] + self.random.choice("07f") + text[at + 1 :]
        return self.damaged(text.encode()).decode(errors="replace")

    def packed(self, message):
        roll = self.random.random()
        if roll < 0.02:
            return self.random.randbytes(self.random.randrange(40))
        content = message.SerializeToString(deterministic=True)
        padding = PADDING if self.random.random() < 0.1 else b""
        return padding + (self.damaged(content) if roll < 0.2 else content)

    def record(self, descriptor):
        """A Kafka record's key and value."""
        key = self.random.choice([None, b"", b"\xff", self._word("item_id").encode()])
        message, roll = self.message(descriptor), self.random.random()
        if roll < 0.1:
            return key, None
        try:
            document = json_format.MessageToDict(message)
        except (json_format.SerializeToJsonError, ValueError, OverflowError):
            return key, self.packed(message)
        if roll < 0.55:
            return key, self.packed(message)
        if roll < 0.7:
            field = self.random.choice(descriptor.fields)
            document[field.json_name] = self.random.choice(JSON_VALUES + TEXTS)
        text = json.dumps(document, sort_keys=True).encode()
        if roll < 0.71:
            text = b'{"a":' * 5000 + text + b"}" * 5000
        return key, self.damaged(text) if roll > 0.9 else text

    def _is_wild(self):
        return self.random.random() < self._wildness

    def _filled(self, message, depth):
        if message.DESCRIPTOR.full_name == "google.protobuf.Timestamp":
            age = self.random.choice([-3000, 0, 60, 10**5, 10**9])
            message.seconds = (
                self.random.choice(SECONDS) if self._is_wild() else int(time.time()) - age
            )
            message.nanos = self.random.choice([-1, 10**9, 999]) if self._is_wild() else 0
            return message
        fields = list(message.DESCRIPTOR.fields)
        for choice in message.DESCRIPTOR.oneofs:
            chosen = self.random.choice(choice.fields)
            fields = [f for f in fields if f is chosen or f.containing_oneof is not choice]
        for field in fields:
            if self.random.random() < self._chance_of(field, depth):
                self._fill(message, field, depth)
        return message

    def _chance_of(self, field, depth):
        if depth > 12:
            return 0
        if topic_of(field.name) in ("user_id", "item_id", "author_id", "action", "kind"):
            return 1 - self._wildness / 4
        if field.message_type and (field.is_repeated or field.containing_oneof):
            return 0.3 if _is_map(field) else 0.95
        rare = field.type == FieldDescriptor.TYPE_BYTES or field.name == "page_token"
        return 0.03 if rare else 0.3

    def _fill(self, message, field, depth):
        held = getattr(message, field.name)
        count = self.random.choice([1, 1, 2, 3] if depth else [1, 2, 5, 20])
        if _is_map(field):
            value = field.message_type.fields_by_name["value"]
            held.update({self._word("name"): self._scalar(value) for _ in range(count)})
        elif field.message_type:
            for inner in [held.add() for _ in range(count)] if field.is_repeated else [held]:
                inner.SetInParent()
                self._filled(inner, depth + 1)
        elif field.is_repeated:
            count = self.vector_length if field.cpp_type == field.CPPTYPE_FLOAT else count
            if self._is_wild():
                count = self.random.choice([0, 1, 600, 10_001])
            values = [self._scalar(field) for _ in range(min(count, 600))]
            held.extend(
                values + [value for value in values[:1] if len(str(value)) < 99] * (count - 600)
            )
        else:
            setattr(message, field.name, self._scalar(field))

    def _scalar(self, field):
        choice, wild = self.random.choice, self._is_wild()
        if field.type == FieldDescriptor.TYPE_STRING:
            return self._word(field.name)
        if field.type == FieldDescriptor.TYPE_BYTES:
            return choice(FILES) + self.random.randbytes(choice([0, 30]))
        if field.type == FieldDescriptor.TYPE_BOOL:
            return choice([True, False])
        if field.enum_type:
            return choice([-1, 99]) if wild else choice(field.enum_type.values).number
        if field.cpp_type in (field.CPPTYPE_FLOAT, field.CPPTYPE_DOUBLE):
            return choice(NUMBERS) if wild else self.random.uniform(0, 50)
        number = choice(INTEGERS) if wild else self.random.randrange(1, 30)
        half = 2**31 if field.cpp_type in (field.CPPTYPE_INT32, field.CPPTYPE_UINT32) else 2**63
        signed = field.cpp_type in (field.CPPTYPE_INT32, field.CPPTYPE_INT64)
        return (number + half * signed) % (2 * half) - half * signed

    def _word(self, name):
        # Half of the time from the first few, so that calls meet on the same users and items.
        known = self.words[topic_of(name)] or ["k", "v", "1", "2.5", "red fox"]
        word = self.random.choice(known[:6] if self.random.random() < 0.5 else known)
        if not self._is_wild():
            return word
        return self.damaged_text(word) if self.random.random() < 0.5 else self.random.choice(TEXTS)


def _is_map(field):
    return field.message_type and field.message_type.GetOptions().map_entry
