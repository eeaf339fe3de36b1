/* The memory of a micro:bit. The MPS2 boards have more, at the same addresses. */
MEMORY {
  FLASH (rx) : ORIGIN = 0, LENGTH = 256K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 16K
}
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .data : { *(.data*) } > RAM
  .bss : { *(.bss*) *(COMMON) _end = .; } > RAM
  /DISCARD/ : { *(.ARM.exidx*) *(.note.GNU-stack) }
}
ASSERT(SIZEOF(.data) == 0, "nothing here copies variables to RAM")
stack_top = ORIGIN(RAM) + LENGTH(RAM);
