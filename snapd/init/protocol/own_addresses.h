/* The addresses and ports of a private network that snapfs itself gives a meaning. */
#pragma once

#include <stdint.h>

#define RESOLVER_ADDRESS UINT32_C(0x7f000035)
#define STAND_IN_NETWORK UINT32_C(0xc6120000) /* 198.18.0.0/15, which RFC 2544 sets aside */
#define OWN_ADDRESS_V4 (STAND_IN_NETWORK + 1)
#define OWN_ADDRESS_V6 "fd73:6e61:7066::1"

/* Of the run's 127.0.0.1; just above those that the kernel hands out. */
enum {
    PROXY_PORT = 61000,
    API_PORT,
};
