// System calls, made directly. Another library may have replaced libc's wrappers with code that
// allocates, which would come back into a heap that is locked or half changed.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace ouro::allocator {

// The result, or minus the error's number. errno stays as it is.
inline long enter_kernel(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                         long f = 0) {
#if defined(__x86_64__)
  register long r10 asm("r10") = d, r8 asm("r8") = e, r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x0 asm("x0") = a, x1 asm("x1") = b, x2 asm("x2") = c, x3 asm("x3") = d;
  register long x4 asm("x4") = e, x5 asm("x5") = f, x8 asm("x8") = number;
  asm volatile("svc 0"
               : "+r"(x0)
               : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
               : "memory");
  return x0;
#else
  const int before = errno;
  const long result = syscall(number, a, b, c, d, e, f), error = errno;
  errno = before;
  return result == -1 ? -error : result;
#endif
}

template <class... Words>
long system_call(long number, Words... words) {
  return enter_kernel(number, (long)words...);
}

}  // namespace ouro::allocator
