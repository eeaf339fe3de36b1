"""What exported C says of the memory that it needs, and how it refuses a chip that has less."""

from ouroboros.formats.c.tables import Tables
from ouroboros.formats.c.text import Form, embedded


def memory_needs(prefix: str, form: Form, tables: Tables) -> str:
    """For the header."""
    stack = f"#define {prefix}_STACK_BYTES {form.stack_bytes}"
    if form.avr_stack_bytes:
        stack = f"""\
#ifndef __AVR__
{stack}
#else /* It also copies up to {tables.copied} bytes of the constants to RAM. */
#define {prefix}_STACK_BYTES {form.avr_stack_bytes}
#endif"""
    return f"""\
/* The model needs at most {tables.size} bytes of constants, besides its code, and no heap.
 * A call needs at most {form.stack_bytes} bytes of stack. To have the build fail where that cannot
 * fit, compile the source with OURO_RAM_BYTES defined as the bytes of RAM that it may use. */
#define {prefix}_CONSTANT_BYTES {tables.size}
{stack}"""


def memory_checks(prefix: str, tables: Tables) -> str:
    """For the source, before the evaluator."""
    return f"""\
{embedded("memory.h")}
#ifdef OURO_RAM_BYTES
#if {prefix}_STACK_BYTES > (OURO_RAM_BYTES)
#error "The stack ({prefix}_STACK_BYTES) does not fit in RAM (OURO_RAM_BYTES): use narrower layers."
#elif defined(OURO_COPIES_CONSTANTS) && {prefix}_STACK_BYTES + {tables.copied} > (OURO_RAM_BYTES)
#error "The stack ({prefix}_STACK_BYTES) and {tables.copied} bytes of constants do not fit in RAM \
(OURO_RAM_BYTES): use narrower layers, or fewer inputs."
#endif
#endif
#ifdef __AVR__
#if {prefix}_CONSTANT_BYTES > 0xFFFF || (defined(FLASHEND) && {prefix}_CONSTANT_BYTES > FLASHEND)
#error "The constants ({prefix}_CONSTANT_BYTES) do not fit in flash, or in its first 64 kB: use a \
smaller model."
#endif
#endif
"""
