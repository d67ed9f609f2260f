// Runs a Lua script: `lua-host SCRIPT`.

#include <stdio.h>
#include <time.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

// Lua seeds its hashes and random numbers from the clocks. With these stopped, two runs go
// through the same states, so two debuggers' views of them can be compared.
time_t time(time_t *out) { return out ? *out = 1000000000 : 1000000000; }
clock_t clock(void) { return 0; }

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s SCRIPT\n", argv[0]);
    return 2;
  }
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  int failed = luaL_dofile(state, argv[1]);
  if (failed) fprintf(stderr, "%s\n", lua_tostring(state, -1));
  lua_close(state);
  return failed;
}
