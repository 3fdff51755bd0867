/* Preloaded into a process, this hides AVX-512 and VNNI from it, so that its libraries choose the
   kernels of an older processor. It needs Linux on x86-64 with the flag cpuid_fault. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (memcmp((void *)saved[REG_RIP], "\x0f\xa2", 2)) { /* no CPUID, so a real fault */
        signal(number, SIG_DFL);
        return;
    }
    unsigned leaf = saved[REG_RAX], part = saved[REG_RCX], a, b, c, d;
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    __cpuid_count(leaf, part, a, b, c, d);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
    if (leaf == 7 && part == 0) { /* nothing newer than AVX2 */
        b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
        c = d = 0;
    } else if (leaf == 7) {
        a = d = 0;
    }
    saved[REG_RAX] = a, saved[REG_RBX] = b, saved[REG_RCX] = c, saved[REG_RDX] = d;
    saved[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0)) {
        perror("cannot hide this processor's features");
        _exit(1);
    }
}
