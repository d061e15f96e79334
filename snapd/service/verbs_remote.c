/* The verbs that reach other stores. */
#include "snapd/service/verbs.h"

const struct verb remote_verbs[] = {{0}};
