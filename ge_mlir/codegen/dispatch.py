"""The device's scheduler, as native code: it runs a list of tasks on a pool of threads.

For each task, the caller deals runs of chunks to every core's slot, and then works as core 0.
A core takes chunks from the front of its own slot, and when that is empty from the back of the
others. So a core keeps to the same rows from task to task, yet nobody waits for a thread that
the system has put aside. An idle worker spins briefly and then sleeps in `read` on a pipe.

All structures are arrays of i64, whose fields the enums below number.
"""

from enum import IntEnum
from functools import cache

from ge_mlir.codegen.entry import Unit
from ge_mlir.codegen.llvm import I1, I32, I64, PTR, VOID, Function, Value
from ge_mlir.codegen.target import Target

LINE = 16
"""Words between fields that different cores write, which is two cache lines."""

_SPINS_BEFORE_SLEEP = 1 << 14
_SPINS_BETWEEN_YIELDS = 1 << 9


class Task(IntEnum):
    FUNCTION = 0
    ARGUMENTS = 1
    ITEMS = 2
    GRAIN = 3


class Link(IntEnum):
    """Before a list runs, the word at ARGUMENT becomes `bases[BASE] + OFFSET`."""

    ARGUMENT = 0
    BASE = 1
    OFFSET = 2


class TaskList(IntEnum):
    TASKS = 0
    TASK_COUNT = 1
    LINKS = 2
    LINK_COUNT = 3
    BASES = 4
    POOL = 5
    SCRATCH = 6


class Pool(IntEnum):
    CORES = 0
    WAKE_READ = 1
    WAKE_WRITE = 2
    IS_TAKEN = LINE
    SLEEPERS = LINE + 1
    TASK = 2 * LINE
    PENDING = 2 * LINE + 1
    FAILED = 2 * LINE + 2
    SLOTS = 3 * LINE
    """A line for each core, whose first word is `next << 32 | end`, in chunks."""


class Worker(IntEnum):
    POOL = 0
    CORE = 1
    SCRATCH = 2


def _field(record: Value, number: int | Value) -> Value:
    return record.at("i64", number if isinstance(number, Value) else int(number))


def _read(pointer: Value) -> Value:
    return pointer.function.emit(I64, f"load atomic i64, {pointer} acquire, align 8")


def _write(pointer: Value, value: Value | int) -> None:
    f = pointer.function
    f.do(f"store atomic {f.like(value, I64)}, {pointer} release, align 8")


def _update(operation: str, pointer: Value, value: int) -> Value:
    return pointer.function.emit(I64, f"atomicrmw {operation} {pointer}, i64 {value} acq_rel")


def _swap_if(pointer: Value, old: Value, new: Value) -> Value:
    pair = pointer.function.emit(I64, f"cmpxchg {pointer}, {old}, {new} acq_rel acquire")
    return pointer.function.emit(I1, f"extractvalue {{i64, i1}} {pair.text}, 1")


def _slot(pool: Value, core: Value) -> Value:
    return _field(pool, core * LINE + int(Pool.SLOTS))


def _call(task: Value, begin: Value, end: Value, scratch: Value) -> Value:
    """Whether it failed."""
    function, arguments = (_field(task, n).load(PTR) for n in (Task.FUNCTION, Task.ARGUMENTS))
    return task.function.call(function, I32, arguments, begin, end, scratch) > 0


def _wait_a_moment(spins: Value, target: Target) -> None:
    f = spins.function
    if target.is_x86:
        f.call("llvm.x86.sse2.pause", VOID)
    with f.when((spins % _SPINS_BETWEEN_YIELDS).equals(_SPINS_BETWEEN_YIELDS - 1)):
        f.call("sched_yield", I32)


def _help(pool: Value, core: Value, scratch: Value) -> Value:
    """Run chunks until no slot has any, and give how many that were."""
    f, cores = pool.function, _field(pool, Pool.CORES).load(I64)
    done = f.variable(0)
    with f.loop(0, cores) as distance:
        slot, is_own = _slot(pool, (core + distance) % cores), distance.equals(0)
        with f.repeat() as go_on_while:
            state = _read(slot)
            first, end = state >> 32, state & 0xFFFFFFFF
            go_on_while(first < end)
            with f.when(_swap_if(slot, state, state + f.select(is_own, 1 << 32, -1))):
                # Only now is the task certain: it cannot end while this chunk is pending.
                task = _field(pool, Pool.TASK).load(PTR)
                items, grain = (_field(task, n).load(I64) for n in (Task.ITEMS, Task.GRAIN))
                begin = f.select(is_own, first, end - 1) * grain
                with f.when(_call(task, begin, f.minimum(begin + grain, items), scratch)):
                    _write(_field(pool, Pool.FAILED), 1)
                _update("sub", _field(pool, Pool.PENDING), 1)
                done.set(done.get() + 1)
    return done.get()


