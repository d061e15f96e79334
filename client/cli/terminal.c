#include "client/cli/cli.h"
