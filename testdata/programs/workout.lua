-- Visits most parts of the interpreter briefly. Each part checks its own results.

local parts = {}
local function part(name, body) parts[#parts + 1] = { name = name, body = body } end

part("arithmetic", function()
  local a, b, x = -100, 7, 2.5
  assert(a // b == -15 and a % b == 5 and a / 8 == -12.5 and x ^ 2 == 6.25 and -x // 1 == -3)
  assert(a & 0xff == 156 and b << 33 == 60129542144 and a >> 60 == 15 and ~b == -8 and b ~ 2 | 8 == 13)
  assert(math.maxinteger + 1 == math.mininteger and math.tointeger(3.0) == 3 and 1 < x and x <= 3)
  assert("0x10" + "1e1" == 26 and tonumber("zz", 36) == 1295 and tonumber("0x.8p1") == 1)
  assert(math.floor(-x) == -3 and math.fmod(a, b) == -2 and math.max(a, b, x) == 7 and math.ult(b, a))
  math.randomseed(42)
  local roll = math.random(1, 6)
  assert(roll >= 1 and roll <= 6 and math.abs(math.log(8, 2) - math.sqrt(9)) < 1e-9)
end)

part("control", function()
  local sum = 0
  for i = 10, 1, -3 do sum = sum + i end
  for f = 0.5, 2 do sum = sum + f end
  repeat local half = sum // 2; sum = half until half < 5
  ::again::
  while sum < 9 do
    sum = sum + 1
    if sum % 2 == 0 then goto again elseif sum > 6 then break end
  end
  assert(sum == 7)
  local function count(n, ...) if n == 0 then return select("#", ...) end return count(n - 1, n, ...) end
  assert(count(30) == 30)
  local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end
  assert(depth(150) == 150)
end)

part("strings", function()
  local text = ("the quick brown fox "):rep(3, "| ")
  assert(#text == 64 and text:upper():lower() == text and text:reverse():sub(2, 4) == "xof")
  assert(text:find("brown", 1, true) == 11 and text:match("(%a+) (%a+)", 5) == "quick")
  assert(select(2, text:gsub("%f[%w]%w+", function(word) return word:byte() end)) == 12)
  assert(("f(a(b)c)d"):match("%b()") == "(a(b)c)" and ("k=v"):gsub("(.-)=([^=]*)$", "%2=%1") == "v=k")
  local words = 0
  for _ in text:gmatch("[a-z]+") do words = words + 1 end
  assert(words == 12 and "a" < "b" and 1 .. "" .. 2.5 == "12.5")
  assert(("%5d|%-4s|%.2f|%x|%q"):format(42, "ab", 1 / 3, 255, "\n") == '   42|ab  |0.33|ff|"\\\n"')
  local packed = string.pack("<i2 >I3 z s1 d", -2, 70000, "zero", "len", 0.25)
  local p, q, r, s, t = string.unpack("<i2 >I3 z s1 d", packed)
  assert(p == -2 and q == 70000 and r == "zero" and s == "len" and t == 0.25)
  local wide = utf8.char(228, 8364, 128512)
  assert(utf8.len(wide) == 3 and utf8.offset(wide, 3) == 6 and wide == "\u{e4}\xe2\130\xac\u{1f600}")
  for at, code in utf8.codes(wide) do assert(utf8.codepoint(wide, at) == code) end
end)

part("tables", function()
  local list, map = {}, { [1.5] = 0, [true] = 0 }
  for i = 1, 60 do list[i] = i * 37 % 61; map["key" .. i] = i end
  table.sort(list, function(a, b) return a > b end)
  assert(list[1] == 60 and list[60] == 1)
  table.insert(list, 2, 0)
  assert(table.remove(list, 1) == 60 and table.concat(table.move(list, 1, 3, 1, {}), ",") == "0,59,58")
  local sum = 0
  for key, value in pairs(map) do sum = sum + value; map[key] = nil end
  for _, value in ipairs(table.pack(table.unpack(list, 58))) do sum = sum + value end
  assert(sum == 1836 and next(map) == nil and rawlen(list) == 60)
end)

part("metatables", function()
  local Vector = {}
  Vector.__index = Vector
  local function new(x) return setmetatable({ x = x }, Vector) end
  function Vector.__add(a, b) return new(a.x + b.x) end
  function Vector.__eq(a, b) return a.x == b.x end
  function Vector.__lt(a, b) return a.x < b.x end
  function Vector.__concat(a, b) return tostring(a) .. tostring(b) end
  function Vector:__tostring() return "<" .. self.x .. ">" end
  function Vector:__call(by) return self.x * by end
  function Vector:__len() return self.x end
  function Vector:__newindex(key, value) rawset(self, key, -value) end
  function Vector:twice() return self + self end
  local v = new(2):twice()
  v.y = 1
  assert(v == new(4) and new(1) < v and v(3) == 12 and #v == 4 and v .. "!" == "<4>!" and v.y == -1)
end)

part("errors", function()
  local ok, message = pcall(function() local record = {}; return record.field.inner end)
  assert(not ok and message:find("field 'field'"))
  assert(select(2, pcall(error, { code = 7 })).code == 7)
  assert(select(2, xpcall(string.rep, debug.traceback)):find("stack traceback"))
  assert(select(2, load("return 1 +")):find("unexpected symbol"))
  local closed
  pcall(function()
    local limit <const> = 3
    local guard <close> = setmetatable({}, { __close = function(_, cause) closed = cause end })
    error(limit)
  end)
  assert(closed == 3)
end)

part("coroutines", function()
  local squares = coroutine.wrap(function() for i = 1, 4 do coroutine.yield(i * i) end end)
  assert(squares() + squares() + squares() == 14)
  local thread = coroutine.create(function(a) return pcall(function() error(coroutine.yield(a + 1), 0) end) end)
  assert(select(2, coroutine.resume(thread, 1)) == 2)
  assert(select(3, coroutine.resume(thread, "late")) == "late" and coroutine.status(thread) == "dead")
  assert(coroutine.close(thread))
end)

part("chunks", function()
  local chunk = load("local n = ... return function(by) n = n + by * 1.5 return n, [[long]] end")
  local counter = load(string.dump(chunk), "copy", "b")(1)
  assert(counter(2) == 4 and debug.getupvalue(counter, 1) == "n")
  assert(debug.getinfo(1, "Slnf").currentline > 0 and debug.getlocal(1, 1) == "chunk")
  local lines = 0
  debug.sethook(function() lines = lines + 1 end, "l")
  counter(1)
  debug.sethook()
  package.preload.answer = function() return 42 end
  assert(lines > 0 and require("answer") == 42 and os.date("!%Y", 0) == "1970")
end)

part("garbage", function()
  for _, mode in ipairs({ "generational", "incremental" }) do
    collectgarbage(mode)
    local weak, finalized = setmetatable({}, { __mode = "k" }), 0
    for i = 1, 200 do
      weak[setmetatable({}, { __gc = function() finalized = finalized + 1 end })] = { tostring(i) }
      if i % 50 == 0 then collectgarbage("step") end
    end
    collectgarbage()
    collectgarbage()
    assert(finalized == 200 and next(weak) == nil)
  end
end)

for _, each in ipairs(parts) do each.body() end
io.write(#parts, " parts passed\n")