@cache
def worker_loop(target: Target) -> Unit:
    """`ptr work(Worker*)`, a thread's start routine. It never returns."""
    f = Function(PTR, [PTR])
    worker = f.parameters[0]
    pool, scratch = (_field(worker, n).load(PTR) for n in (Worker.POOL, Worker.SCRATCH))
    spins, token = f.variable(0), f.variable(0)
    with f.repeat():
        done = _help(pool, _field(worker, Worker.CORE).load(I64), scratch)
        spins.set(f.select(done > 0, 0, spins.get() + 1))
        _wait_a_moment(spins.get(), target)
        with f.when(spins.get() > _SPINS_BEFORE_SLEEP):
            # Missing a call to wake up costs one task's help, as the next task calls again.
            _update("add", _field(pool, Pool.SLEEPERS), 1)
            pipe = _field(pool, Pool.WAKE_READ).load(I64).convert("trunc", "i32")
            f.call("read", I64, pipe, token.slot, f.constant(1))
            spins.set(0)
    f.finish(worker)
    return Unit.of(f, "worker")


def _share(pool: Value, task: Value, chunks: Value, scratch: Value, target: Target) -> Value:
    """Run one task on all cores, and give whether it failed."""
    f, cores = pool.function, _field(pool, Pool.CORES).load(I64)
    _field(pool, Pool.TASK).store(task)
    _write(_field(pool, Pool.PENDING), chunks)
    with f.loop(0, cores) as core:
        first, end = ((chunks * n + cores - 1) // cores for n in (core, core + 1))
        _write(_slot(pool, core), first << 32 | end)
    with f.when(_read(_field(pool, Pool.SLEEPERS)) > 0):
        pipe = _field(pool, Pool.WAKE_WRITE).load(I64).convert("trunc", "i32")
        f.call("write", I64, pipe, pool, _update("xchg", _field(pool, Pool.SLEEPERS), 0))
    _help(pool, f.constant(0), scratch)
    spins = f.variable(0)
    with f.repeat() as go_on_while:
        go_on_while(_read(_field(pool, Pool.PENDING)) > 0)
        _wait_a_moment(spins.get(), target)
        spins.set(spins.get() + 1)
    return _update("xchg", _field(pool, Pool.FAILED), 0) > 0


@cache
def list_runner(target: Target) -> Unit:
    """`i64 run(TaskList*)`: the number of the task that failed, or -1.

    While another list has the pool, a task runs on the calling thread alone.
    """
    f = Function(I64, [PTR])
    tasks, links, bases, pool, scratch = (
        _field(f.parameters[0], number).load(PTR)
        for number in (
            TaskList.TASKS,
            TaskList.LINKS,
            TaskList.BASES,
            TaskList.POOL,
            TaskList.SCRATCH,
        )
    )
    with f.loop(0, _field(f.parameters[0], TaskList.LINK_COUNT).load(I64)) as number:
        link = _field(links, number * len(Link))
        base = _field(bases, _field(link, Link.BASE).load(I64)).load(I64)
        _field(link, Link.ARGUMENT).load(PTR).store(base + _field(link, Link.OFFSET).load(I64))
    with f.loop(0, _field(f.parameters[0], TaskList.TASK_COUNT).load(I64)) as number:
        task, failed = _field(tasks, number * len(Task)), f.variable(f.constant(0, I1))
        items, grain = (_field(task, n).load(I64) for n in (Task.ITEMS, Task.GRAIN))
        chunks, has_pool = (items + grain - 1) // grain, f.variable(f.constant(0, I1))
        with f.when((chunks > 1) & (_field(pool, Pool.CORES).load(I64) > 1)):
            has_pool.set(_swap_if(_field(pool, Pool.IS_TAKEN), f.constant(0), f.constant(1)))
        with f.when(has_pool.get()):
            failed.set(_share(pool, task, chunks, scratch, target))
            _write(_field(pool, Pool.IS_TAKEN), 0)
        with f.when(~has_pool.get()):
            failed.set(_call(task, f.constant(0), items, scratch))
        with f.when(failed.get()):
            f.leave(number)
    f.finish(-1)
    return Unit.of(f, "runner")
