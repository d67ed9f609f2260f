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
        for symbol in block:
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
        offset = frame.pc() - int(frame.function().value().address)
        line = frame.find_sal().line
        yield {"function": frame.name(), "line": line, "offset": offset, "shown": shown(frame)}
        frame = frame.older()


def main(_):
    gdb.execute("set suppress-cli-notifications on")
    gdb.execute("tbreak *main")
    gdb.execute("continue")
    outermost = int(gdb.parse_and_eval("$sp"))
    stops = []
    while (pointer := int(gdb.newest_frame().read_register("rsp"))) <= outermost:
        if is_ours(gdb.newest_frame()):
            stops.append(list(backtrace())[::-1])
            gdb.execute("stepi")
        else:
            gdb.execute(f"tbreak **(void **){pointer}", to_string=True)
            gdb.execute("continue")
    return stops
