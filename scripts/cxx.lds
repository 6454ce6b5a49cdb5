/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Folds the section of each template and inline variable into the ordinary ones. */
SECTIONS {
	.text 0 : { *(.text .text._Z* .text.unlikely._Z*) }
	.rodata 0 : { *(.rodata .rodata._Z*) }
	.data 0 : { *(.data .data._Z*) }
	.bss 0 : { *(.bss .bss._Z*) }
}
