/* Runs exported models on a chip. For each row it prints the status and the bytes of the outputs,
 * and for each model the bytes of stack that it used, all in hexadecimal.
 *
 * The test writes cases.h, which calls RUN for each model. */
#include <stdint.h>

#include "board.h"

#define PAINT 0xA5

extern uint8_t _end[]; /* The linker puts it after the last variable. */

static void print(const void* data, unsigned size) {
  const uint8_t* byte = (const uint8_t*)data;
  for (; size > 0; --size, ++byte) {
    board_put("0123456789abcdef"[*byte >> 4]);
    board_put("0123456789abcdef"[*byte & 15]);
  }
  board_put('\n');
}

/* These are macros, so that they have no frame in the memory that they paint and read. */
#define PAINT_STACK(top) \
  for (volatile uint8_t* at = _end; at < (top); ++at) *at = PAINT
#define FIND_DEEPEST(at) \
  for ((at) = _end; *(at) == PAINT;) ++(at)

#define RUN(infer, In, inputs, Out, outputs, rows)                          \
  do {                                                                      \
    static In in[inputs];                                                   \
    static Out out[outputs];                                                \
    volatile uint8_t *const top = board_stack_pointer(), *deepest;          \
    uint16_t used = 0;                                                      \
    for (unsigned start = 0; start < sizeof(rows); start += sizeof in) {    \
      for (unsigned k = 0; k < sizeof in; ++k) {                            \
        ((volatile uint8_t*)in)[k] = board_read((rows)[start + k]);         \
      }                                                                     \
      for (unsigned k = 0; k < (outputs); ++k) out[k] = UNTOUCHED;          \
      PAINT_STACK(top);                                                     \
      const uint8_t status = (uint8_t)infer(in, out);                       \
      FIND_DEEPEST(deepest);                                                \
      if (top - deepest > (int)used) used = (uint16_t)(top - deepest);      \
      print(&status, 1);                                                    \
      for (unsigned k = 0; k < (outputs); ++k) print(&out[k], sizeof *out); \
    }                                                                       \
    print(&used, sizeof used);                                              \
  } while (0)

#define EXPECT(condition) \
  if (!(condition)) board_stop()

#include "cases.h"

int main(void) {
  board_start();
  run_cases();
  board_put('O');
  board_put('K');
  board_put('\n');
  board_stop();
  return 0;
}
