/* Writing the tracer's seccomp filters. */
#pragma once

#include "fs/base/array.h"
#include "fs/base/error.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/syscall.h>

DEFINE_ARRAY(program, struct sock_filter);

#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define LOAD_ARGUMENT(index, half) \
    LOAD(offsetof(struct seccomp_data, args) + (size_t)(index)*8 + (size_t)(half)*4)
#define LOAD_PLACE(half) LOAD(offsetof(struct seccomp_data, instruction_pointer) + (size_t)(half)*4)
#define IF_EQUAL(value, then, otherwise) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then, otherwise)
#define IF_ANY(bits, then, otherwise) BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, then, otherwise)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define STOP BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE)
#define EMIT(program, ...)                                       \
    ARRAY_APPEND(program, ((struct sock_filter[]){__VA_ARGS__}), \
                 COUNT_OF(((struct sock_filter[]){__VA_ARGS__})))

/* Lets 32-bit calls pass, and loads the number of any other. */
static inline int filter_begin(struct program *program)
{
    return EMIT(program, LOAD(offsetof(struct seccomp_data, arch)),
                IF_EQUAL(AUDIT_ARCH_X86_64, 1, 0), ALLOW, LOAD(offsetof(struct seccomp_data, nr)));
}

static inline int filter_install(const struct program *program)
{
    struct sock_fprog filter = {(unsigned short)program->count, program->items};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) < 0 ? last_error() : 0;
}
