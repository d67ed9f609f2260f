	.text
	.globl zero
	.type zero, @function
zero:
	xorl %eax, %eax
	ret
	.section .note.GNU-stack, "", @progbits
