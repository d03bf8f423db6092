"""The device's scheduler, as native code: it runs a list of tasks on a pool of threads.

A list is a sequence of waves. A wave holds one task, or one from each stream that is ready. The
caller deals runs of the wave's chunks to every core's slot, and then works as core 0.
A core takes chunks from the front of its own slot, and when that is empty from the back of the
others. So a core keeps to the same rows from task to task, yet nobody waits for a thread that
the system has put aside. An idle worker spins briefly and then sleeps on a condition variable.

All structures are arrays of i64, whose fields the enums below number.
"""

import time
from enum import IntEnum
from functools import cache

from ge_mlir.codegen.emit.entry import EntryBuilder
from ge_mlir.codegen.llvm.builder import I1, I32, I64, PTR, VOID, Function, Unit, Value, Variable
from ge_mlir.core.hardware.processor import Processor

LINE = 16
"""Words between fields that different cores write, which is two cache lines."""

_CLOCK = getattr(time, "CLOCK_UPTIME_RAW", time.CLOCK_MONOTONIC)  # that of `time.monotonic_ns`
_SPINS_BEFORE_SLEEP = 1 << 14
_SPINS_BETWEEN_YIELDS = 1 << 9
_HALF_WORD = 32  # bits; see `Pool.SLOTS`

HOST_ITEMS = -1
"""In place of a task's items, if it is the host that must carry the task out."""


class Task(IntEnum):
    FUNCTION = 0
    """The record of an entry's closure."""
    OPERANDS = 1
    """The number of its first operand."""
    OPERAND_COUNT = 2
    ROW = 3
    """`values[ROW]` says where in `values` its `Row` is."""
    WAVE = 4
    """In a wave's first task, how many tasks the wave has."""
    JUMP = 5
    """The task to go on with if the function returns 1, or -1 if that is a failure."""


class Operand(IntEnum):
    """Its address is `bases[BASE] + offsets[PLACE] + values[SHIFT]`."""

    BASE = 0
    PLACE = 1
    SHIFT = 2


class Row(IntEnum):
    """What depends on sizes, for all the tasks of one entry. COUNT more arguments follow it."""

    ITEMS = 0
    GRAIN = 1
    ROOM = 2
    """Words of zeros before the job's arguments, which its items share."""
    COUNT = 3


class Job(IntEnum):
    """A task of the wave that is running."""

    FUNCTION = 0
    ARGUMENTS = 1
    ITEMS = 2
    GRAIN = 3
    CHUNKS = 4
    RESULT = 5


class TaskList(IntEnum):
    """Only OFFSETS and VALUES depend on sizes, and only BASES on the run."""

    TASKS = 0
    TASK_COUNT = 1
    OPERANDS = 2
    BASES = 3
    OFFSETS = 4
    VALUES = 5
    WORK = 6
    """Room for a wave's jobs and their arguments."""
    POOL = 7
    SCRATCH = 8
    STARTED = 9
    PAUSED = 10
    """With STARTED, by `time.monotonic_ns`."""


class Stop(IntEnum):
    DONE = 0
    PAUSED = 1
    FOR_HOST = 2
    FAILED = 3


class Pool(IntEnum):
    CORES = 0
    IS_DISMISSED = 1
    IS_TAKEN = LINE
    SLEEPERS = LINE + 1
    JOBS = 2 * LINE
    PENDING = 2 * LINE + 1
    MUTEX = 3 * LINE
    WAKE_UP = 4 * LINE
    """A `pthread_cond_t`. A pipe would not do, as a daemon closes every descriptor."""
    SLOTS = 5 * LINE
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


def _word(record: Value, number: int | Value) -> Value:
    return _field(record, number).load(I64)


def _pointer(record: Value, number: int) -> Value:
    return _field(record, number).load(PTR)


def _record(array: Value, number: Value, fields: type[IntEnum]) -> Value:
    return _field(array, number * len(fields))


