list main,main
info macro TWICE
info macro EOF
print TWICE(LIMIT)
