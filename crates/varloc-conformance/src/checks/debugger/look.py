"""Runs inside gdb or lldb: stops at a function, and evaluates integer expressions in one frame."""

import sys
from typing import Optional


class Gdb:
    def __init__(self) -> None:
        import gdb

        self.gdb = gdb

    def run_to(self, function: str) -> None:
        self.gdb.execute(f"tbreak *{function}")
        self.gdb.execute("continue")

    def step(self) -> None:
        self.gdb.execute("nexti")

    def frames(self) -> list[tuple[str, object]]:
        found, frame = [], self.gdb.newest_frame()
        while frame and len(found) < 16:
            found.append((frame.name() or "", frame))
            frame = frame.older()
        return found

    def evaluate(self, frame: object, expression: str) -> Optional[str]:
        frame.select()
        try:
            return str(int(self.gdb.parse_and_eval(expression)))
        except self.gdb.error:
            return None


class Lldb:
    def __init__(self) -> None:
        import lldb

        self.lldb = lldb
        lldb.debugger.SetAsync(False)
        self.target = lldb.debugger.GetSelectedTarget()

    def run_to(self, function: str) -> None:
        symbol = self.target.FindFunctions(function)[0].GetSymbol()
        self.target.BreakpointCreateBySBAddress(symbol.GetStartAddress()).SetOneShot(True)
        self.target.GetProcess().Continue()

    def step(self) -> None:
        self.target.GetProcess().GetSelectedThread().StepInstruction(True)

    def frames(self) -> list[tuple[str, object]]:
        thread = self.target.GetProcess().GetSelectedThread()
        frames = filter(None, map(thread.GetFrameAtIndex, range(16)))
        return [(frame.GetFunctionName() or "", frame) for frame in frames]

    def evaluate(self, frame: object, expression: str) -> Optional[str]:
        value = frame.GetValueForVariablePath(expression)
        if not value.IsValid():
            value = frame.EvaluateExpression(expression)
        if value.GetError().Fail() or value.GetValue() is None:
            return None
        # lldb hands a computed value over at the stack's width.
        kind = value.GetType().GetCanonicalType()
        size = 1 << 8 * min(kind.GetByteSize(), 8)
        least = -size // 2 if kind.GetTypeFlags() & self.lldb.eTypeIsSigned else 0
        return str((value.GetValueAsSigned() - least) % size + least)


def main(plan: dict) -> list[list[Optional[str]]]:
    debugger = Gdb() if "gdb" in sys.modules else Lldb()
    debugger.run_to(plan["breakpoint"] or "stopped")
    wanted, readings = plan["frame"] or plan["breakpoint"], []
    while True:
        frames = debugger.frames()
        named = [frame for name, frame in frames if name.split("(")[0] == wanted]
        chosen = named if wanted else [frame for _, frame in frames[2:]]
        if readings and not chosen:
            break
        # A frame that the debugger cannot find has no values.
        values = [debugger.evaluate(chosen[0], it) if chosen else None for it in plan["expressions"]]
        readings.append(values)
        if not plan["steps"]:
            break
        debugger.step()
    return readings
