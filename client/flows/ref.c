#include "client/flows/ref.h"

#include "fs/base/buf.h"

bool ref_is_of_run(const char *ref)
{
    size_t length = strcspn(ref, "@");
    return length > 1 && *ref == 'r' && strspn(ref + 1, "0123456789") == length - 1;
}

size_t ref_stem_length(const char *ref)
{
    size_t length = strcspn(ref, "@"), suffix = strlen(ORIGIN_SUFFIX);
    while (length > suffix && starts_with(ref + length - suffix, ORIGIN_SUFFIX))
        length -= suffix;
    return length;
}

bool ref_is_of_origin(const char *ref)
{
    return ref_stem_length(ref) < strcspn(ref, "@");
}

bool ref_is_of_dot(const char *ref)
{
    return *ref == '.' && ref_stem_length(ref) == 1;
}
