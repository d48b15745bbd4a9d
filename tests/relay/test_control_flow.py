"""Closures, cells, data and recursion, on values that arrive at run time."""

import numpy as np
import pytest

from tensorkiln import ExecutionError
from tests.relay.batching import IREE, XLA, Case, assert_all, f32, floats, i32

LIBRARY = """
type List[A] { Cons(A, List[A]), Nil }
type Option[A] { Some(A), None }
def @map[A, B](%f: fn(A) -> B, %xs: List[A]) -> List[B] {
  match (%xs) { Cons(%x, %rest) => Cons(%f(%x), @map(%f, %rest)), Nil => Nil }
}
def @fold[A, B](%f: fn(A, B) -> A, %acc: A, %xs: List[B]) -> A {
  match (%xs) { Cons(%x, %rest) => @fold(%f, %f(%acc, %x), %rest), Nil => %acc }
}
def @nth[A](%xs: List[A], %n: int32) -> A {
  match? (%xs) { Cons(%x, %rest) => if (%n == 0) { %x } else { @nth(%rest, %n - 1) } }
}
def @range(%n: int32) -> List[int32] { if (%n == 0) { Nil } else { Cons(%n, @range(%n - 1)) } }
def @total(%xs: List[int32]) { @fold(fn (%a, %b) { %a + %b }, 0, %xs) }
def @sum_to(%n: int32) -> int32 { if (%n == 0) { 0 } else { %n + @sum_to(%n - 1) } }
def @count(%n: int32, %acc: int32) { if (%n == 0) { %acc } else { @count(%n - 1, %acc + 2) } }
def @fib(%n: int32) { if (%n < 2) { %n } else { @fib(%n - 1) + @fib(%n - 2) } }
def @even(%n: int32) -> bool { if (%n == 0) { True } else { @odd(%n - 1) } }
def @odd(%n: int32) -> bool { if (%n == 0) { False } else { @even(%n - 1) } }
def @ackermann(%m: int32, %n: int32) -> int32 {
  if (%m == 0) { %n + 1 } else {
    if (%n == 0) { @ackermann(%m - 1, 1) } else { @ackermann(%m - 1, @ackermann(%m, %n - 1)) }
  }
}
def @female(%n: int32) -> int32 { if (%n == 0) { 1 } else { %n - @male(@female(%n - 1)) } }
def @male(%n: int32) -> int32 { if (%n == 0) { 0 } else { %n - @female(@male(%n - 1)) } }
def @whole(%n: int32) -> int32 { if (%n < 1) { 0 } else { let %p = @pair(%n); %p.0 + %p.1 } }
def @pair(%n: int32) -> (int32, int32) {
  if (mod(%n, 3) == 0) { @pair(%n - 1) } else { (@whole(%n - 1), %n) }
}
"""
TEN, ONE = i32(10), i32(1)


def compile_time_structure():
    yield Case("@total(@map(fn (%v) { %v * $0 }, @range(40)))", [TEN], i32(8200))
    yield Case(
        "{ let %f = if ($0 > 5) { fn (%v) { %v + $0 } } else { fn (%v) { -%v } }; %f(2) }",
        [TEN],
        i32(12),
    )
    chosen = "match (if ($0 > 5) { Some($0 * 2) } else { None }) { Some(%v) => %v, None => -1 }"
    yield Case(chosen, [TEN], i32(20))
    yield Case(chosen, [ONE], i32(-1))
    yield Case("@nth(Cons(5, Cons(6, Cons(7, Nil))), $0)", [ONE], i32(6))
    yield Case(
        "{ let %r = ref(1); if ($0 > 5) { ref_write(%r, $0) } else { () }; ref_read(%r) }",
        [TEN],
        TEN,
    )
    aliased = "let %a = ref(1); let %b = ref(2); ref_write(if ($0 > 5) { %a } else { %b }, 9)"
    yield Case(f"{{ {aliased}; (ref_read(%a), ref_read(%b)) }}", [ONE], (ONE, i32(9)))
    # A labelled node is computed once, and never if it is unused.
    counted = "let %r = ref(0); let %f = fn () { ref_write(%r, ref_read(%r) + 1); ref_read(%r) }"
    yield Case(f"{{ {counted}; %0 = %f(); %1 = %f(); (%0, %0, %f()) }}", [], (ONE, ONE, i32(2)))
    yield Case(
        "{ let %v = $0; let %v = %v + 1; let %f = fn () { %v }; let %v = 0; %f() }", [TEN], i32(11)
    )


