"""Runs inside gdb: stops once at each of many addresses, and writes down every frame's variables."""

import json

import gdb

AGGREGATES = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
MAX_ELEMENTS = 4
SCRATCH_REGISTERS = ["r0", "r1", "r2", "r3", "r12"] + [f"d{n}.u64" for n in range(8)]


def scalars(name, value):
    """Each scalar in a value, by its path. One that gdb cannot show is left out."""
    try:
        kind = value.type.strip_typedefs()
        if kind.code in AGGREGATES:
            for field in kind.fields():
                yield from scalars(f"{name}.{field.name}", value[field])
        elif kind.code == gdb.TYPE_CODE_ARRAY:
            for index in range(min(kind.range()[1] + 1, MAX_ELEMENTS)):
                yield from scalars(f"{name}[{index}]", value[index])
        elif not value.is_optimized_out:
            yield name, repr(float(value)) if kind.code == gdb.TYPE_CODE_FLT else hex(int(value))
    except gdb.error:
        pass


def variables(frame):
    """A frame's arguments and locals. The line tells a variable from one that it shadows."""
    found, in_memory = {}, []
    block = frame.block()
    while block:
        for symbol in block:
            if symbol.is_argument or symbol.is_variable or symbol.addr_class == gdb.SYMBOL_LOC_CONST:
                try:
                    name, value = f"{symbol.name}:{symbol.line}", symbol.value(frame)
                    found.update(scalars(name, value))
                    if value.address is not None:
                        in_memory.append(name)
                except gdb.error:
                    pass
        block = None if block.function else block.superblock
    return {"values": found, "in_memory": in_memory}


def backtrace():
    frames, calls = [], 0
    frame = gdb.newest_frame()
    while frame and frame.function() and frame.name() != "main":
        if frame.type() != gdb.TAILCALL_FRAME:
            frames.append(
                {
                    "function": frame.name(),
                    "line": frame.find_sal().line,
                    "pc": frame.pc(),
                    "inlined": frame.type() == gdb.INLINE_FRAME,
                    "calls_in_progress": calls,
                    **variables(frame),
                }
            )
            calls += frame.type() != gdb.INLINE_FRAME
        caller = frame.older()
        # A function that never returns may not save its return address. It then seems to be its
        # own caller, without end.
        if caller and frame.type() == gdb.NORMAL_FRAME and caller.pc() == frame.pc():
            break
        frame = caller
    return frames


def with_other_scratch_registers():
    """The backtrace as it would read had the running function put other values in them."""
    gdb.newest_frame().select()
    saved = {name: int(gdb.parse_and_eval(f"${name}")) for name in SCRATCH_REGISTERS}
    for name, value in saved.items():
        gdb.execute(f"set ${name} = {value ^ 0x5A5A5A5A5A5A5A5A if '.' in name else value ^ 0x5A5A5A5A}")
    frames = backtrace()
    for name, value in saved.items():
        gdb.execute(f"set ${name} = {value}")
    return frames


def record(plan_path, output_path):
    """The plan lists the `addresses` to stop at, and those of them to `probe`."""
    with open(plan_path) as plan_file:
        plan = json.load(plan_file)
    # Asked for the address of an array that has none, gdb would call the program's malloc.
    gdb.execute("set may-call-functions off")
    for address in plan["addresses"]:
        gdb.Breakpoint(f"*{address}", internal=True, temporary=True).silent = True
    stops = []
    while True:
        gdb.execute("continue", to_string=True)
        if not gdb.selected_inferior().pid:
            break
        stop = {"pc": gdb.newest_frame().pc(), "frames": backtrace()}
        if stop["pc"] in plan["probe"]:
            stop["probed"] = with_other_scratch_registers()
        stops.append(stop)
    with open(output_path, "w") as output:
        json.dump({"stops": stops, "exit_code": int(gdb.parse_and_eval("$_exitcode"))}, output)
