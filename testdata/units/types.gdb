ptype /o struct flags
ptype /o struct tight
ptype /o struct node
ptype handler
ptype sum
ptype enum wide
print flags
print tight
print head
print vector
print wide
print shared
print wave
print folded
print first_merged
print second_merged
print split.used
print sum::calls
info address per_thread
break sum
break clamp
break bump
break sum:again
break types.c:74
