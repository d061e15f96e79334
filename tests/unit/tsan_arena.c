/*
 * Criterion maps its shared memory at 0x200000000000 + (rand_r() << 24), and ThreadSanitizer lets a
 * program map next to nothing of that range. This keeps it to a part that is allowed. Nothing else
 * in the tests or the product calls rand_r().
 */
#include <stdlib.h>

#ifdef __SANITIZE_THREAD__
int rand_r(unsigned *seed)
{
    return (int)(0x350000 + ++*seed % 0x1000);
}
#endif
