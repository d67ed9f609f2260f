	.text
	.globl zero
	.type zero, %function
zero:
	movs r0, #0
	bx lr
	.section .note.GNU-stack, "", %progbits
