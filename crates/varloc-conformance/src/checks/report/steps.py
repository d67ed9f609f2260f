"""Steps through a function, and says at each instruction which variables gdb can show."""

import gdb


def shown_here() -> dict[str, bool]:
    shown: dict[str, bool] = {}
    frame = gdb.newest_frame()
    while True:
        block = frame.block()
        while block is not None and not block.is_static:
            for symbol in block:
                if symbol.is_variable or symbol.is_argument:
                    shown.setdefault(symbol.name, not symbol.value(frame).is_optimized_out)
            block = None if block.function else block.superblock
        if frame.type() != gdb.INLINE_FRAME:
            return shown
        frame = frame.older()


def main(function: str) -> dict[int, dict[str, bool]]:
    gdb.execute(f"break *{function}")
    gdb.execute("continue")
    code = gdb.block_for_pc(gdb.newest_frame().pc())
    while code.function is None or code.function.name != function:
        code = code.superblock
    stops: dict[int, dict[str, bool]] = {}
    while code.start <= gdb.newest_frame().pc() < code.end:
        stops.setdefault(gdb.newest_frame().pc(), {}).update(shown_here())
        gdb.execute("nexti", to_string=True)
    return stops
