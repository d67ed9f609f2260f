"""Runs inside lldb: stops once at each of many addresses, and writes down the variables."""

import struct

import lldb

MAX_ELEMENTS = 4
MAX_CALLS = 3


def scalars(name, value):
    """Each scalar in a value, by its path and as its bytes. One that lldb cannot show is left out."""
    kind = value.GetType().GetCanonicalType()
    if kind.IsArrayType():
        for index in range(value.GetNumChildren(MAX_ELEMENTS)):
            yield from scalars(f"{name}[{index}]", value.GetChildAtIndex(index))
    elif kind.IsAggregateType():
        for child in value:
            yield from scalars(f"{name}.{child.GetName()}", child)
    elif value.GetError().Success() and value.GetValue() is not None:
        if kind.GetTypeFlags() & lldb.eTypeIsFloat:
            data = bytes(value.GetData().uint8s)
            if len(data) in (4, 8):
                yield name, repr(struct.unpack("<f" if len(data) == 4 else "<d", data)[0])
        else:
            # lldb prints a computed value at its type's width, but hands it over at the stack's.
            size = 1 << 8 * kind.GetByteSize()
            least = -size // 2 if kind.GetTypeFlags() & lldb.eTypeIsSigned else 0
            yield name, hex((value.GetValueAsSigned() - least) % size + least)


def backtrace(thread):
    frames, calls = [], 0
    for frame in thread:
        if calls == MAX_CALLS or not frame.GetFunction():
            break
        if not frame.IsArtificial():
            values = {}
            for value in frame.GetVariables(True, True, False, True):
                values.update(scalars(f"{value.GetName()}:{value.GetDeclaration().GetLine()}", value))
            frames.append({"function": frame.GetFunctionName(), "calls_in_progress": calls, "values": values})
            calls += not frame.IsInlined()
    return frames


def main(addresses):
    lldb.debugger.SetAsync(False)
    target = lldb.debugger.GetSelectedTarget()
    breakpoints = {it: target.BreakpointCreateByAddress(it).GetID() for it in addresses}
    process, stops = target.GetProcess(), []
    while breakpoints and process.Continue().Success() and process.GetState() == lldb.eStateStopped:
        thread = process.GetSelectedThread()
        pc = thread.GetFrameAtIndex(0).GetPC()
        target.BreakpointDelete(breakpoints.pop(pc))
        stops.append({"pc": pc, "frames": backtrace(thread)})
    return stops