def _outcome(task: Value, stop: Stop) -> Value:
    """What the list's runner returns."""
    return task * len(Stop) + int(stop)


def _call(job: Value, begin: Value, end: Value, scratch: Value) -> None:
    f = job.function
    record = _pointer(job, Job.FUNCTION)
    arguments = _pointer(job, Job.ARGUMENTS)
    with f.when(f.call(record.load(PTR), I32, arguments, begin, end, scratch, record) > 0):
        _write(_field(job, Job.RESULT), 1)


def _run_chunk(jobs: Value, number: Value, scratch: Value) -> None:
    """Chunks are numbered through all the jobs of a wave."""
    f = jobs.function
    job = f.variable(jobs)
    chunk = f.variable(number)
    with f.repeat() as go_on_while:
        chunks = _word(job.get(), Job.CHUNKS)
        go_on_while(chunk.get() >= chunks)
        chunk.set(chunk.get() - chunks)
        job.set(_field(job.get(), len(Job)))
    items = _word(job.get(), Job.ITEMS)
    grain = _word(job.get(), Job.GRAIN)
    begin = chunk.get() * grain
    _call(job.get(), begin, f.minimum(begin + grain, items), scratch)


def _wait_a_moment(spins: Value, processor: Processor) -> None:
    f = spins.function
    if processor.is_x86:
        f.call("llvm.x86.sse2.pause", VOID)
    with f.when((spins % _SPINS_BETWEEN_YIELDS).equals(_SPINS_BETWEEN_YIELDS - 1)):
        f.call("sched_yield", I32)


def _help(pool: Value, core: Value, scratch: Value) -> Value:
    """Run chunks until no slot has any, and give how many that were."""
    f = pool.function
    cores = _word(pool, Pool.CORES)
    done = f.variable(0)
    with f.loop(0, cores) as distance:
        slot = _slot(pool, (core + distance) % cores)
        is_own = distance.equals(0)
        with f.repeat() as go_on_while:
            state = _read(slot)
            first = state >> _HALF_WORD
            end = state & ((1 << _HALF_WORD) - 1)
            go_on_while(first < end)
            # From its own slot a core takes the first chunk, and from another's the last.
            one_fewer = state + f.select(is_own, 1 << _HALF_WORD, -1)
            with f.when(_swap_if(slot, state, one_fewer)):
                # Only now is the wave certain: it cannot end while this chunk is pending.
                jobs = _pointer(pool, Pool.JOBS)
                _run_chunk(jobs, f.select(is_own, first, end - 1), scratch)
                _update("sub", _field(pool, Pool.PENDING), 1)
                done.set(done.get() + 1)
    return done.get()


def _is_employed(pool: Value) -> Value:
    return _read(_field(pool, Pool.IS_DISMISSED)).equals(0)


def _sleep(pool: Value) -> None:
    """Falling asleep just after a call to wake up costs one task's help: the next calls again."""
    f, mutex = pool.function, _field(pool, Pool.MUTEX)
    f.call("pthread_mutex_lock", I32, mutex)
    with f.when(_is_employed(pool)):
        _update("add", _field(pool, Pool.SLEEPERS), 1)
        f.call("pthread_cond_wait", I32, _field(pool, Pool.WAKE_UP), mutex)
    f.call("pthread_mutex_unlock", I32, mutex)


def _wake_sleepers(pool: Value) -> None:
    f, mutex = pool.function, _field(pool, Pool.MUTEX)
    with f.when(_read(_field(pool, Pool.SLEEPERS)) > 0):
        f.call("pthread_mutex_lock", I32, mutex)
        _write(_field(pool, Pool.SLEEPERS), 0)
        f.call("pthread_mutex_unlock", I32, mutex)
        f.call("pthread_cond_broadcast", I32, _field(pool, Pool.WAKE_UP))


