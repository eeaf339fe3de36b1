/* A Cortex-M under QEMU, with no C library. It prints and stops by semihosting. */
#define BOARD_FLASH
#define board_read(byte) (byte)

int main(void);
extern uint8_t stack_top[];

static void call_host(uintptr_t operation, uintptr_t argument) {
  register uintptr_t r0 __asm__("r0") = operation;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

enum { kWriteCharacter = 0x03, kExit = 0x18, kApplicationExit = 0x20026, kRunTimeError = 0x20023 };

static inline __attribute__((always_inline)) volatile uint8_t* board_stack_pointer(void) {
  volatile uint8_t* pointer;
  __asm__ volatile("mov %0, sp" : "=r"(pointer));
  return pointer;
}

static void board_start(void) {}
static void board_put(char letter) { call_host(kWriteCharacter, (uintptr_t)&letter); }
static void board_stop(void) { call_host(kExit, kApplicationExit); }
static void fault(void) { call_host(kExit, kRunTimeError); }

/* QEMU's RAM starts as zeros, and no variable starts as anything else. */
static void reset(void) {
#ifdef __ARM_FP
  *(volatile uint32_t*)0xE000ED88 |= 0xFu << 20; /* CPACR: the FPU starts switched off. */
  __asm__ volatile("dsb\n isb" ::: "memory");
#endif
  int (*volatile start)(void) = main;
  start();
}

__attribute__((section(".vectors"), used)) static const struct {
  uint8_t* stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