def recursion():
    yield Case("(@sum_to($0), @fib($0), @even($0))", [TEN], (i32(55), i32(55), np.True_))
    yield Case("@count($0 * 10000, 0)", [TEN], i32(200_000))
    yield Case("(@count(50000, 0), @fib(20))", [], (i32(100_000), i32(6765)))
    yield Case("@ackermann($0 + 1, 3)", [ONE], i32(9))
    yield Case("(@female($0), @male($0 + 1))", [TEN], (i32(6), i32(7)))
    yield Case("@whole($0)", [TEN], i32(10 + 8 + 7 + 5 + 4 + 2 + 1))
    tally = """{
      let %calls = ref(0);
      let %walk = fn (%n: int32) -> () {
        if (%n < 2) { () } else {
          %walk(%n - 1); ref_write(%calls, ref_read(%calls) + 1); %walk(%n - 2)
        }
      };
      %walk($0); ref_read(%calls)
    }"""
    yield Case(tally, [TEN], i32(88))
    steps, weight = floats(10, 3), floats(3, 3)
    state = np.zeros(3, "float32")
    for step in steps:
        state = np.tanh(weight @ state + step)
    cell = """{
      let %loop = fn (%i: int32, %h) {
        if (%i < $2) { %loop(%i + 1, tanh(nn.dense(%h, $1, units=3) + take($0, %i, axis=0))) }
        else { (%i, %h) }
      };
      %loop(0, zeros(shape=[3], dtype="float32")).1
    }"""
    yield Case(cell, [steps, weight, TEN], state)
    growing = """{
      let %grow = fn (%i: int32, %all: Tensor[(?), float32]) -> Tensor[(?), float32] {
        if (%i == 0) { %all } else { %grow(%i - 1, concatenate((%all, $0))) }
      };
      %grow(2, $0)
    }"""
    yield Case(growing, [f32([1, 2])], f32([1, 2] * 3))


@pytest.mark.parametrize("family", [compile_time_structure, recursion])
def test_values(compiler, family):
    assert_all(compiler, list(family()), XLA, LIBRARY)


@pytest.mark.parametrize("target", [IREE, XLA])
def test_an_overflow_or_a_failed_match_is_a_run_time_error(compiler, target):
    main = "def @main(%n: int32, %i: int32) { (@sum_to(%n), @nth(Cons(5, Cons(6, Nil)), %i)) }"
    program = compiler.load(LIBRARY + main, target)
    assert "stack of 16384 calls" in str(program.manifest.notes)
    deepest = 16384 if target == XLA else 100  # each of IREE's steps waits for the device
    assert program(deepest, 1) == (deepest * (deepest + 1) // 2, 6)
    with pytest.raises(ExecutionError, match="stack overflow" if target == IREE else None):
        program(16385, 1)
    with pytest.raises(ExecutionError, match=r"match\?.*line 11" if target == IREE else None):
        program(3, 2)
    assert program(3, 0) == (6, 5)


def test_tail_calls_need_no_stack(compiler):
    main = "def @main(%n: int32) { (@even(%n), @count(%n, 0)) }"
    text = compiler.emit(LIBRARY + main, XLA, "stablehlo").decode()
    assert text.count("stablehlo.while") == 2
    assert "dynamic_update_slice" not in text


@pytest.mark.parametrize(
    ("main", "words"),
    [
        ("@total(@range(%n))", "shape depends on run-time values"),
        ("let %f = fn (%xs) -> int32 { %f(Cons(1, %xs)) }; %f(Nil)", "unbounded unrolling"),
        ("let %f = fn (%v: int32) -> int32 { %f(%v + 1) }; %f(%n)", "never returns"),
        ("@nth(Cons(%n, Nil), 1)", "every run would fail"),
        ("Cons(%n, Nil)", "only tensors and tuples"),
        (
            "let %f = fn (%i, %xs) { if (%i < 1) { @total(%xs) } "
            "else { %f(%i - 1, Cons(%i, %xs)) } }; %f(%n, Nil)",
            "depends on run-time values",
        ),
    ],
)
def test_refusals_have_a_cause_and_a_line(compiler, main, words):
    [error] = compiler.refusal(f"{LIBRARY}def @main(%n: int32) {{ {main} }}", XLA).diagnostics
    assert words in error.message
    assert error.line
