/* The functions of an ELF file, which are the only places known to start with an instruction. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct function {
    uint64_t offset, size; /* in the file, which has INSTRUCTION_ROOM bytes more */
    const char *go_name;   /* NULL unless it is Go's */
};

typedef void function_visitor(void *context, const struct function *function);

/* Visits those of the unwinding table and of Go's table. The file is not trusted. */
void functions_visit(const uint8_t *file, size_t size, function_visitor *visit, void *context);