@cache
def worker_loop(processor: Processor) -> Unit:
    """`ptr work(Worker*)`, a thread's start routine. It returns once it is dismissed."""
    f = Function(PTR, [PTR])
    worker = f.parameters[0]
    pool = _pointer(worker, Worker.POOL)
    scratch = _pointer(worker, Worker.SCRATCH)
    spins = f.variable(0)
    with f.repeat() as go_on_while:
        go_on_while(_is_employed(pool))
        done = _help(pool, _word(worker, Worker.CORE), scratch)
        spins.set(f.select(done > 0, 0, spins.get() + 1))
        _wait_a_moment(spins.get(), processor)
        with f.when(spins.get() > _SPINS_BEFORE_SLEEP):
            _sleep(pool)
            spins.set(0)
    f.finish(worker)
    return Unit.of(f, "worker")


def _share(pool: Value, jobs: Value, chunks: Value, scratch: Value, processor: Processor) -> None:
    """Run one wave on all cores."""
    f = pool.function
    cores = _word(pool, Pool.CORES)
    _field(pool, Pool.JOBS).store(jobs)
    _write(_field(pool, Pool.PENDING), chunks)
    with f.loop(0, cores) as core:
        first = (chunks * core).ceildiv(cores)
        end = (chunks * (core + 1)).ceildiv(cores)
        _write(_slot(pool, core), first << _HALF_WORD | end)
    _wake_sleepers(pool)
    _help(pool, f.constant(0), scratch)
    spins = f.variable(0)
    with f.repeat() as go_on_while:
        go_on_while(_read(_field(pool, Pool.PENDING)) > 0)
        _wait_a_moment(spins.get(), processor)
        spins.set(spins.get() + 1)


def _now(f: Function) -> Value:
    with f.at_start():
        moment = f.emit(PTR, "alloca [2 x i64]")
    f.call("clock_gettime", I32, f.constant(_CLOCK, I32), moment)
    return _word(moment, 0) * 1_000_000_000 + _word(moment, 1)


def _append_arguments(header: Value, task: Value, row: Value, free: Variable) -> None:
    """Write the addresses of a task's operands and then its row's arguments, from `free` on."""
    f = header.function
    operands = _pointer(header, TaskList.OPERANDS)
    bases = _pointer(header, TaskList.BASES)
    offsets = _pointer(header, TaskList.OFFSETS)
    values = _pointer(header, TaskList.VALUES)

    def append(argument: Value) -> None:
        free.get().store(argument)
        free.set(_field(free.get(), 1))

    with f.loop(0, _word(task, Task.OPERAND_COUNT)) as position:
        operand = _record(operands, _word(task, Task.OPERANDS) + position, Operand)
        base = _word(bases, _word(operand, Operand.BASE))
        offset = _word(offsets, _word(operand, Operand.PLACE))
        shift = _word(values, _word(operand, Operand.SHIFT))
        append(base + offset + shift)
    with f.loop(0, _word(row, Row.COUNT)) as position:
        append(_word(row, position + len(Row)))


def _make_jobs(header: Value, first: Value, count: Value) -> Value:
    """Fill in a wave's jobs, and give how many chunks they have. Their arguments follow them."""
    f = header.function
    tasks = _pointer(header, TaskList.TASKS)
    values = _pointer(header, TaskList.VALUES)
    jobs = _pointer(header, TaskList.WORK)
    total = f.variable(0)
    free = f.variable(_record(jobs, count, Job))
    with f.loop(0, count) as number:
        task = _record(tasks, first + number, Task)
        row = _field(values, _word(values, _word(task, Task.ROW)))
        items = _word(row, Row.ITEMS)
        with f.when(items.equals(HOST_ITEMS)):
            f.leave(_outcome(first + number, Stop.FOR_HOST))
        grain = _word(row, Row.GRAIN)
        chunks = items.ceildiv(grain)
        job = _record(jobs, number, Job)
        _field(job, Job.FUNCTION).store(_word(task, Task.FUNCTION))
        room = _word(row, Row.ROOM)
        with f.when(room > 0):
            f.call("memset", PTR, free.get(), f.constant(0, I32), room * 8)
            free.set(_field(free.get(), room))
        _field(job, Job.ARGUMENTS).store(free.get())
        _field(job, Job.ITEMS).store(items)
        _field(job, Job.GRAIN).store(grain)
        _field(job, Job.CHUNKS).store(chunks)
        _field(job, Job.RESULT).store(f.constant(0))
        total.set(total.get() + chunks)
        _append_arguments(header, task, row, free)
    return total.get()


