"""Runs inside gdb: stops once at each of many addresses, and writes down every frame's variables."""

import gdb

AGGREGATES = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
MAX_ELEMENTS = 4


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
            if kind.code in REFERENCES:
                value = value.referenced_value().address or 0
            yield name, repr(float(value)) if kind.code == gdb.TYPE_CODE_FLT else hex(int(value))
    except gdb.error:
        pass


def variables(frame):
    """A frame's arguments and locals. The line tells a variable from one that it shadows."""
    found, types, in_memory = {}, {}, []
    block = frame.block()
    while block:
        for symbol in block:
            if symbol.is_argument or symbol.is_variable or symbol.addr_class == gdb.SYMBOL_LOC_CONST:
                name = f"{symbol.name}:{symbol.line}"
                types[name] = str(symbol.type)
                try:
                    value = symbol.value(frame)
                    found.update(scalars(name, value))
                    if value.address is not None:
                        in_memory.append(name)
                except gdb.error:
                    pass
        block = None if block.function else block.superblock
    return {"values": found, "types": types, "in_memory": in_memory}


def stack_on_entry(frame):
    """The stack pointer with which the frame's function was called."""
    while frame.type() == gdb.INLINE_FRAME:
        frame = frame.older()
    caller = frame.older()
    return caller and int(caller.read_register("sp"))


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
                    "stack_on_entry": stack_on_entry(frame),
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


def flip_scratch_registers(scratch):
    gdb.newest_frame().select()
    gdb.execute("set language c")
    for name, bits in scratch:
        gdb.execute(f"set ${name} ^= {0x5A5A5A5A5A5A5A5A % (1 << bits)}")
    gdb.execute("set language auto")


def with_other_scratch_registers(scratch):
    """The backtrace as it would read had the running function put other values in them."""
    flip_scratch_registers(scratch)
    frames = backtrace()
    flip_scratch_registers(scratch)
    return frames


def main(plan):
    """The plan lists the `addresses` to stop at, those of them to `probe`, and the `scratch` registers."""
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
            stop["probed"] = with_other_scratch_registers(plan["scratch"])
        stops.append(stop)
    return {"stops": stops, "exit_code": int(gdb.parse_and_eval("$_exitcode"))}
