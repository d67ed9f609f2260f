"""Runs inside gdb: reads every scalar of every variable, at calls or at each instruction."""

import gdb
from typing import Optional

Values = dict[str, Optional[str]]

MAX_ELEMENTS = 16
MAX_DEPTH = 4
INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)


def scalars(value: gdb.Value, path: str, plan: dict, out: Values, depth: int = 0) -> None:
    kind = value.type.strip_typedefs()
    code = kind.code
    try:
        if code in INTEGERS:
            out[path] = str(int(value))
        elif code == gdb.TYPE_CODE_FLT:
            out[path] = repr(float(value))
        elif depth > MAX_DEPTH:
            pass
        elif code == gdb.TYPE_CODE_ARRAY:
            first, last = kind.range()
            for index in range(first, min(last + 1, first + MAX_ELEMENTS)):
                scalars(value[index], f"{path}[{index}]", plan, out, depth + 1)
        elif code == gdb.TYPE_CODE_STRUCT:
            for field in kind.fields():
                if field.name and hasattr(field, "bitpos") and not field.artificial:
                    scalars(value[field], f"{path}.{field.name}", plan, out, depth + 1)
        elif code == gdb.TYPE_CODE_REF:
            scalars(value.referenced_value(), path, plan, out, depth + 1)
        elif code == gdb.TYPE_CODE_PTR:
            # Other addresses differ from build to build.
            low, high = plan["arena"]
            address = -1 if "synthetic" in value.format_string(max_elements=1) else int(value)
            out[path] = hex(address) if low <= address <= high or address == 0 else "pointer"
            if plan["follows_pointers"] and address and kind.target().strip_typedefs().code in INTEGERS:
                scalars(value.dereference(), path + "*", plan, out, depth + 1)
    except (gdb.error, RuntimeError):
        out[path] = None


def read_frame(frame: gdb.Frame, plan: dict) -> Optional[dict]:
    function, place = frame.function(), frame.find_sal()
    if not function or not place.symtab or place.symtab.filename.endswith(tuple(plan["ignored_files"])):
        return None
    values: Values = {}
    # gdb follows an implicit pointer in the selected frame.
    frame.select()
    block = frame.block()
    while block:
        for symbol in block:
            is_wanted = symbol.is_variable or symbol.is_argument or symbol.addr_class == gdb.SYMBOL_LOC_CONST
            # Until its declaration has run, a variable has no value.
            is_declared = symbol.is_argument or not 0 < place.line <= symbol.line
            if is_wanted and is_declared and symbol.addr_class != gdb.SYMBOL_LOC_STATIC:
                path = f"{symbol.name}:{symbol.line}"
                try:
                    scalars(symbol.value(frame), path, plan, values)
                except gdb.error:
                    values[path] = None
        block = None if block.function else block.superblock
    return {"function": function.name.split("(")[0], "line": place.line, "values": values}


def read_stack(plan: dict, limit: int) -> list[dict]:
    """Outermost first."""
    frames, frame = [], gdb.newest_frame()
    while frame and len(frames) < limit and frame.level() < plan["depth"]:
        frames += filter(None, [read_frame(frame, plan)])
        frame = frame.older()
    gdb.newest_frame().select()
    return frames[::-1]


def is_running() -> bool:
    return bool(gdb.selected_inferior().pid)


def at_calls(plan: dict) -> list[dict]:
    gdb.Breakpoint("*stopped", internal=True)
    stops: list[dict] = []
    while len(stops) < plan["limit"]:
        gdb.execute("continue", to_string=True)
        if not is_running():
            break
        stops.append({"calls": len(stops), "at_breakpoint": False, "frames": read_stack(plan, 40)})
    return stops


def at_instructions(plan: dict) -> list[dict]:
    """Steps until `stop` has been called so often."""
    gdb.execute("tbreak *main", to_string=True)
    gdb.execute("continue", to_string=True)
    source = gdb.newest_frame().find_sal().symtab
    breakpoints = set()
    for line in source.linetable().source_lines():
        places = gdb.decode_line(f"{source.filename}:{line}")[1] if line else []
        breakpoints |= {(place.pc, line) for place in places if place.line == line}
    stop, calls, steps = int(gdb.parse_and_eval("(long)&stop")), 0, []
    while is_running() and calls < plan["limit"]:
        frame = gdb.newest_frame()
        place = frame.find_sal()
        if place.symtab and place.symtab.filename == source.filename:
            at_breakpoint = (frame.pc(), place.line) in breakpoints
            steps.append({"calls": calls, "at_breakpoint": at_breakpoint, "frames": read_stack(plan, 1)})
            gdb.execute("stepi", to_string=True)
        elif frame.older() and frame.older().function():
            calls += frame.pc() == stop
            gdb.execute("finish", to_string=True)
        else:
            break
    return steps


def main(plan: dict) -> list[dict]:
    gdb.execute("set print frame-arguments none")
    if plan["start"]:
        gdb.execute(f"tbreak {plan['start']}", to_string=True)
        gdb.execute("continue", to_string=True)
    return at_instructions(plan) if plan["steps"] else at_calls(plan)
