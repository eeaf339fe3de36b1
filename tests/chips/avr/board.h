/* An ATmega under simavr, which prints what the first serial port sends. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>

#define BOARD_FLASH PROGMEM
#define board_read(byte) pgm_read_byte(&(byte))

#define board_stack_pointer() ((volatile uint8_t*)SP)

static void board_start(void) { UCSR0B = 1 << TXEN0; }

static void board_put(char letter) {
  loop_until_bit_is_set(UCSR0A, UDRE0);
  UDR0 = (uint8_t)letter;
}

/* The simulator ends when the chip sleeps with no interrupt to wake it. */
static void board_stop(void) {
  cli();
  sleep_mode();
}
