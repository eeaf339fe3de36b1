/* Where an exported model's tables go, and how much RAM the chip has. */
#ifdef __AVR__
#include <avr/io.h>
#include <avr/pgmspace.h>
#if !defined(OURO_RAM_BYTES) && defined(RAMSTART) && defined(RAMEND)
#define OURO_RAM_BYTES (RAMEND - RAMSTART + 1)
#elif !defined(OURO_RAM_BYTES)
#error "The size of this chip's RAM is not known: state it, as in -DOURO_RAM_BYTES=2048."
#endif
#endif

/* Most AVRs cannot read flash as they do RAM, so constants are copied to RAM unless they are
 * marked, and then they need an instruction of their own. GNU C's __flash would do that unseen, but
 * C++ lacks it, and avr-gcc 5.4 compiles it wrongly at -O2. */
#if defined(__AVR__) && !defined(__AVR_PM_BASE_ADDRESS__)
#ifdef OUROBOROS_INT_H
#error "On an AVR, an exported model must come before ouroboros_int.h, to read its tables in flash."
#endif
static inline uint64_t ouro_read_flash(const void* at, uint8_t size) {
  if (size == 1) return pgm_read_byte(at);
  if (size == 4) return pgm_read_dword(at);
  return (uint64_t)pgm_read_dword((const uint32_t*)at + 1) << 32 | pgm_read_dword(at);
}
#define OURO_COPIES_CONSTANTS 1
#define OURO_IN_FLASH PROGMEM
#define OURO_READ(entry) ((__typeof__((entry) + 0))ouro_read_flash(&(entry), sizeof(entry)))
#define OURO_INT_READ OURO_READ
#else
#define OURO_IN_FLASH
#define OURO_READ(entry) (entry)
#endif

/* That instruction reaches 64 kB, and the linker does not warn of a table that it puts beyond. */
#if defined(OURO_COPIES_CONSTANTS) && defined(__AVR_HAVE_ELPM__)
#define OURO_TOO_FAR(table) (__extension__ pgm_get_far_address(table) + sizeof(table) > 0x10000)
#else
#define OURO_TOO_FAR(table) 0
#endif
