"""A model and its rule as an ONNX graph, in doubles. Every value has the shape [rows, 1]."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import msgspec
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from minrisk import __version__
from minrisk.base.arrays import Array, Floats, Integers, offsets_of
from minrisk.base.errors import MinriskError, listed, quote
from minrisk.data.tables.levels import label_of
from minrisk.models.kernels.regression_trees import DEPTH
from minrisk.models.terms import TreeTerm, code_count
from minrisk.models.transforms.bins import padded_edges
from minrisk.output.export.cell_formats import (
    SPACES,
    UNREADABLE_CODE,
    NumberFormat,
    Spellings,
    character_class,
)
from minrisk.output.export.program import Operand, Value
from minrisk.output.export.translation import choice, probabilities
from minrisk.predictor.predictor import Predictor

_OPSET, _IR_VERSION = 20, 9  # the first with regular expressions
_OPERATORS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "where": "Where"}
_OPERATORS |= {"at_most": "LessOrEqual", "is_gap": "IsNaN", "least": "Min", "sum": "Sum"}
_OPERATORS |= {"exp": "Exp", "log": "Log", "floor": "Floor", "abs": "Abs"}
_OUTPUTS = "prediction", "probabilities"
# A runtime gives each regular expression a fixed memory. Past that it is slow, and logs errors.
_MOST_PATTERN_CHARACTERS = 6000
_LEAST_MARK = 1 - UNREADABLE_CODE  # added to each code, so that 0 can mean no match


def to_onnx(predictor: Predictor) -> onnx.ModelProto:
    if clashing := set(_OUTPUTS) & predictor.needed.keys():
        raise MinriskError(
            f"The graph's output has the name {listed(clashing)}. Rename that column."
        )
    graph, classes = _Graph(predictor.needed), predictor.model.classes
    p = probabilities(graph, predictor)
    choices, position = choice(graph, predictor, p)
    labels = np.array([*map(label_of, choices), ""], object)
    flat = graph.node("Squeeze", graph.positions(position.filled(len(choices))), np.array([1]))
    for name, value in zip(_OUTPUTS, (graph.node("Gather", labels, flat), graph.joined(p))):
        graph.nodes.append(helper.make_node("Identity", [value.code], [name]))
    types = {
        name: TensorProto.STRING if holds == "category" else TensorProto.DOUBLE
        for name, holds in predictor.needed.items()
    }
    inputs = [
        helper.make_tensor_value_info(name, kind, ["rows", 1]) for name, kind in types.items()
    ]
    outputs = [
        helper.make_tensor_value_info(_OUTPUTS[0], TensorProto.STRING, ["rows"]),
        helper.make_tensor_value_info(_OUTPUTS[1], TensorProto.DOUBLE, ["rows", len(classes)]),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "minrisk", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="minrisk",
        producer_version=__version__,
    )
    facts = {
        "classes": classes,
        "actions": choices,
        "columns": list(predictor.needed),
        "holds": predictor.needed,
    }
    helper.set_model_props(model, {k: msgspec.json.encode(v).decode() for k, v in facts.items()})
    return model


def _runs(marks: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """Split the patterns into runs that are each short enough for one regular expression."""
    run, length = dict[str, int](), 0
    for pattern in sorted(marks):
        if run and length + len(pattern) > _MOST_PATTERN_CHARACTERS:
            yield run
            run, length = {}, 0
        run[pattern] = marks[pattern]
        length += len(pattern)
    if run:
        yield run


class _Graph:
    def __init__(self, inputs: Mapping[str, str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._inputs, self._known = inputs, dict[object, str]()
        self._prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in inputs))

    def _name(self, operand: Operand | Array) -> str:
        if isinstance(operand, Value):
            return str(operand.code)
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, float)
        if (key := (array.dtype, array.shape, array.tobytes())) not in self._known:
            self._known[key] = f"{self._prefix}c{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, self._known[key]))
        return self._known[key]

    def node(self, operator: str, *operands: Operand | Array, **attributes: Any) -> Value:
        names = list(map(self._name, operands))
        if (key := (operator, *names, *attributes.items())) not in self._known:
            self._known[key] = f"{self._prefix}v{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [self._known[key]], **attributes))
        return Value(self, self._known[key])

    def positions(self, value: Value) -> Value:
        return self.node("Cast", value, to=TensorProto.INT64)

    def joined(self, values: Sequence[Value]) -> Value:
        return self.node("Concat", *values, axis=1)

    def _row_sums(self, values: Value) -> Value:
        return self.node("ReduceSum", values, np.array([1]))

    def apply(self, operation: str, *operands: Operand) -> Value:
        if not any(isinstance(each, Value) for each in operands):  # it must still have the rows
            shape = self.node("Shape", Value(self, next(iter(self._inputs))))
            operands = self.node("Expand", operands[0], shape), *operands[1:]
        return self.node(_OPERATORS[operation], *operands)

    def named(self, value: Value, hint: str) -> Value:
        return value

    def number(self, column: str, written: NumberFormat) -> Value:
        if self._inputs[column] == "category":
            raise MinriskError(
                f"{quote(column)} is both a category and an amount. Give each a column."
            )
        return Value(self, column)

    def level(self, column: str, spellings: Spellings) -> Value:
        text = Value(self, column)
        is_doubtful = self.node("RegexFullMatch", text, pattern=doubtful_pattern(spellings))
        code = is_doubtful.then(UNREADABLE_CODE, spellings.unseen)
        for patterns in loose_patterns(spellings), exact_patterns(spellings):
            marks = {pattern: own + _LEAST_MARK for pattern, own in patterns.items()}
            found = self.apply("sum", *(self._mark_of(text, run) for run in _runs(marks)), 0.0)
            code = (found <= 0).then(code, found - _LEAST_MARK)
        return code

    def _mark_of(self, text: Value, marks: Mapping[str, int]) -> Value:
        """Return the mark of the one pattern that matches, or 0.

        ONNX cannot change a text, so one regular expression tells each bit of the mark's rank.
        """
        distinct = sorted({0, *marks.values()})
        ranks = {mark: rank for rank, mark in enumerate(distinct)}
        bits = []
        for bit in (1 << k for k in range((len(distinct) - 1).bit_length())):
            pattern = whole(own for own, mark in marks.items() if ranks[mark] & bit)
            bits.append(self.node("RegexFullMatch", text, pattern=pattern).then(bit, 0))
        return self.entry(self.apply("sum", *bits), np.array(distinct))

    def count_under(self, value: Value, edges: Sequence[float]) -> Value:
        table = padded_edges([tuple(edges)])[0]
        found = self.node("Cast", self.node("Less", value, -np.inf), to=TensorProto.INT64)
        for step in (np.array(1 << k) for k in range(len(edges).bit_length())[::-1]):
            is_over = self.node(
                "Less",
                self.node("Gather", table, self.node("Add", found, step - np.array([1]))),
                value,
            )
            found = self.node("Where", is_over, self.node("Add", found, step), found)
        return self.node("Cast", found, to=TensorProto.DOUBLE)

    def entry(self, position: Value, values: Array) -> Value:
        return self.node("Gather", values.astype(float), self.positions(position))

    def find(self, key: Value, keys: Array, values: Array, otherwise: float) -> Value:
        position = self.count_under(key, keys.tolist())
        is_listed = self.entry(position, np.append(keys, np.nan)) <= key
        return is_listed.then(self.entry(position, np.append(values, 0.0)), otherwise)

    def _forms(self, inputs: Sequence[Value], slopes: Floats, constants: Floats) -> Value:
        return self.node(
            "Add", self.node("MatMul", self.joined(inputs), slopes.T.copy()), constants
        )

    def linear(self, inputs: Sequence[Value], slopes: Floats, constants: Floats) -> list[Value]:
        forms = self._forms(inputs, slopes, constants)
        return [self.node("Gather", forms, np.array([k]), axis=1) for k in range(len(slopes))]

    def square_sum(self, inputs: Sequence[Value], slopes: Floats, constants: Floats) -> Value:
        forms = self._forms(inputs, slopes, constants)
        return self._row_sums(forms * forms)

    def trees(self, term: TreeTerm, codes: Mapping[int, Value], roots: Integers) -> Value:
        """All rows take each step down all trees together. A move of 2 means to stay."""
        is_leaf = term.children == np.arange(len(term.asks))
        sizes = np.array(list(map(code_count, term.axes)))[term.asks] * ~is_leaf
        moves = term.right.astype(np.uint8)
        for asked, code in term.silent:
            moves[term.asks == asked, code] = 2
        listed_moves = np.append(
            np.zeros(moves.shape[1], np.uint8), moves[np.arange(moves.shape[1]) < sizes[:, None]]
        )
        starts = (moves.shape[1] + offsets_of(sizes)[:-1]) * ~is_leaf
        asks = np.searchsorted(list(codes), term.asks) * ~is_leaf
        every = self.positions(self.joined(list(codes.values())))
        nodes = self.node(
            "Add", self.positions(next(iter(codes.values())) * 0), roots[None].astype(np.int64)
        )
        for _ in range(DEPTH):
            own = self.node("GatherElements", every, self.node("Gather", asks, nodes), axis=1)
            move = self.positions(
                self.node(
                    "Gather",
                    listed_moves,
                    self.node("Add", self.node("Gather", starts, nodes), own),
                )
            )
            child = self.node(
                "Add", self.node("Gather", term.children.astype(np.int64), nodes), move
            )
            nodes = self.node("Where", self.node("Equal", move, np.array(2)), nodes, child)
        return self._row_sums(self.node("Gather", term.values, nodes))


_SPACE = character_class(SPACES)


def whole(patterns: Iterable[str]) -> str:
    """Return the pattern of a text that matches any of these once it is trimmed."""
    return f"{_SPACE}*(?:{'|'.join(patterns)}){_SPACE}*"


def exact_patterns(spellings: Spellings) -> dict[str, int]:
    return {"".join(map(_escaped, text)): code for text, code in spellings.exact.items()}


def loose_patterns(spellings: Spellings) -> dict[str, int]:
    """Return for each normal form the pattern of just the texts that have it, with its code."""
    others: defaultdict[str, str] = defaultdict(str, zip(ascii_lowercase, ascii_uppercase))
    for letter, lower in spellings.cases.items():
        others[lower] += letter
    classes = {lower: f"[{lower}{letters}]" for lower, letters in others.items()}
    classes[" "] = f"{_SPACE}+"

    def pattern_of(form: str) -> str:
        if spellings.has_numerals and re.fullmatch("-?[0-9]+", form):
            zeros = "" if form.startswith("-") else "0*"
            return f"{zeros}{form}(?:[.,]0?0?)?"
        if spellings.has_numerals and re.fullmatch(r"-?[0-9]+\.[0-9]+", form):
            return form.replace(".", "[.,]")
        return "".join(classes.get(each) or _escaped(each) for each in form)

    return {pattern_of(form): code for form, code in spellings.loose.items()}


def doubtful_pattern(spellings: Spellings) -> str:
    return f"(?s).*{character_class(spellings.doubtful)}.*"


def _escaped(character: str) -> str:
    is_sign = character.isascii() and not character.isalnum()
    return rf"\x{ord(character):02x}" if is_sign else character
