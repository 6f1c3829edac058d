// Turns a kernel's wild access or trap into a report, where it would otherwise end the process.
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "sanitizer.h"

namespace emulator {

class SignalCatcher {
public:
    SignalCatcher() {
        static char handler_stack[128 << 10];  // the kernel's own may be the thing that overflowed
        stack_t stack = {handler_stack, 0, sizeof handler_stack};
        sigaltstack(&stack, &previous_stack);
        struct sigaction action = {};
        action.sa_sigaction = handle;
        action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
        for (int number : caught) sigaction(number, &action, &previous[number]);
    }

    ~SignalCatcher() {
        for (int number : caught) sigaction(number, &previous[number], nullptr);
        sigaltstack(&previous_stack, nullptr);
    }

private:
    static constexpr int caught[] = {SIGSEGV, SIGFPE, SIGILL};
    static inline struct sigaction previous[NSIG];
    stack_t previous_stack;

    static void handle(int number, siginfo_t* signal, void* context) {
        const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
        Size code = registers.gregs[REG_RIP], stack = registers.gregs[REG_RSP];
#else
        Size code = registers.pc, stack = registers.sp;
#endif
        if (!pool.stacks.holds(reinterpret_cast<void*>(stack))) {  // not ours: let it happen again
            sigaction(number, &previous[number], nullptr);
            return;
        }
        Text where = place(reinterpret_cast<void*>(code + 1));  // as a return address would be
        if (number == SIGFPE) stop("error", where, *current, text("divides an integer by zero"));
        if (number == SIGILL) stop("error", where, *current, text("traps, or runs off the end of a function"));
        if (pool.stacks.holds(signal->si_addr)) {
            stop("out-of-bounds", where, *current, text("overruns a local array, or its stack"));
        }
        stop("out-of-bounds", where, *current, text("accesses %s", position(signal->si_addr).chars));
    }
};

}  // namespace emulator
