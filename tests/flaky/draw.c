/* Prints the processor's own random numbers, in each of their sizes. */
#include <immintrin.h>
#include <stdio.h>

int main(void)
{
    unsigned short small;
    unsigned medium;
    unsigned long long large;
    if (!_rdrand16_step(&small) || !_rdrand32_step(&medium) || !_rdrand64_step(&large))
        return 1;
    return printf("%hu %u %llu\n", small, medium, large) < 0;
}
