"""Runs inside gdb: steps through a program by instructions, and records every frame's variables."""

import struct

import gdb


def bits(value):
    """An integer's bits, or a float's as a double, in hexadecimal."""
    if value.type.code == gdb.TYPE_CODE_FLT:
        return struct.pack(">d", float(value)).hex()
    return value.format_string(format="x").removeprefix("0x")


def shown(frame):
    found, block = {}, frame.block()
    while block:
        for symbol in (it for it in block if not it.is_function):
            try:
                value = symbol.value(frame)
                if not value.is_optimized_out:
                    found[symbol.name] = bits(value)
            except gdb.error as error:
                if not any(it in str(error) for it in ("optimized out", "Division by zero")):
                    found[symbol.name] = str(error)
        block = None if block.function else block.superblock
    return found


def is_ours(frame):
    return frame and frame.function() and frame.function().symtab.filename.endswith(".tiny")


def backtrace():
    frame = gdb.newest_frame()
    while is_ours(frame):
        outer = frame
        while outer.type() == gdb.INLINE_FRAME:
            outer = outer.older()
        offset = frame.pc() - int(outer.function().value().address)
        line = frame.find_sal().line
        yield {"function": frame.name(), "line": line, "offset": offset, "shown": shown(frame)}
        frame = frame.older()


def enter_inlined():
    """Where inlined code starts, gdb shows its caller until it is told to step. No code runs."""
    pc, depth = gdb.newest_frame().pc(), 0
    block, shown_block = gdb.block_for_pc(pc), gdb.newest_frame().block()
    for start, sign in ((block, 1), (shown_block, -1)):
        while start:
            depth += sign * bool(start.function)
            start = start.superblock
    for _ in range(depth):
        gdb.execute("step", to_string=True)
    assert gdb.newest_frame().pc() == pc


def main(return_address):
    gdb.execute("set suppress-cli-notifications on")
    gdb.execute("tbreak *main")
    gdb.execute("continue")
    last = int(gdb.parse_and_eval(return_address))
    stops = []
    while gdb.newest_frame().pc() != last:
        if is_ours(gdb.newest_frame()):
            enter_inlined()
            stops.append(list(backtrace())[::-1])
            gdb.execute("stepi")
        else:
            gdb.execute(f"tbreak *{int(gdb.parse_and_eval(return_address))}", to_string=True)
            gdb.execute("continue")
    return stops
