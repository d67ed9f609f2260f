# Builds Lua with make's own rules. LUA is the directory of its sources, and HERE is this one.

VPATH = $(LUA):$(HERE)
CPPFLAGS = -I$(LUA) -MMD
OBJECTS = lua-host.o $(sort $(patsubst $(LUA)/%.c,%.o,$(wildcard $(LUA)/*.c)))

lua: $(OBJECTS)
	$(CC) $(LDFLAGS) -static $(OBJECTS) -lm -o $@