def _run_jobs(header: Value, count: Value, chunks: Value, processor: Processor) -> None:
    """While another list has the pool, they run on the calling thread alone."""
    f = header.function
    jobs = _pointer(header, TaskList.WORK)
    pool = _pointer(header, TaskList.POOL)
    scratch = _pointer(header, TaskList.SCRATCH)
    has_pool = f.variable(f.constant(0, I1))
    with f.when((chunks > 1) & (_word(pool, Pool.CORES) > 1)):
        has_pool.set(_swap_if(_field(pool, Pool.IS_TAKEN), f.constant(0), f.constant(1)))
    with f.when(has_pool.get()):
        _share(pool, jobs, chunks, scratch, processor)
        _write(_field(pool, Pool.IS_TAKEN), 0)
    with f.when(~has_pool.get()), f.loop(0, count) as number:
        job = _record(jobs, number, Job)
        with f.when(_word(job, Job.ITEMS) > 0):
            _call(job, f.constant(0), _word(job, Job.ITEMS), scratch)


@cache
def list_runner(processor: Processor) -> Unit:
    """`i64 run(TaskList*, first, patience)`, which gives `task * len(Stop) + stop`.

    It pauses after the wave in which `patience` nanoseconds run out, so that the host can see to
    signals. The task is then the next one, and otherwise the one that it stopped at.
    """
    f = Function(I64, [PTR, I64, I64])
    header, start, patience = f.parameters
    tasks = _pointer(header, TaskList.TASKS)
    jobs = _pointer(header, TaskList.WORK)
    started = _now(f)
    following = f.variable(start)
    _field(header, TaskList.STARTED).store(started)
    with f.repeat() as go_on_while:
        first = following.get()
        go_on_while(first < _word(header, TaskList.TASK_COUNT))
        count = _word(_record(tasks, first, Task), Task.WAVE)
        chunks = _make_jobs(header, first, count)
        _run_jobs(header, count, chunks, processor)
        following.set(first + count)
        with f.loop(0, count) as number:
            result = _word(_record(jobs, number, Job), Job.RESULT)
            with f.when(result > 0):
                following.set(_word(_record(tasks, first + number, Task), Task.JUMP))
                with f.when(following.get() < 0):
                    f.leave(_outcome(first + number, Stop.FAILED))
        now = _now(f)
        with f.when(now - started >= patience):
            _field(header, TaskList.PAUSED).store(now)
            f.leave(_outcome(following.get(), Stop.PAUSED))
    f.finish(int(Stop.DONE))
    return Unit.of(f, "runner")


@cache
def copier() -> Unit:
    """An entry that copies from its first buffer to its second. Its items are bytes."""
    f = EntryBuilder(2)
    source, target = (f.address(number).at("i8", f.items.begin) for number in (0, 1))
    f.call("memmove", PTR, target, source, f.items.length)
    f.finish(f.constant(0, I32))
    return Unit.of(f, "copy")


@cache
def comparer() -> Unit:
    """An entry that tells if a buffer's first `width` bytes, under `mask`, are `value`."""
    f = EntryBuilder(1, 3)
    width, mask, value = f.split
    word = f.variable(0)
    f.call("memmove", PTR, word.slot, f.address(0), width)
    f.finish((word.get() & mask).equals(value).convert("zext", "i32"))
    return Unit.of(f, "compare")
