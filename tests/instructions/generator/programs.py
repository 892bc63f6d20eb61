"""Random kernels of branches, loops, early returns, barriers and masked warp operations.

CUDA defines the result of each, by construction. The writer tracks which threads are sure to be
at each statement: a barrier goes only where the whole block is, and a warp operation names exactly
the lanes that come to it, besides some that have exited. No value from an absent lane is used.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from random import Random

from corpus import POISON, Buffer, Case, Rule

from .kernel import HEADER, WARP

BLOCKS = (
    *((x, 1, 1) for x in (1, 7, 32, 32, 33, 48, 64, 64, 96, 100, 128, 128, 256)),
    *((x, y, 1) for x, y in ((5, 7), (8, 8), (16, 4), (24, 3), (32, 3), (48, 2), (64, 2), (1, 40))),
    *((3, 5, 7), (4, 4, 4), (8, 4, 2), (16, 2, 3), (32, 1, 2)),
)
GRIDS = ((1, 1, 1), (1, 1, 1), (2, 1, 1), (1, 2, 1))
VARIABLES = ("%v0", "%v1", "%v2", "%v3")
EVERY_LANE = "-1"
DEEPEST = 3


class Level(IntEnum):
    """The threads that agree on a value, or that are at a statement together unless exited."""

    LANE = 0
    WARP = 1
    BLOCK = 2


@dataclass(frozen=True)
class Place:
    level: Level
    # The lanes that come here. Without one, nothing here may wait for another thread.
    mask: str | None
    depth: int = 0
    # The labels of `break` and `continue`, and the level at which the loop's threads must agree.
    escapes: tuple[tuple[str, str], Level] | None = None


class Writer:
    """`%u` is the same in a whole block and `%w` in a warp. `%h` hashes all that a thread sees."""

    def __init__(self, random: Random, block: tuple[int, int, int]) -> None:
        self.random, self.block, self.threads = random, block, math.prod(block)
        self.lines: list[str] = []
        self.names = 0
        self.may_exit = random.random() < 0.5
        self.has_barriers = random.random() < 0.7
        self.has_warps = random.random() < 0.75
        self.has_odd_pairs = random.random() < 0.15

    def emit(self, *lines: str) -> None:
        self.lines += lines

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def compute(self, opcode: str, *sources: object) -> str:
        is_predicate = opcode.startswith("setp") or opcode.endswith("pred")
        result = self.fresh("%p" if is_predicate else "%r")
        self.emit(f"{opcode} {result}, {', '.join(map(str, sources))};")
        return result

    def variable(self) -> str:
        return self.random.choice(VARIABLES)

    def keep(self, value: str) -> None:
        if value.startswith("%p"):
            value = self.compute("selp.b32", 1, 0, value)
        self.emit(f"mad.lo.u32 %h, %h, 33, {value};", f"mov.b32 {self.variable()}, {value};")

    def value(self, level: Level) -> str:
        """Often more uniform than it has to be, or nearly uniform, to try the analysis."""
        choices = ["%u", "%u", "%ctaid.x"]
        if level <= Level.WARP:
            rows = ["%tid.y"] * (self.block[0] % WARP == 0)
            choices += ["%w", "%w", "%warp", "%warp", *rows]
        if level == Level.LANE:
            choices += [*VARIABLES * 2, "%h", "%i", "%tid.x", "%tid.x", "%tid.y", "%lane"]
        value = self.compute("mov.u32", self.random.choice(choices))
        shift = self.random.choice((0, 0, 0, 1, 3, 4, 5))
        return self.compute("shr.u32", value, shift) if shift else value

    def condition(self, level: Level, rarely: bool = False) -> str:
        value = self.value(level)
        if self.random.random() < 0.3 and not rarely:
            return self.compute("setp.lt.u32", value, self.random.choice((1, 2, 16, 32, 40)))
        bits = self.random.choice((3, 7) if rarely else (1, 1, 2, 3))
        return self.compute("setp.eq.u32", self.compute("and.b32", value, bits), bits & 6)

    def statements(self, place: Place, count: int) -> None:
        nests, waits = place.depth < DEEPEST, self.has_warps and place.mask is not None
        is_whole = self.has_barriers and place.level == Level.BLOCK
        weights: dict[Callable[[Place], None], float] = {
            self.arithmetic: 3,
            self.index: 1.5,
            self.tally: 0.3,
            self.branch: 2.5 * nests,
            self.loop: 1.5 * nests,
            self.escape: 1 * (place.escapes is not None),
            self.leave: 1 * self.may_exit,
            self.shuffle: 1.5 * waits,
            self.chain: 1.5 * (waits and self.is_whole_warp(place)),
            self.collective: 1.5 * waits,
            self.warp_exchange: 0.5 * waits,
            self.partition: 0.5 * (waits and nests),
            self.block_exchange: 2.5 * is_whole,
            self.block_reduction: 1 * is_whole,
            self.odd_pair: 2 * (self.has_odd_pairs and place.mask is not None),
        }
        for statement in self.random.choices(list(weights), list(weights.values()), k=count):
            statement(place)

    def nested(self, place: Place) -> None:
        self.statements(replace(place, depth=place.depth + 1), self.random.randint(1, 3))

    def arithmetic(self, place: Place) -> None:
        random, to = self.random, self.variable()
        if random.random() < 0.2:
            self.emit(f"mov.u32 {to}, {random.choice(('%u', '%w', 0, 1, 6))};")
            return
        if place.level > Level.LANE and random.random() < 0.3:
            uniform = "%u" if place.level == Level.BLOCK and random.random() < 0.5 else "%w"
            self.emit(f"mad.lo.u32 {uniform}, {uniform}, 5, {random.randrange(99)};")
            return
        opcodes = ("add.u32", "sub.u32", "xor.b32", "mul.lo.u32", "mul.hi.s32", "min.s32")
        guard = f"@{self.condition(Level.LANE)} " if random.random() < 0.2 else ""
        other = random.choice((self.variable(), "%h", "%i", random.getrandbits(31)))
        self.emit(f"{guard}{random.choice(opcodes)} {to}, {self.variable()}, {other};")
        self.emit(f"mad.lo.u32 %h, %h, 33, {to};")

    def index(self, place: Place) -> None:
        """Takes the thread's number apart, as code does to find a lane, a warp or a tile."""
        random = self.random
        value = self.compute("mov.u32", random.choice(("%i", "%i", "%tid.x")))
        for _ in range(random.randint(1, 4)):
            bits = random.randint(0, 8)
            mask = random.choice(((1 << bits) - 1, -1 << bits, 1 << bits, random.getrandbits(9)))
            multiple = self.compute("shl.b32", random.choice(("%u", "%w", 1, 3, -1)), bits)
            opcode, operand = random.choice(
                (
                    *(("and.b32", mask), ("shl.b32", bits), ("mul.lo.u32", mask)),
                    *((opcode, bits) for opcode in ("shr.u32", "shr.s32")),
                    *((opcode, multiple) for opcode in ("add.u32", "sub.u32", "or.b32")),
                )
            )
            value = self.compute(opcode, value, operand)
        kind = random.choice(("u32", "s32"))
        if random.random() < 0.4:
            order = random.choice(("lt", "le", "gt", "ge"))
            value = self.compute(f"setp.{order}.{kind}", value, random.choice((mask, multiple)))
        elif random.random() < 0.3:
            high = self.fresh("%r")
            self.emit(f"cvt.u64.{kind} %wide, {value};", f"mov.b64 {{{value}, {high}}}, %wide;")
            self.keep(high)
        self.keep(value)

    def tally(self, place: Place) -> None:
        self.emit(f"red.global.add.u32 [%total], {self.variable()};")

    def narrowed(self, place: Place) -> tuple[Level, Place]:
        """The level of a new condition, and the place that it leads to."""
        level = self.random.choice((Level.LANE, Level.LANE, Level.WARP, Level.BLOCK, Level.BLOCK))
        is_quiet = level == Level.LANE and (not self.has_warps or self.random.random() < 0.3)
        mask = None if is_quiet else place.mask
        return level, replace(place, level=min(level, place.level), mask=mask)

    def branch(self, place: Place) -> None:
        level, inner = self.narrowed(place)
        condition, sides = self.condition(level), [inner, inner]
        if level == Level.LANE and inner.mask:
            taken = self.compute("vote.sync.ballot.b32", condition, inner.mask)
            others = self.compute("and.b32", self.compute("not.b32", taken), inner.mask)
            sides = [replace(inner, mask=mask) for mask in (taken, others)]
        has_else = self.random.random() < 0.5
        self.choose(
            condition,
            lambda: self.nested(sides[0]),
            lambda: self.nested(sides[1]) if has_else else None,
        )

    def choose(self, condition: str, then: Callable[[], None], other: Callable[[], None]) -> None:
        otherwise, end = self.fresh("$else"), self.fresh("$end")
        self.emit(f"@!{condition} bra {otherwise};")
        then()
        self.emit(f"bra {end};", f"{otherwise}:")
        other()
        self.emit(f"{end}:")

    def loop(self, place: Place) -> None:
        level, inner = self.narrowed(place)
        start, again, end = (self.fresh(stem) for stem in ("$loop", "$again", "$end"))
        left = self.compute("and.b32", self.value(level), 3)
        tests_last = self.random.random() < 0.4
        self.emit(f"add.u32 {left}, {left}, {self.random.randint(int(tests_last), 1)};")
        votes = level == Level.LANE and inner.mask is not None
        if votes:
            inner = replace(inner, mask=self.compute("mov.b32", inner.mask))

        def test() -> None:
            stays = self.compute("setp.ne.u32", left, 0)
            if votes:
                self.emit(f"vote.sync.ballot.b32 {inner.mask}, {stays}, {inner.mask};")
            self.emit(f"@!{stays} bra {end};")

        self.emit(f"{start}:")
        if not tests_last:
            test()
        self.emit(f"mad.lo.u32 %h, %h, 33, {left};")
        agreement = max(inner.level, Level.WARP) if inner.mask else Level.LANE
        self.nested(replace(inner, escapes=((end, again), agreement)))
        self.emit(f"{again}:", f"sub.u32 {left}, {left}, 1;")
        if tests_last:
            test()
        self.emit(f"bra {start};", f"{end}:")
        for value in (left, *VARIABLES):
            self.emit(f"mad.lo.u32 %h, %h, 33, {value};")

    def escape(self, place: Place) -> None:
        assert place.escapes
        labels, agreement = place.escapes
        if place.level >= agreement:
            self.emit(f"@{self.condition(agreement)} bra {self.random.choice(labels)};")

    def leave(self, place: Place) -> None:
        if self.random.random() < 0.3:
            bound = self.random.randint(self.threads // 2, self.threads)
            condition = self.compute("setp.ge.u32", "%i", bound)
        else:
            condition = self.condition(self.random.choice((Level.LANE, Level.WARP)), rarely=True)
        way = self.random.choice(("bra $done", "bra $done", "ret", "exit"))
        if way != "bra $done":
            self.emit(f"@{condition} st.global.u32 [%out], %h;")
        self.emit(f"@{condition} {way};")

    def is_whole_warp(self, place: Place) -> bool:
        return place.mask == EVERY_LANE and self.threads % WARP == 0 and not self.may_exit

    def from_lane(self, place: Place, lane: str, fetch: Callable[[], str]) -> None:
        """Keeps what `fetch` gets from a lane, if that lane is here."""
        if self.is_whole_warp(place):
            self.keep(fetch())
            return
        present = self.compute("vote.sync.ballot.b32", "%true", place.mask)
        bit = self.compute("and.b32", self.compute("shr.u32", present, lane), 1)
        self.keep(self.compute("selp.b32", fetch(), 0, self.compute("setp.ne.u32", bit, 0)))

    def shuffle(self, place: Place, in_two_places: bool = False) -> None:
        mode = self.random.choice(("up", "down", "bfly", "idx"))
        width = WARP if mode == "idx" else self.random.choice((8, 16, WARP, WARP))
        step = str(self.random.choice((1, 2, 3, 8, 16)))
        if self.random.random() < 0.3:
            step = self.compute("and.b32", self.variable(), 31)
        opcode = {"up": "sub.u32", "down": "add.u32", "bfly": "xor.b32"}.get(mode)
        lane = self.compute(opcode, "%lane", step) if opcode else step
        control, result = (WARP - width) << 8 | 31 * (mode != "up"), self.fresh("%r")

        def once() -> None:
            sources = f"{self.variable()}, {step}, {control:#x}, {place.mask}"
            self.emit(f"shfl.sync.{mode}.b32 {result}, {sources};")

        def fetch() -> str:
            self.twice(once) if in_two_places else once()
            return result

        self.from_lane(place, lane, fetch)

    def chain(self, place: Place) -> None:
        """A reduction or a scan, whose result all lanes keep, or only one."""
        random, value = self.random, self.variable()
        mode = random.choice(("up", "down", "bfly"))
        for step in random.sample((1, 2, 4, 8, 16), random.randint(2, 5)):
            control = 31 * (mode != "up")
            other = self.compute(f"shfl.sync.{mode}.b32", value, step, control, EVERY_LANE)
            value = self.compute(random.choice(("add.u32", "sub.u32", "max.s32")), value, other)
        lane = random.choice((0, 0, 31, 5, None, None))
        is_kept = "%true" if lane is None else self.compute("setp.eq.u32", "%lane", lane)
        self.choose(is_kept, lambda: self.keep(value), lambda: None)

    def collective(self, place: Place) -> None:
        random, mask = self.random, place.mask
        kind = random.choice(("vote", "vote", "redux", "match"))
        if kind == "vote":
            mode = random.choice(("all.pred", "any.pred", "uni.pred", "ballot.b32"))
            result = self.compute(f"vote.sync.{mode}", self.condition(Level.LANE), mask)
        elif kind == "redux":
            operation = random.choice(("add.u32", "min.s32", "max.u32", "xor.b32"))
            result = self.compute(f"redux.sync.{operation}", self.variable(), mask)
        else:
            few = self.compute("and.b32", self.variable(), 3)
            result = self.compute("match.any.sync.b32", few, mask)
        self.keep(result)
        if kind != "match" and place.level > Level.LANE and result.startswith("%r"):
            self.emit(f"add.u32 %w, %w, {result};")

    def partition(self, place: Place) -> None:
        """Groups of lanes go through the same statements, each with its own mask."""
        if self.random.random() < 0.3:
            label = self.compute("and.b32", self.variable(), 1)
            mask = self.compute("match.any.sync.b32", label, place.mask)
        else:
            size = self.random.choice((4, 8, 16))
            tile = self.compute("shl.b32", (1 << size) - 1, self.compute("and.b32", "%lane", -size))
            mask = self.compute("and.b32", tile, place.mask)
        self.nested(replace(place, level=Level.LANE, mask=mask))

    def slot(self, array: str, thread: str) -> str:
        return self.compute("mad.lo.u32", thread, 4, self.compute("mov.u32", array))

    def warp_exchange(self, place: Place) -> None:
        """A lane reads its own slot unless the one that it drew belongs to a lane that is here."""
        self.emit(f"st.shared.u32 [{self.slot('lanes', '%i')}], {self.variable()};")
        self.emit(f"bar.warp.sync {place.mask};")
        present = self.compute("vote.sync.ballot.b32", "%true", place.mask)
        drawn = self.compute("and.b32", self.variable(), 31)
        bit = self.compute("and.b32", self.compute("shr.u32", present, drawn), 1)
        lane = self.compute("selp.b32", drawn, "%lane", self.compute("setp.ne.u32", bit, 0))
        other = self.slot("lanes", self.compute("mad.lo.u32", "%warp", WARP, lane))
        self.keep(self.compute("ld.shared.u32", f"[{other}]"))
        self.emit(f"bar.warp.sync {place.mask};")

    def block_exchange(self, place: Place, in_two_places: bool = False) -> None:
        def post() -> None:
            self.emit(f"st.shared.u32 [{self.slot('threads', '%i')}], {self.variable()};")
            self.emit("barrier.sync 0;" if in_two_places else "bar.sync 0;")

        self.twice(post) if in_two_places else post()
        other = self.slot("threads", self.compute("rem.u32", self.variable(), self.threads))
        self.keep(self.compute("ld.shared.u32", f"[{other}]"))
        self.emit("bar.sync 0;")

    def block_reduction(self, place: Place) -> None:
        kind = self.random.choice(("popc.u32", "and.pred", "or.pred"))
        result = self.compute(f"bar.red.{kind}", 0, self.condition(Level.LANE))
        self.keep(result)
        if kind == "popc.u32":
            self.emit(f"add.u32 %u, %u, {result};")

    def twice(self, write: Callable[[], None]) -> None:
        self.choose(self.condition(Level.LANE), write, write)

    def odd_pair(self, place: Place) -> None:
        """Threads meet at two different instructions, which is legal from `sm_70` on."""
        if self.has_barriers and place.level == Level.BLOCK and self.random.random() < 0.5:
            self.block_exchange(place, in_two_places=True)
        else:
            self.shuffle(place, in_two_places=True)

    def kernel(self) -> str:
        if self.has_barriers:
            self.emit(f"st.shared.u32 [{self.slot('threads', '%i')}], %v0;", "bar.sync 0;")
        self.statements(Place(Level.BLOCK, EVERY_LANE), self.random.randint(3, 6))
        body = "\n".join(line if line.endswith(":") else f"\t{line}" for line in self.lines)
        return HEADER + FRAME.format(names=self.names + 1, threads=self.threads, body=body)


FRAME = """\
.visible .entry probe(.param .u32 seed, .param .u64 out, .param .u64 total)
{{
	.reg .b32 %r<{names}>, %v<4>, %i, %lane, %warp, %u, %w, %h;
	.reg .pred %p<{names}>, %true;
	.reg .b64 %out, %total, %wide;
	.shared .b32 threads[{threads}], lanes[{threads}];
	mov.u32 %v0, %tid.z;
	mov.u32 %v1, %ntid.y;
	mov.u32 %v2, %tid.y;
	mad.lo.u32 %i, %v0, %v1, %v2;
	mov.u32 %v1, %ntid.x;
	mov.u32 %v2, %tid.x;
	mad.lo.u32 %i, %i, %v1, %v2;
	and.b32 %lane, %i, 31;
	shr.u32 %warp, %i, 5;
	mov.u32 %v0, %ctaid.x;
	mov.u32 %v1, %ctaid.y;
	add.u32 %v0, %v0, %v1;
	ld.param.u32 %u, [seed];
	add.u32 %u, %u, %v0;
	mad.lo.u32 %w, %warp, 0x9e3779b1, %u;
	mad.lo.u32 %h, %v0, {threads}, %i;
	ld.param.u64 %out, [out];
	cvta.to.global.u64 %out, %out;
	mad.wide.u32 %out, %h, 4, %out;
	ld.param.u64 %total, [total];
	cvta.to.global.u64 %total, %total;
	mad.lo.u32 %v0, %h, 0x85ebca6b, %u;
	mul.hi.u32 %v1, %v0, %v0;
	mul.hi.u32 %v2, %v1, %v0;
	mov.u32 %v3, %u;
	mov.pred %true, 1;
{body}
$done:
	mad.lo.u32 %h, %h, 33, %v0;
	mad.lo.u32 %h, %h, 33, %v3;
	st.global.u32 [%out], %h;
	ret;
}}
"""


def random_kernel(seed: int, number: int) -> Case:
    """Depends on its arguments alone, so that one kernel can be made again without the others."""
    random = Random(f"{seed} {number}")
    block, grid = random.choice(BLOCKS), random.choice(GRIDS)
    return Case(
        family="random",
        name=f"{seed}-{number}",
        tier="core",
        ptx=Writer(random, block).kernel(),
        entry="probe",
        grid=grid,
        block=block,
        inputs=(Buffer("seed", "b32", random.randbytes(4), by_value=True),),
        expected=(
            Buffer("out", "b32", POISON * 4 * math.prod(block + grid)),
            Buffer("total", "b32", POISON * 4),
        ),
        rule=Rule("exact"),
    )
